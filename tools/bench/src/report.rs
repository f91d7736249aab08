//! The results as Markdown, which is also what the terminal shows.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::contender::{BOTH, PATCHED, PLAIN, PRUNING, SCANNING, STOCK, TUNED};
use crate::measure::IDLE_SECONDS;
use crate::mode::Mode;
use crate::results::{Cell, Comparison, Results};
use crate::stats::{Ratio, median};
use crate::table::{escape, table};
use crate::verdict::verdict;
use crate::{plot, statements};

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
    println!("\nThe report is {}\n\n{}", dir.join("report.md").display(), tables(results));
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
         Each server's clients stay connected, and after a warm-up the servers take turns of 0.1 s. Throughput, \
         CPU time and faults are medians over the rounds. A ratio is the geometric mean of the ratios within \
         rounds, with a 95% interval by Student's t. A pooled connection is one that has run a large sort, which \
         raises glibc's thresholds for the life of its backend.\n\n{machine}\n{}",
        table(["server", "version", "configure", "CFLAGS", "started with"], builds),
    )
}

fn tables(results: &Results) -> String {
    let section = |(title, table): (&str, String)| format!("## {title}\n\n{table}\n");
    sections(results).into_iter().map(section).collect()
}

/// The title and the Markdown of each part of the report that has something to show.
pub fn sections(results: &Results) -> Vec<(&'static str, String)> {
    let mut sections = Vec::new();
    if !results.sweep.is_empty() {
        let partitions =
            |cell: &Cell| format!("{}, {}", cell.mode.name(), cell.partitions.unwrap_or(0));
        sections.push(("Partition sweep, one client", every_run(&results.sweep, partitions)));
    }
    if !results.cells.is_empty() {
        sections.push(("Throughput", every_run(&results.cells, Cell::label)));
        sections.extend(summary(&results.cells).map(|table| ("pg_amapi", table)));
        sections.extend(pruning(&results.cells).map(|table| (PRUNING, table)));
        sections.extend(scanning(&results.cells).map(|table| (SCANNING, table)));
        if !results.pooled.is_empty() {
            sections.push((
                "Throughput of pooled connections",
                every_run(&results.pooled, Cell::label),
            ));
            sections.extend(summary(&results.pooled).map(|table| ("pg_amapi, pooled", table)));
        }
        sections.push(("Servers", servers(results)));
        if !results.statements.is_empty() {
            sections.push(("Statements", statements::table(&results.statements)));
        }
        sections.push(("Verdict", verdict(results)));
    }
    sections.extend(results.costs.sections());
    sections
}

fn every_run(cells: &[Cell], label: fn(&Cell) -> String) -> String {
    let rows = cells.iter().flat_map(|cell| {
        cell.runs.iter().map(move |runs| {
            let (least, most) = runs
                .tps
                .iter()
                .fold((f64::MAX, 0.0), |(least, most), &tps| (tps.min(least), tps.max(most)));
            [
                label(cell),
                escape(&runs.server),
                format!("{} x {} s", runs.tps.len(), cell.seconds),
                format!("{:.1}", median(&runs.tps)),
                format!("{least:.0} to {most:.0}"),
                format!("{:.3}", median(&runs.cpu_ms_per_transaction)),
                ratio(runs.ratio_to_stock),
                format!("{:.1}", median(&runs.faults_per_transaction)),
            ]
        })
    });
    table(
        [
            "cell",
            "server",
            "runs",
            "tps",
            "range",
            "CPU ms",
            "ratio to stock (95%)",
            "faults/query",
        ],
        rows,
    )
}

/// The patched server against its two standing peers.
fn summary(cells: &[Cell]) -> Option<String> {
    let mut rows = Vec::new();
    for cell in cells {
        let all = [cell.runs_of(STOCK)?, cell.runs_of(TUNED)?, cell.runs_of(PATCHED)?];
        rows.push([
            cell.label(),
            all.map(|runs| format!("{:.0}", median(&runs.tps))).join(" / "),
            all.map(|runs| format!("{:.2}", median(&runs.cpu_ms_per_transaction))).join(" / "),
            ratio(all[2].ratio_to_stock),
            ratio(Ratio::of([(&all[2].tps[..], &all[1].tps[..])])),
        ]);
    }
    let [stock, tuned] = [STOCK, TUNED].map(|baseline| {
        let pairs = cells
            .iter()
            .filter_map(|it| Some((&it.runs_of(PATCHED)?.tps[..], &it.runs_of(baseline)?.tps[..])));
        ratio(Ratio::of(pairs))
    });
    rows.push(["geometric mean".into(), String::new(), String::new(), stock, tuned]);
    let header = [
        "cell",
        "tps: stock / tuned / pg_amapi",
        "CPU ms a query",
        "over stock",
        "over tuned stock",
    ];
    Some(table(header, rows))
}

