//! The operations of `benches/workloads/web-app`, one by one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::project_dir;

use super::callgrind::{self, MARK};
use super::workloads;
use crate::contender::{BOTH, Contender, PLAIN, SCANNING, STOCK};
use crate::flatten::flatten;
use crate::meter::Meter;
use crate::mode::Mode;
use crate::operations::{self, FRESH, Operation};
use crate::setup;
use crate::stats::{Ratio, median};
use crate::text::read_text;
use crate::workload::{self, WARM_UP, Workload};

const RUNS: u32 = 4;
const ROUNDS: usize = 4;
/// So many transactions of each operation make a round, on average.
const RUNS_A_ROUND: usize = 30;
const SETUPS: [(&str, &str); 2] = [("", "setup.sql"), (", late rows", "late-rows.sql")];

fn file(name: &str) -> PathBuf {
    project_dir().join("benches/workloads/web-app").join(name)
}

/// The instructions of an operation, or their weighted mean.
#[derive(Serialize, Deserialize)]
pub struct Count {
    name: String,
    weight: Option<u32>,
    /// On stock, with the module, patched, and in plain tables.
    counts: [u64; 4],
}

pub fn count_table(rows: &[Count]) -> String {
    let rows = rows.iter().map(|row| {
        let [stock, module, both, plain] = row.counts;
        let ratio = |a: u64, b: u64| format!("{:.2}", a as f64 / b as f64);
        let weight = row.weight.map(|it| it.to_string()).unwrap_or_default();
        let [a, b, c, d] = row.counts.map(|it| (it / 1000).to_string());
        [row.name.clone(), weight, a, b, c, d, ratio(stock, module), ratio(both, plain)]
    });
    let header = [
        "thousands of instructions",
        "weight",
        STOCK,
        SCANNING,
        BOTH,
        PLAIN,
        "stock over the module",
        "both over plain",
    ];
    crate::table::table(header, rows)
}

fn contenders(stock: &Path, patched: &Path) -> Result<[Contender; 3]> {
    Ok([Contender::new(STOCK, stock)?, Contender::scanning(stock)?, Contender::both(patched)?])
}

/// Each operation by the simple protocol, which Django uses, and the weighted means.
pub fn count(stock: &Path, patched: &Path) -> Result<Vec<Count>> {
    let script = read_text(&file("script.sql"))?;
    let (operations, mut rows) = (operations::split(&script), Vec::new());
    for (suffix, setup) in SETUPS {
        let (mut servers, mut plain) =
            (contenders(stock, patched)?, [Contender::new(PLAIN, stock)?]);
        workloads::load(&Workload::unscripted(&file(setup)), &mut servers)?;
        let flat = plain[0].cluster.write("flat.sql", flatten(&file(setup))?)?;
        workloads::load(&Workload::unscripted(&flat), &mut plain)?;
        for &mode in if suffix.is_empty() { &Mode::ALL[..] } else { &[Mode::Simple] } {
            let counts =
                servers.iter().chain(&plain).map(|it| count_each(&it.cluster, &operations, mode));
            let counts: Vec<_> = counts.collect::<Result<_>>()?;
            let weighted = |counts: &[u64]| {
                let sum: u64 =
                    counts.iter().zip(&operations).map(|(n, it)| n * u64::from(it.weight)).sum();
                sum / operations.iter().map(|it| u64::from(it.weight)).sum::<u64>()
            };
            for (number, it) in operations.iter().enumerate() {
                rows.push(Count {
                    name: format!("{}, {}{suffix}", it.name, mode.name()),
                    weight: Some(it.weight),
                    counts: std::array::from_fn(|server| counts[server][number]),
                });
            }
            rows.push(Count {
                name: format!("weighted, {}{suffix}", mode.name()),
                weight: None,
                counts: std::array::from_fn(|server| weighted(&counts[server])),
            });
        }
    }
    Ok(rows)
}

/// One backend warms and then counts each operation in turn.
fn count_each(cluster: &Cluster, operations: &[Operation], mode: Mode) -> Result<Vec<u64>> {
    let warm_up = if mode == Mode::Simple { 3 } else { WARM_UP };
    let length = warm_up + RUNS;
    let mut script = String::new();
    for (number, it) in operations.iter().enumerate() {
        script += &format!("\\if :done / {length} = {number}\n{}\\endif\n", it.text);
    }
    script += &format!(
        "\\set done :done + 1\n\\if :done % {length} = {warm_up} - 1\nselect pg_stat_force_next_flush();\n\
         \\elif :done % {length} = {warm_up} or :done % {length} = 0\n{MARK};\n\\endif\n"
    );
    cluster.write("script.sql", script)?;
    let arguments = ["--file=script.sql".into(), format!("--define={FRESH}=1")];
    workloads::run(cluster, mode, length * operations.len() as u32, &arguments)?;
    let counts = callgrind::take_each_between_marks(cluster, operations.len())?;
    Ok(counts.iter().map(|count| count / u64::from(RUNS)).collect())
}

