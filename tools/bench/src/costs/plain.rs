//! What a lookup that is pruned early costs beside the same on a plain table, and what trying in vain costs.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::project_dir;

use super::{callgrind, workloads};
use crate::contender::Contender;
use crate::mode::Mode;
use crate::setup::superuser;
use crate::workload::Workload;

/// Each script's `:n` takes eight values that are spread over the table, so that the warm-up opens their partitions.
const PICK: &str = "\\set n :done % 8 * 57142 + 1";
const BY_ID: &str = "select * from $table where id = :n";
const UPDATE: &str = "update $table set n = 1 where id = :n";
const BY_UUID: &str = "select * from $table where uid = (lpad(to_hex(:n * 16), 12, '0') || '70008000000000000000')::uuid";
const BY_TENANT: &str = "select title from $table where id = :n % 1000";
const TENANTS_UPDATE: &str = "update $table set title = '' where id = :n % 1000";
const MIXED: &str = "select * from $table where mixed = :n / 2 + 100000";

/// Each with its partitioned table, and the plain one that has the same rows.
const LOOKUPS: [(&str, &str, [&str; 2]); 8] = [
    ("by id, 200 partitions", BY_ID, ["in_200", "plain"]),
    ("by uuid, 200", BY_UUID, ["in_200", "plain"]),
    ("by tenant, 200", BY_TENANT, ["tenants", "tenants_plain"]),
    ("by id, 10 of 20 each", BY_ID, ["nested", "plain"]),
    ("by id, 1,000", BY_ID, ["in_1000", "plain"]),
    ("UPDATE by id, 200", UPDATE, ["in_200", "plain"]),
    ("UPDATE by tenant, 200", TENANTS_UPDATE, ["tenants", "tenants_plain"]),
    ("UPDATE by id, 1,000", UPDATE, ["in_1000", "plain"]),
];

/// Queries that nothing prunes early.
const IN_VAIN: [(&str, &str, &str); 6] = [
    ("a plain table", BY_ID, "plain"),
    (
        "the partition key is given",
        "select * from $table where day = 0 and id = :n % 400",
        "in_200",
    ),
    ("4 ranges overlap", MIXED, "in_4"),
    ("200 ranges overlap", MIXED, "in_200"),
    ("the same in two levels", MIXED, "nested"),
    (
        "the time leaves all 4",
        "select * from $table where day < extract(year from now())::int limit 1",
        "in_4",
    ),
];

/// Reading a page from its file would add the same to both sides of a ratio.
const WARM: &str = "select pg_prewarm(oid) from pg_class where relnamespace = 'public'::regnamespace and relkind in ('r', 'i')";

const MODES: [Mode; 3] = [Mode::Simple, Mode::Extended, Mode::Prepared];
/// For each of [`MODES`].
const RUNS: [u32; 3] = [8; 3];
/// Enough to last through several rounds of autovacuum.
const RUNS_BESIDE_A_WRITER: [u32; 3] = [3000, 3000, 8000];

/// A query's instructions in each of [`MODES`], with `prune_early` and for what that is compared with.
#[derive(Serialize, Deserialize)]
pub struct Row {
    query: String,
    on: Vec<u64>,
    other: Vec<u64>,
}

impl Row {
    fn cells(&self, compare: fn(u64, u64) -> String) -> [String; 4] {
        let cell = |at: usize| {
            format!("{} ({})", compare(self.other[at], self.on[at]), self.on[at] / 1000)
        };
        [self.query.clone(), cell(0), cell(1), cell(2)]
    }
}

pub fn table(rows: &[Row]) -> String {
    let rows =
        rows.iter().map(|row| row.cells(|plain, on| format!("{:.2}", on as f64 / plain as f64)));
    crate::table::table(
        ["times a plain table's instructions (thousands)", "simple", "extended", "prepared"],
        rows,
    )
}

pub fn table_in_vain(rows: &[Row]) -> String {
    let rows = rows.iter().map(|row| row.cells(|off, on| callgrind::change(off, on, 1)));
    crate::table::table(
        ["instructions over off (thousands)", "simple", "extended", "prepared"],
        rows,
    )
}

