//! Running pgbench and reading the kernel's counts.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use procfs::process::Process;
use testbed::cluster::Cluster;
use testbed::kernel;
use testbed::process::{Run, pause};

/// The outcome of one pgbench run.
pub struct Sample {
    /// Transactions a second.
    pub tps: f64,
    /// Transactions in all.
    pub transactions: f64,
    /// The page faults of all its backends.
    pub faults: f64,
}

/// Runs one install's pgbench against a cluster.
pub struct Meter<'a> {
    /// The server, which must have no other clients.
    pub cluster: &'a Cluster,
    /// The install that pgbench comes from.
    pub tools: &'a Path,
}

impl Meter<'_> {
    /// Runs pgbench with these arguments. Any failed transaction is an error.
    pub fn pgbench(&self, args: &[&str]) -> Result<Sample> {
        let before = self.settled_faults()?;
        let mut pgbench = self.cluster.client_from(self.tools, "pgbench");
        let output =
            pgbench.current_dir(self.cluster.dir()).arg("--no-vacuum").args(args).read()?;
        let number = |label: &str| -> Result<f64> {
            let rest = output.lines().find_map(|line| line.strip_prefix(label));
            let number = rest.and_then(|rest| rest.split([' ', '/']).next()?.parse().ok());
            number.with_context(|| format!("pgbench did not print {label:?}:\n{output}"))
        };
        let failed = number("number of failed transactions: ")?;
        ensure!(
            failed == 0.0,
            "{failed} transactions ended in a deadlock or a serialization failure"
        );
        let transactions = number("number of transactions actually processed: ")?;
        ensure!(transactions > 0.0, "no transaction finished; try more --seconds");
        Ok(Sample {
            tps: number("tps = ")?,
            transactions,
            faults: (self.settled_faults()? - before) as f64,
        })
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

    /// The kernel adds a backend's faults to the postmaster's count when that reaps it.
    fn settled_faults(&self) -> Result<u64> {
        let start = Instant::now();
        while !self.backends()?.is_empty() {
            ensure!(start.elapsed() < Duration::from_secs(60), "a backend did not end");
            pause(Duration::from_millis(2))?;
        }
        Ok(kernel::process(self.cluster.pid()?)?.stat()?.cminflt)
    }
}
