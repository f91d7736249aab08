//! What keeping memory costs a pool, and a command that meets its release.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::kernel;
use testbed::process::pause;

use crate::contender::Contender;

const POOL: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct Keeping {
    server: String,
    pool_kb: u64,
    slowest_ms: f64,
}

pub fn table(rows: &[Keeping]) -> String {
    let rows = rows.iter().map(|row| {
        [row.server.clone(), (row.pool_kb / 1024).to_string(), format!("{:.1}", row.slowest_ms)]
    });
    crate::table::table(["server", "a pool of 16, mean MB", "slowest select 1, CPU ms"], rows)
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Keeping>> {
    let mut contenders = Contender::standing(stock, patched)?;
    contenders.push(Contender::with_module("module", stock)?);
    let measure = |Contender { name, mut cluster, .. }| {
        eprintln!("==> keeping memory on {name}");
        cluster.set("work_mem", "1GB");
        cluster.start()?;
        Ok(Keeping { server: name, pool_kb: pool(&cluster)?, slowest_ms: slowest(&cluster)? })
    };
    contenders.into_iter().map(measure).collect()
}

fn sort(megabytes: u32) -> String {
    format!(
        "select * from (select repeat('x', 1000) || i from (select generate_series(1, {megabytes}000)) s(i) \
         order by hashint4(i) offset 1e9) sorted"
    )
}

/// Each connection runs small queries, and a 50 MB sort every 10 s.
fn pool(cluster: &Cluster) -> Result<u64> {
    const STEPS: usize = 20 * POOL;
    let mut pool = (0..POOL).map(|_| cluster.connect_with_pid()).collect::<Result<Vec<_>>>()?;
    let (start, mut total) = (Instant::now(), 0);
    for step in 0..STEPS {
        if step % 10 == 0 {
            pool[step / 10 % POOL].0.batch_execute(&sort(50))?;
        }
        for (session, pid) in &mut pool {
            session.batch_execute("select count(*) from pg_class")?;
            total += kernel::private_kb(*pid)?;
        }
        let due = Duration::from_secs(20) * (step as u32 + 1) / STEPS as u32;
        pause(due.saturating_sub(start.elapsed()))?;
    }
    Ok(total / STEPS as u64)
}

/// A backend has been sorting 100 MB over and over, and now runs only `select 1` for 9 s.
fn slowest(cluster: &Cluster) -> Result<f64> {
    let (mut session, pid) = cluster.connect_with_pid()?;
    (0..20).try_for_each(|_| session.batch_execute(&sort(100)))?;
    session.batch_execute("select 1")?;
    let backend = kernel::process(pid)?;
    let (start, mut slowest) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(9) {
        let before = backend.schedstat()?.sum_exec_runtime;
        session.batch_execute("select 1")?;
        pause(Duration::from_millis(1))?;
        slowest = slowest.max(backend.schedstat()?.sum_exec_runtime - before);
    }
    Ok(slowest as f64 / 1e6)
}
