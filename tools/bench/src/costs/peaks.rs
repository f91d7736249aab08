//! A backend's peak memory while it repeats a query, which is when it keeps memory.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::kernel;

use crate::contender::{Contender, PATCHED, STOCK};

const SETUP: &str = "
    create table t (p int, k int, v int) partition by list (p);
    do $$ begin for n in 0..999 loop
        execute format('create table t%s partition of t for values in (%1$s)', n);
    end loop; end $$;
    insert into t select i % 1000, i, i from generate_series(1, 100000) i; create index on t (k);
    create table u as select i, repeat('x', 100) s from generate_series(1, 100000) i; analyze";

const QUERIES: [(&str, &str); 7] = [
    ("ORDER BY ... LIMIT, 1,000 partitions", "select * from t where k > 777 order by k limit 10"),
    ("the same, prepared", "execute first"),
    ("a lookup, 1,000 partitions", "select * from t where k = 777"),
    ("a sort", "select from (select from u order by hashint4(i), s offset 1e9) sorted"),
    ("a hash join", "select max(b.s) from u a join u b on a.i + 1 = b.i - 1"),
    ("a hash aggregate", "select count(*) from (select from u group by i, s) groups"),
    ("a growing array", "select cardinality(array_agg(s || i)) from u"),
];

/// Long enough for a lease to be renewed.
const TIME: Duration = Duration::from_secs(3);
const LEAST_RUNS: u32 = 20;

/// One query on stock, the patched server and the module, in kB.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Peak {
    query: String,
    /// Private memory that was resident.
    pub resident_kb: [u64; 3],
    /// Private address space, which limits and strict overcommit count.
    pub committed_kb: [u64; 3],
}

pub(crate) fn table(rows: &[Peak]) -> String {
    let megabytes = |kb: [u64; 3]| kb.map(|it| format!("{:.1}", it as f64 / 1024.0)).join(" / ");
    let rows = rows
        .iter()
        .map(|it| [it.query.clone(), megabytes(it.resident_kb), megabytes(it.committed_kb)]);
    crate::table::table(["peak MB: stock / pg_amapi / module", "resident", "committed"], rows)
}

/// Repeats each query in a new backend of each server. `configure` is called before a server starts, and
/// `before_run` before each query.
pub fn measure(
    stock: &Path,
    patched: &Path,
    configure: impl Fn(&mut Cluster),
    before_run: impl Fn(),
) -> Result<Vec<Peak>> {
    let mut servers = [
        Contender::new(STOCK, stock)?,
        Contender::new(PATCHED, patched)?,
        Contender::with_module("module", stock)?,
    ]
    .map(|it| it.cluster);
    for cluster in &mut servers {
        let settings =
            ["work_mem=1GB", "max_parallel_workers_per_gather=0", "enable_mergejoin=off"];
        cluster.settings.extend(settings.map(String::from));
        configure(cluster);
        cluster.start()?;
        cluster.connect()?.batch_execute(SETUP)?;
    }
    let row = |(name, sql): (&str, &str)| {
        let mut peak = Peak { query: name.into(), ..Peak::default() };
        for (index, cluster) in servers.iter().enumerate() {
            (peak.resident_kb[index], peak.committed_kb[index]) =
                repeat(cluster, sql, &before_run)?;
        }
        Ok(peak)
    };
    QUERIES.into_iter().map(row).collect()
}

/// The kernel has only the peaks of all memory. What is not private does not shrink, and is taken off.
fn repeat(cluster: &Cluster, sql: &str, before_run: impl Fn()) -> Result<(u64, u64)> {
    let (mut session, pid) = cluster.connect_with_pid()?;
    session.batch_execute(&format!("prepare first as {}", QUERIES[0].1))?;
    let (start, mut runs) = (Instant::now(), 0);
    while runs < LEAST_RUNS || start.elapsed() < TIME {
        before_run();
        session.batch_execute(sql)?;
        runs += 1;
    }
    let now = kernel::process(pid)?.status()?;
    let private = |peak: Option<u64>, all: Option<u64>, own: Option<u64>| Some(peak? + own? - all?);
    private(now.vmhwm, now.vmrss, now.rssanon)
        .zip(private(now.vmpeak, now.vmsize, now.vmdata))
        .context("the backend has ended")
}
