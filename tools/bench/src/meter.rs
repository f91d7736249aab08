//! Running pgbench and reading the kernel's counts.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use procfs::process::Process;
use testbed::cluster::Cluster;
use testbed::kernel;
use testbed::process::{Run, pause};

/// Any failed transaction in pgbench's summary is an error.
pub fn check_summary(output: &str) -> Result<()> {
    let rest = output.lines().find_map(|line| line.strip_prefix("number of failed transactions: "));
    let failed = rest.and_then(|rest| rest.split(' ').next());
    let failed = failed.with_context(|| format!("pgbench printed no summary:\n{output}"))?;
    ensure!(failed == "0", "{failed} transactions ended in a deadlock or a serialization failure");
    Ok(())
}

/// Runs one install's pgbench against a cluster.
pub struct Meter<'a> {
    /// The server, which must have no other clients.
    pub cluster: &'a Cluster,
    /// The install that pgbench comes from.
    pub tools: &'a Path,
}

impl Meter<'_> {
    /// pgbench, in the cluster's directory.
    pub fn command(&self) -> Command {
        let mut pgbench = self.cluster.client_from(self.tools, "pgbench");
        pgbench.current_dir(self.cluster.dir()).arg("--no-vacuum");
        pgbench
    }

    /// Runs a [`command`](Self::command) to its end, and returns the page faults of its backends.
    pub fn run(&self, pgbench: &mut Command) -> Result<f64> {
        // The kernel adds a backend's faults to the postmaster's count when that reaps it.
        let reaped_faults = || -> Result<u64> {
            self.wait_until_unused()?;
            Ok(kernel::process(self.cluster.pid()?)?.stat()?.cminflt)
        };
        let before = reaped_faults()?;
        check_summary(&pgbench.read()?)?;
        Ok((reaped_faults()? - before) as f64)
    }

    /// The client backends, and those that have ended but are not reaped.
    pub fn backends(&self) -> Result<Vec<Process>> {
        let mut children = kernel::children(self.cluster.pid()?)?;
        children.retain(|child| {
            let title = child.cmdline().unwrap_or_default().concat();
            title.is_empty() || title.contains("[local]")
        });
        Ok(children)
    }

    /// Waits until there are none.
    pub fn wait_until_unused(&self) -> Result<()> {
        let start = Instant::now();
        while !self.backends()?.is_empty() {
            ensure!(start.elapsed() < Duration::from_secs(60), "a backend did not end");
            pause(Duration::from_millis(2))?;
        }
        Ok(())
    }
}
