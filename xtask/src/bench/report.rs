//! The results as Markdown, which is also what the terminal shows.

use super::measure::IDLE_SECONDS;
use super::results::{Cell, Results};
use super::stats::{Ratio, median};
use crate::table::{escape, table};

/// The whole report. `plots` are the titles and names of the files beside it.
pub fn markdown(results: &Results, plots: &[(&str, &str)]) -> String {
    let plots: String =
        plots.iter().map(|(title, file)| format!("![{title}]({file})\n\n")).collect();
    let script: String = results.script.lines().map(|line| format!("    {line}\n")).collect();
    let machine = &results.machine;
    let builds = results.servers.iter().map(|server| {
        let environment = server.environment.iter().map(|(name, value)| format!("{name}={value}"));
        let started_with: Vec<_> = environment.chain(server.settings.iter().cloned()).collect();
        [&server.name, &server.version, &server.configure, &server.cflags, &started_with.join(" ")]
            .map(|text| escape(text))
    });
    format!(
        "# pg_amapi {} benchmark\n\n{plots}{}\n## Method\n\nThe pgbench script:\n\n{script}\n\
         Servers take turns within each round. Throughput and faults are medians over the rounds. A ratio is the \
         geometric mean of the ratios within rounds, with a 95% interval by Student's t. Faults leave out each \
         connection's first transactions.\n\n\
         {}, {} cores, {} of memory; {}; {}; {}.\n\n{}",
        results.pg_amapi_version,
        tables(results),
        machine.cpu,
        machine.cores,
        machine.memory,
        machine.system,
        machine.libc,
        machine.rustc,
        table(["server", "version", "configure", "CFLAGS", "started with"], builds),
    )
}

/// The figures.
pub fn tables(results: &Results) -> String {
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
