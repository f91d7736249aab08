//! Counting a backend's instructions under callgrind.

use std::fs;

use anyhow::{Context, Result, ensure};
use testbed::cluster::Cluster;

/// A backend that runs this writes down its count since the last time.
pub const MARK: &str = "select pg_postmaster_start_time()";

/// Has the cluster's next start be under callgrind. A backend also writes its count as it ends.
pub fn wrap(cluster: &mut Cluster) {
    let callgrind = [
        "valgrind",
        "--tool=callgrind",
        "--toggle-collect=PostgresMain",
        "--dump-before=pg_postmaster_start_time",
        "--callgrind-out-file=callgrind.%p",
    ];
    cluster.wrapper = callgrind.map(String::from).into();
}

/// Adds up and removes the counts that have been written.
pub fn take(cluster: &Cluster) -> Result<u64> {
    take_matching(cluster, "callgrind.*")
}

/// The same for what backends ran between their first mark and their second, their third and their fourth, and so on.
pub fn take_between_marks(cluster: &Cluster) -> Result<u64> {
    take_matching(cluster, "callgrind.*.*[02468]")
}

/// The same for each of so many pairs of one backend's marks.
pub fn take_each_between_marks(cluster: &Cluster, pairs: usize) -> Result<Vec<u64>> {
    let mut counts = Vec::new();
    for pair in 1..=pairs {
        counts.push(take_matching(cluster, &format!("callgrind.*.{}", 2 * pair))?);
    }
    Ok(counts)
}

fn take_matching(cluster: &Cluster, pattern: &str) -> Result<u64> {
    let mut total = 0;
    for path in
        pg_amapi_headers::files(cluster.dir(), pattern).map_err(anyhow::Error::from_boxed)?
    {
        let profile = fs::read_to_string(&path)?;
        // A process that is still running has an empty file.
        if !profile.is_empty() {
            let count = profile.lines().find_map(|line| line.strip_prefix("totals: "));
            total += count.context("a profile has no total")?.trim().parse::<u64>()?;
            fs::remove_file(path)?;
        }
    }
    ensure!(total > 0, "callgrind counted nothing");
    Ok(total)
}

/// By how much `after` exceeds `before`, in percent.
pub fn change(before: u64, after: u64, decimals: usize) -> String {
    format!("{:+.decimals$}%", (after as f64 / before as f64 - 1.0) * 100.0)
}