/// Stock's time over a server's, for the weighted mean of the operations and for the one that gains least.
#[derive(Serialize, Deserialize)]
pub struct Time {
    cell: String,
    server: String,
    weighted: Option<Ratio>,
    least: Option<Ratio>,
    operation: String,
}

pub fn time_table(rows: &[Time]) -> String {
    let rows = rows.iter().map(|row| {
        let [weighted, least] =
            [row.weighted, row.least].map(|it| it.map(|it| it.to_string()).unwrap_or_default());
        [row.cell.clone(), row.server.clone(), weighted, least, row.operation.clone()]
    });
    crate::table::table(["stock's time over ours", "server", "weighted", "least", "which is"], rows)
}

/// A standby runs only the operations that read.
pub fn time(stock: &Path, patched: &Path) -> Result<Vec<Time>> {
    let (script, mut rows) = (read_text(&file("script.sql"))?, Vec::new());
    for (suffix, setup) in SETUPS {
        let (mut servers, mut operations) =
            (contenders(stock, patched)?, operations::split(&script));
        servers.iter_mut().for_each(|it| it.cluster.set("max_locks_per_transaction", "1024"));
        workload::load_everywhere(&Workload::unscripted(&file(setup)), &mut servers)?;
        // This round is not counted, since it multiplies the rows of today's partition.
        for Contender { cluster, .. } in &servers {
            time_each(cluster, &operations, Mode::Simple)?;
            analyze_what_is_due(cluster)?;
        }
        for role in ["primary", "standby"] {
            if role == "standby" {
                operations.retain(Operation::only_reads);
                servers.iter_mut().try_for_each(|it| workloads::make_standby(&mut it.cluster))?;
            }
            for mode in Mode::ALL {
                let cell = format!("{}, {role}{suffix}", mode.name());
                rows.extend(time_cell(&cell, &servers, &operations, mode)?);
            }
        }
    }
    Ok(rows)
}

fn time_cell(
    cell: &str,
    servers: &[Contender; 3],
    operations: &[Operation],
    mode: Mode,
) -> Result<Vec<Time>> {
    eprintln!("==> measuring {cell}");
    // By server, round and operation.
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for (server, rounds) in servers.iter().zip(&mut times) {
            rounds.push(time_each(&server.cluster, operations, mode)?);
            analyze_what_is_due(&server.cluster)?;
        }
    }
    let ratio = |server: usize, figure: &dyn Fn(&Vec<f64>) -> f64| {
        let [stock, ours] = [0, server].map(|it| times[it].iter().map(figure).collect::<Vec<_>>());
        Ratio::of([(&stock[..], &ours[..])])
    };
    let weighted = |round: &Vec<f64>| {
        round.iter().zip(operations).map(|(time, it)| time * f64::from(it.weight)).sum()
    };
    let row = |server: usize| {
        let each = operations.iter().enumerate();
        let each =
            each.filter_map(|(number, it)| Some((ratio(server, &|round| round[number])?, it.name)));
        let least = each.min_by(|a, b| a.0.mean.total_cmp(&b.0.mean));
        Time {
            cell: cell.into(),
            server: servers[server].name.clone(),
            weighted: ratio(server, &weighted),
            least: least.map(|it| it.0),
            operation: least.map_or("", |it| it.1).into(),
        }
    };
    Ok([1, 2].map(row).into())
}

/// Analyzes each table that has grown by a tenth, as autovacuum would if it were not kept out of the times.
fn analyze_what_is_due(cluster: &Cluster) -> Result<()> {
    let mut session = setup::superuser(cluster)?;
    let due = "select format('analyze %s', oid::regclass) from pg_class \
               where relkind = 'r' and pg_relation_size(oid) > 1.1 * 8192 * relpages and not pg_is_in_recovery()";
    session.query(due, &[])?.iter().try_for_each(|row| Ok(session.batch_execute(row.get(0))?))
}

/// The median time of each operation, once it is warm, when one connection runs them in random order.
fn time_each(cluster: &Cluster, operations: &[Operation], mode: Mode) -> Result<Vec<f64>> {
    let meter = Meter { cluster, tools: &cluster.prefix };
    let mut pgbench = meter.command();
    for (number, it) in operations.iter().enumerate() {
        pgbench.arg("--file").arg(cluster.write(&format!("script{number}.sql"), &it.text)?);
    }
    let logs = tempfile::tempdir()?;
    pgbench.args(["--protocol", mode.name(), "--random-seed=1", "--log", "--log-prefix"]);
    pgbench.arg(logs.path().join("log")).arg(format!("--define={FRESH}=1"));
    meter.run(pgbench.arg(format!("--transactions={}", RUNS_A_ROUND * operations.len())))?;

    let log = fs::read_dir(logs.path())?.next().context("pgbench wrote no log")??;
    let mut times = BTreeMap::<usize, Vec<f64>>::new();
    for line in fs::read_to_string(log.path())?.lines() {
        // A line has the client, the transaction, its microseconds and its script.
        let fields: Vec<_> = line.split(' ').collect();
        times.entry(fields[3].parse()?).or_default().push(fields[2].parse()?);
    }
    Ok(times.values().map(|it| median(&it[WARM_UP as usize..])).collect())
}
