//! What pgbench runs, and the data that it runs on.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use testbed::cluster::Cluster;
use testbed::process::Run;

/// The reference workload's query. It matches no row, so its time is all per-partition overhead.
pub const REFERENCE_QUERY: &str = "select count(*) from pgbench_accounts where bid = 0";

/// A script and its set-up.
pub enum Workload {
    /// An index scan of every partition of `pgbench_accounts`.
    Reference {
        /// How many partitions.
        partitions: u32,
    },
    /// The user's own.
    Custom {
        /// SQL for psql.
        setup: String,
        /// A script for pgbench.
        script: String,
    },
}

impl Workload {
    /// Reads the user's files.
    pub fn read(setup: Option<&Path>, script: &Path) -> Result<Self> {
        Ok(Self::Custom {
            setup: setup.map(read_text).transpose()?.unwrap_or_default(),
            script: read_text(script)?,
        })
    }

    /// The script for pgbench.
    pub fn script(&self) -> &str {
        match self {
            Self::Reference { .. } => REFERENCE_QUERY,
            Self::Custom { script, .. } => script,
        }
    }

    /// Loads the data into the database `postgres`, replacing any reference tables.
    pub fn load(&self, cluster: &Cluster) -> Result<()> {
        match self {
            Self::Reference { partitions } => load_reference(cluster, *partitions),
            Self::Custom { setup, .. } => {
                let mut psql = cluster.client("psql");
                psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file"])
                    .arg(cluster.write("setup.sql", setup)?);
                psql.read().map(drop).context("the setup SQL failed")
            }
        }
    }
}

fn read_text(path: &Path) -> Result<String> {
    let bytes =
        std::fs::read(path).with_context(|| format!("could not read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "{} is not UTF-8 text; save it as UTF-8",
        path.display()
    );
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn load_reference(cluster: &Cluster, partitions: u32) -> Result<()> {
    // With fewer than 1,000 rows in a partition, the planner would not use the index.
    let scale = partitions.div_ceil(100);
    let mut pgbench = cluster.client("pgbench");
    pgbench
        .args([
            "--initialize",
            "--init-steps=dtGp",
            &format!("--scale={scale}"),
            &format!("--partitions={partitions}"),
        ])
        .read()?;
    let mut session = cluster.connect()?;
    for sql in [
        "create index on pgbench_accounts (bid)",
        "vacuum analyze",
        "checkpoint",
        "alter database postgres set max_parallel_workers_per_gather = 0",
    ] {
        session.batch_execute(sql)?;
    }

    let plan = cluster.connect()?.query(&format!("explain {REFERENCE_QUERY}"), &[])?;
    let scans = plan.iter().filter(|line| line.get::<_, &str>(0).contains("_bid_idx")).count();
    ensure!(
        scans == partitions as usize,
        "the plan uses the index on {scans} of {partitions} partitions, so it would show nothing"
    );
    Ok(())
}
