//! The instructions of the benchmark's own workloads, which unlike their times do not vary.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::process::Run;

use super::callgrind::{self, MARK};
use crate::contender::{Contender, PATCHED, PLAIN, STOCK};
use crate::meter::Meter;
use crate::mode::Mode;
use crate::workload::{self, Workload};

const RUNS: u32 = 5;

#[derive(Serialize, Deserialize)]
pub struct Cell {
    cell: String,
    stock: u64,
    patched: u64,
    /// The same with `prune_early` on.
    #[serde(default)]
    pruning: u64,
    /// Stock with the same rows in a plain table.
    plain: Option<u64>,
}

pub fn table(rows: &[Cell]) -> String {
    let rows = rows.iter().map(|row| {
        let [stock, patched, pruning] =
            [row.stock, row.patched, row.pruning].map(|it| (it / 1000).to_string());
        let changes = [(row.stock, row.patched), (row.patched, row.pruning)];
        let [ours, on] = changes.map(|(before, after)| callgrind::change(before, after, 1));
        let plain = row.plain.map(|it| (it / 1000).to_string()).unwrap_or_default();
        [row.cell.clone(), stock, patched, ours, pruning, on, plain]
    });
    crate::table::table(
        [
            "thousands of instructions a query",
            "stock",
            "pg_amapi",
            "change",
            "prune_early",
            "further change",
            PLAIN,
        ],
        rows,
    )
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Cell>> {
    let mut rows = Vec::new();
    for workload in all()? {
        let mut contenders = [
            Contender::new(STOCK, stock)?,
            Contender::new(PATCHED, patched)?,
            Contender::pruning(patched)?,
            Contender::new(PLAIN, stock)?,
        ];
        load(&workload, &mut contenders)?;
        for &mode in workload.modes() {
            let [stock, patched, pruning, plain] =
                contenders.each_ref().map(|it| count_workload(&it.cluster, &workload, mode));
            let cell = format!("{}, {}", workload.name().unwrap_or("reference"), mode.name());
            rows.push(Cell {
                cell,
                stock: stock?,
                patched: patched?,
                pruning: pruning?,
                plain: Some(plain?),
            });
        }
    }
    Ok(rows)
}

/// The reference workload and the suite, but for a workload of several scripts, of which a few runs are no fair sample.
pub fn all() -> Result<impl Iterator<Item = Workload>> {
    let suite = Workload::suite(&[])?.into_iter().filter(|it| it.scripts().len() == 1);
    Ok([Workload::Reference { partitions: 100 }].into_iter().chain(suite))
}

/// The instructions of one of a workload's transactions, once warm.
pub fn count_workload(cluster: &Cluster, workload: &Workload, mode: Mode) -> Result<u64> {
    count_after(cluster, workload, mode, "", workload::WARM_UP)
}

/// The same in a backend that has opened every table and index. Stock does that as it first plans, and `partition_scan` only when
/// it gets to one, which a few runs would count as though it were done each time.
pub fn count_opened(cluster: &Cluster, workload: &Workload, mode: Mode) -> Result<u64> {
    let open = "select sum(pg_relation_size(oid)) from pg_class where relnamespace = 'public'::regnamespace";
    // Each of its runs plans one of 1,024 partitions, which fills that one's caches.
    let warm_up = if workload.name() == Some("generic-plan") { 5000 } else { workload::WARM_UP };
    count_after(cluster, workload, mode, &format!("\\if :done = 0\n{open};\n\\endif\n"), warm_up)
}

/// `first` is for the script's end, before the marks.
fn count_after(
    cluster: &Cluster,
    workload: &Workload,
    mode: Mode,
    first: &str,
    warm_up: u32,
) -> Result<u64> {
    // A first backend reads the pages and measures the key ranges, which a server does only once.
    run(cluster, mode, workload::WARM_UP + RUNS, &workload.arguments(cluster, "")?)?;
    count(cluster, mode, [warm_up, RUNS], |ending| {
        workload.arguments(cluster, &format!("{first}{ending}"))
    })
}

/// The instructions of a statement's second run in a session that begins with `settings`. This is for what takes long.
pub fn count_second_run(cluster: &Cluster, settings: &str, sql: &str) -> Result<u64> {
    let mut db = cluster.connect()?;
    for sql in [settings, sql, "select pg_stat_force_next_flush()", MARK, sql, MARK] {
        db.batch_execute(sql)?;
    }
    callgrind::take_between_marks(cluster)
}

/// Loads the workload, and leaves the servers running under callgrind.
pub fn load(workload: &Workload, contenders: &mut [Contender]) -> Result<()> {
    contenders.iter_mut().for_each(|it| it.cluster.set("max_locks_per_transaction", "1024"));
    workload.provide(contenders)?;
    workload::load_everywhere(workload, contenders)?;
    restart_counting(contenders)
}

/// Restarts the servers under callgrind.
pub fn restart_counting(contenders: &mut [Contender]) -> Result<()> {
    for Contender { cluster, .. } in contenders {
        cluster.stop();
        callgrind::wrap(cluster);
        cluster.start()?;
    }
    Ok(())
}

/// Restarts a server as a standby. Without a primary, it is in recovery like any other.
pub fn make_standby(cluster: &mut Cluster) -> Result<()> {
    cluster.stop();
    cluster.write("data/standby.signal", "")?;
    testbed::user::hand_over(cluster.dir())?;
    cluster.start()
}

/// The instructions of one statement, once warm.
pub fn count_one(cluster: &Cluster, mode: Mode, sql: &str) -> Result<u64> {
    count_runs(cluster, mode, sql, RUNS)
}

/// The same as the mean of so many runs.
pub fn count_runs(cluster: &Cluster, mode: Mode, sql: &str, runs: u32) -> Result<u64> {
    count(cluster, mode, [workload::WARM_UP, runs], |ending| {
        cluster.write("script.sql", workload::followed_by(sql, ending))?;
        Ok(vec!["--file=script.sql".into()])
    })
}

/// The instructions of one warm transaction. `scripts` gives pgbench's arguments for scripts with an ending.
fn count(
    cluster: &Cluster,
    mode: Mode,
    [warm_up, runs]: [u32; 2],
    scripts: impl Fn(&str) -> Result<Vec<String>>,
) -> Result<u64> {
    // A backend sends its statistics at most once a second, so having it do so now keeps that out of a short count.
    let ending = format!(
        "\\set done :done + 1\n\\if :done = {warm_up} - 1\nselect pg_stat_force_next_flush();\n\
         \\elif :done = {warm_up} or :done = {warm_up} + {runs}\n{MARK};\n\\endif\n"
    );
    run(cluster, mode, warm_up + runs, &scripts(&ending)?)?;
    Ok(callgrind::take_between_marks(cluster)? / u64::from(runs))
}

/// Runs so many transactions in one backend. The scripts' variable `done` starts at 0.
pub fn run(cluster: &Cluster, mode: Mode, transactions: u32, scripts: &[String]) -> Result<()> {
    let mut pgbench = Meter { cluster, tools: &cluster.prefix }.command();
    pgbench.args(scripts).args(["--protocol", mode.name()]);
    pgbench.args(["--define=done=0", "--random-seed=1", "--transactions"]);
    pgbench.arg(transactions.to_string()).read().map(drop)
}
