//! The results as Markdown, which is also what the terminal shows.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::measure::IDLE_SECONDS;
use crate::plot;
use crate::results::{Cell, Results};
use crate::stats::{Ratio, median};
use crate::table::{escape, table};

/// Writes `results.json`, the plots and `report.md` into `dir`.
pub fn write(results: &Results, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("could not create {}", dir.display()))?;
    fs::write(dir.join("results.json"), serde_json::to_string_pretty(results)?)?;
    let plots: String = plot::write_all(results, dir)?
        .iter()
        .map(|(title, file)| format!("![{title}]({file})\n\n"))
        .collect();
    let title = format!("# pg_amapi {} benchmark", results.pg_amapi_version);
    let text = format!("{title}\n\n{plots}{}\n## Method\n\n{}", tables(results), method(results));
    Ok(fs::write(dir.join("report.md"), text)?)
}

/// Shows the figures, and where the rest was written.
pub fn print(results: &Results, dir: &Path) {
    println!("\n{}\nThe report is {}", tables(results), dir.join("report.md").display());
}

fn method(results: &Results) -> String {
    let machine = &results.machine;
    let machine = format!(
        "{}, {} cores, {} of memory; {}; {}; {}.\n",
        machine.cpu, machine.cores, machine.memory, machine.system, machine.libc, machine.rustc,
    );
    if results.cells.is_empty() {
        return machine;
    }
    let script: String = results.script.lines().map(|line| format!("    {line}\n")).collect();
    let builds = results.servers.iter().map(|server| {
        let environment = server.environment.iter().map(|(name, value)| format!("{name}={value}"));
        let started_with: Vec<_> = environment.chain(server.settings.iter().cloned()).collect();
        [&server.name, &server.version, &server.configure, &server.cflags, &started_with.join(" ")]
            .map(|text| escape(text))
    });
    format!(
        "The pgbench script:\n\n{script}\n\
         Servers take turns within each round. Throughput and faults are medians over the rounds. A ratio is the \
         geometric mean of the ratios within rounds, with a 95% interval by Student's t. Faults leave out each \
         connection's first transactions.\n\n{machine}\n{}",
        table(["server", "version", "configure", "CFLAGS", "started with"], builds),
    )
}

fn tables(results: &Results) -> String {
    let throughput = if results.cells.is_empty() { String::new() } else { throughput(results) };
    throughput + &results.costs.tables()
}

fn throughput(results: &Results) -> String {
    let mut text = String::new();
    if !results.sweep.is_empty() {
        text += &cells("Partition sweep, one client", &results.sweep, "partitions", |cell| {
            cell.partitions.unwrap_or(0)
        });
    }
    text += &cells("Throughput", &results.cells, "clients", |cell| cell.clients);

    let overall = results
        .overall
        .iter()
        .map(|row| [escape(&row.server), escape(&row.baseline), ratio(row.ratio)]);
    text += &format!(
        "## Geometric mean over the cells\n\n{}\n",
        table(["server", "against", "ratio (95%)"], overall)
    );
    let idle =
        results.servers.iter().map(|server| [escape(&server.name), server.idle_kb.to_string()]);
    text + &format!(
        "## A backend after {IDLE_SECONDS} idle seconds\n\n{}",
        table(["server", "private kB"], idle)
    )
}

fn cells(title: &str, cells: &[Cell], varies: &str, value: fn(&Cell) -> u32) -> String {
    let rows = cells.iter().flat_map(|cell| {
        cell.runs.iter().map(move |runs| {
            let (least, most) = runs
                .tps
                .iter()
                .fold((f64::MAX, 0.0), |(least, most), &tps| (tps.min(least), tps.max(most)));
            [
                cell.mode.name().into(),
                value(cell).to_string(),
                escape(&runs.server),
                format!("{} x {} s", runs.tps.len(), cell.seconds),
                format!("{:.1}", median(&runs.tps)),
                format!("{least:.0} to {most:.0}"),
                ratio(runs.ratio_to_stock),
                format!("{:.1}", median(&runs.faults_per_transaction)),
            ]
        })
    });
    let header =
        ["mode", varies, "server", "runs", "tps", "range", "ratio to stock (95%)", "faults/query"];
    format!("## {title}\n\n{}\n", table(header, rows))
}

fn ratio(ratio: Option<Ratio>) -> String {
    ratio.map(|ratio| ratio.to_string()).unwrap_or_default()
}