/// The rows of those two tables.
pub fn measure(patched: &Path) -> Result<[Vec<Row>; 2]> {
    let setup = project_dir().join("benches/workloads/as-plain/setup.sql");
    let mut contenders = [Contender::new("server", patched)?];
    contenders[0].cluster.set("shared_buffers", "512MB");
    workloads::load(&Workload::unscripted(&setup), &mut contenders)?;
    let cluster = &mut contenders[0].cluster;
    superuser(cluster)?.batch_execute(&format!("create extension pg_prewarm; {WARM}"))?;
    let in_vain = IN_VAIN
        .iter()
        .map(|&(query, script, table)| compare(cluster, query, script, [table; 2], RUNS));
    let in_vain = in_vain.collect::<Result<_>>()?;
    let lookups = LOOKUPS
        .iter()
        .map(|&(query, script, tables)| compare(cluster, query, script, tables, RUNS));
    let mut lookups: Vec<_> = lookups.collect::<Result<_>>()?;

    let (query, script, tables) = LOOKUPS[0];
    let insert = "insert into in_200 (day) select 999 from generate_series(1, 20)";
    let measure = |it: &Cluster| compare(it, query, script, tables, RUNS_BESIDE_A_WRITER);
    let (row, rounds) = beside_a_writer(cluster, insert, "in_200_199", measure)?;
    lookups.push(Row {
        query: format!("by id, 200, beside a writer and {rounds} autovacuums"),
        ..row
    });

    workloads::make_standby(cluster)?;
    lookups.push(compare(cluster, "by id, 200, on a standby", script, tables, RUNS)?);
    Ok([lookups, in_vain])
}

/// Counts the script on the first table with `prune_early` on, and on the second with it off.
fn compare(
    cluster: &Cluster,
    query: &str,
    script: &str,
    tables: [&str; 2],
    runs: [u32; 3],
) -> Result<Row> {
    let count = |setting, table, runs: [u32; 3]| -> Result<Vec<u64>> {
        let mut db = superuser(cluster)?;
        db.batch_execute(&format!("alter system set pg_amapi.prune_early = {setting}"))?;
        db.batch_execute("select pg_reload_conf()")?;
        let script = format!("{PICK}\n{}", script.replace("$table", table));
        MODES
            .iter()
            .zip(runs)
            .map(|(&mode, runs)| workloads::count_runs(cluster, mode, &script, runs))
            .collect()
    };
    Ok(Row {
        query: query.into(),
        on: count("on", tables[0], runs)?,
        other: count("off", tables[1], RUNS)?,
    })
}

/// Runs `measure` while `insert` adds rows to `partition`, and says how often autovacuum came for that.
pub fn beside_a_writer<T>(
    cluster: &mut Cluster,
    insert: &str,
    partition: &str,
    measure: impl FnOnce(&Cluster) -> Result<T>,
) -> Result<(T, i64)> {
    cluster.stop();
    cluster.set("autovacuum", "on");
    cluster.set("autovacuum_naptime", "10s");
    cluster.start()?;
    let (mut writer, is_done) = (superuser(cluster)?, AtomicBool::new(false));
    writer.batch_execute("select pg_stat_reset()")?;
    let row = std::thread::scope(|scope| {
        let writing = scope.spawn(|| {
            while !is_done.load(Relaxed) {
                writer.batch_execute(insert)?;
                std::thread::sleep(Duration::from_millis(50));
            }
            anyhow::Ok(())
        });
        let row = measure(cluster);
        is_done.store(true, Relaxed);
        writing.join().expect("it does not panic").and(row)
    })?;
    let sql =
        "select autovacuum_count + autoanalyze_count from pg_stat_user_tables where relname = $1";
    let rounds = writer.query_one(sql, &[&partition])?.get(0);
    cluster.set("autovacuum", "off");
    ensure!(rounds > 0, "autovacuum did not run beside the writer");
    Ok((row, rounds))
}