/// What turning `prune_early` on does.
fn pruning(cells: &[Cell]) -> Option<String> {
    let row = |cell: &Cell| {
        let all = [cell.runs_of(TUNED)?, cell.runs_of(PATCHED)?, cell.runs_of(PRUNING)?];
        let [tuned, off] =
            [all[0], all[1]].map(|it| ratio(Ratio::of([(&all[2].tps[..], &it.tps[..])])));
        let plain = cell.runs_of(PLAIN).and_then(|it| Ratio::of([(&it.tps[..], &all[0].tps[..])]));
        Some([
            cell.label(),
            all.map(|runs| format!("{:.0}", median(&runs.tps))).join(" / "),
            off,
            tuned,
            ratio(plain),
        ])
    };
    let rows: Vec<_> = cells.iter().map(row).collect::<Option<_>>()?;
    let header = [
        "cell",
        "tps: tuned / off / on",
        "on, over off",
        "on, over tuned stock",
        "a plain table, over the same",
    ];
    Some(table(header, rows))
}

/// Each way to run it, as a multiple of tuned stock's throughput.
fn scanning(cells: &[Cell]) -> Option<String> {
    let row = |cell: &Cell| {
        let tuned = &cell.runs_of(TUNED)?.tps[..];
        let over =
            |name| ratio(cell.runs_of(name).and_then(|it| Ratio::of([(&it.tps[..], tuned)])));
        cell.runs_of(SCANNING)?;
        let [a, b, c, d, e] = [SCANNING, PATCHED, PRUNING, BOTH, PLAIN].map(over);
        Some([cell.label(), format!("{:.0}", median(tuned)), a, b, c, d, e])
    };
    let rows: Vec<_> = cells.iter().map(row).collect::<Option<_>>()?;
    let header =
        ["over tuned stock", "its tps", "module, partition_scan", "patched", PRUNING, BOTH, PLAIN];
    Some(table(header, rows))
}

fn servers(results: &Results) -> String {
    let rows = results.servers.iter().map(|server| {
        let faults = Mode::ALL.iter().filter_map(|&mode| {
            let cells = results.cells.iter().filter(|cell| cell.mode == mode);
            let runs = cells.filter_map(|cell| cell.runs_of(&server.name));
            let most = runs.map(|runs| median(&runs.faults_per_transaction)).reduce(f64::max)?;
            Some(format!("{most:.0}"))
        });
        let name = &*server.name;
        let own = overall(&results.overall, name, |other| {
            name != PATCHED && ![STOCK, TUNED].contains(&other)
        });
        [
            escape(name),
            overall(&results.overall, name, |other| other == STOCK),
            overall(&results.pooled_overall, name, |other| other == STOCK),
            overall(&results.overall, name, |other| other == TUNED),
            own,
            faults.collect::<Vec<_>>().join(" / "),
            server.idle_kb.to_string(),
        ]
    });
    let idle = format!("kB after {IDLE_SECONDS} idle s");
    let header = [
        "server",
        "over stock",
        "the same, pooled",
        "over tuned stock",
        "over itself without its module or setting",
        "most faults, simple / prepared",
        &idle,
    ];
    table(header, rows)
}

/// The geometric mean over the cells.
fn overall(rows: &[Comparison], server: &str, is_baseline: impl Fn(&str) -> bool) -> String {
    let row = rows.iter().find(|row| row.server == server && is_baseline(&row.baseline));
    ratio(row.and_then(|row| row.ratio))
}

fn ratio(ratio: Option<Ratio>) -> String {
    ratio.map(|ratio| ratio.to_string()).unwrap_or_default()
}

/// The directory for a report, which must be new or empty if the user names it.
pub fn output_dir(given: Option<&Path>) -> Result<PathBuf> {
    let Some(dir) = given else {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        return Ok(testbed::target_dir().join(format!("bench/{now}")));
    };
    fs::create_dir_all(dir).with_context(|| format!("could not create {}", dir.display()))?;
    ensure!(
        fs::read_dir(dir)?.next().is_none(),
        "{} is not empty; give --out a new directory",
        dir.display()
    );
    Ok(dir.into())
}
