//! The servers that are measured, and their names in a report.

use std::path::Path;

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use testbed::cluster::Cluster;

/// The name of the server that ratios are taken against.
pub const STOCK: &str = "stock";
/// The name of the fastest server that can be had without changing PostgreSQL.
pub const TUNED: &str = "tuned stock";
/// The name of the server with the whole series.
pub const PATCHED: &str = "pg_amapi";
/// The name of the same with `pg_amapi.prune_early` and `pg_amapi.join_costs` on.
pub const PRUNING: &str = "prune_early";
/// The name of stock with the module, and with `pg_amapi.partition_scan` on.
pub const SCANNING: &str = "partition_scan";
/// The name of the patched server with `pg_amapi.prune_early` and `pg_amapi.partition_scan` on.
pub const BOTH: &str = "both settings";
/// The name of stock with the rows in a table that is not partitioned.
pub const PLAIN: &str = "plain table";

/// A server to measure.
pub struct Contender {
    /// Its name in the report.
    pub name: String,
    /// Its cluster.
    pub cluster: Cluster,
    /// Whether it preloads the module.
    pub(crate) module: bool,
}

impl Contender {
    /// A new cluster of the install at `prefix`.
    pub fn new(name: &str, prefix: &Path) -> Result<Self> {
        Ok(Self { name: name.into(), cluster: Cluster::new(prefix)?, module: false })
    }

    /// The same with the module preloaded.
    pub fn with_module(name: &str, prefix: &Path) -> Result<Self> {
        eprintln!("==> building the module for {name}");
        let mut contender = Self { module: true, ..Self::new(name, prefix)? };
        testbed::module::preload(&mut contender.cluster)?;
        Ok(contender)
    }

    /// A new cluster of the patched server at `prefix`, with `pg_amapi.prune_early` and `pg_amapi.join_costs` on.
    pub fn pruning(prefix: &Path) -> Result<Self> {
        let mut contender = Self::new(PRUNING, prefix)?;
        contender.cluster.set("pg_amapi.prune_early", "on");
        contender.cluster.set("pg_amapi.join_costs", "on");
        Ok(contender)
    }

    /// A new cluster of the stock server at `prefix`, with the module and with `pg_amapi.partition_scan` on.
    pub fn scanning(prefix: &Path) -> Result<Self> {
        let mut contender = Self::with_module(SCANNING, prefix)?;
        contender.cluster.set("pg_amapi.partition_scan", "on");
        Ok(contender)
    }

    /// A new cluster of the patched server at `prefix`, with `pg_amapi.prune_early` and `pg_amapi.partition_scan` on.
    pub fn both(prefix: &Path) -> Result<Self> {
        let mut contender = Self::new(BOTH, prefix)?;
        contender.cluster.set("pg_amapi.prune_early", "on");
        contender.cluster.set("pg_amapi.partition_scan", "on");
        Ok(contender)
    }

    /// Stock, the patched server, and stock that keeps its memory and its files.
    pub fn standing(stock: &Path, patched: &Path) -> Result<Vec<Self>> {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        let mut tuned = Self::new(TUNED, stock)?;
        tuned.cluster.env.push(("MALLOC_TOP_PAD_".into(), (64 << 20).to_string()));
        tuned.cluster.set("max_files_per_process", "8000");
        Ok(vec![Self::new(STOCK, stock)?, Self::new(PATCHED, patched)?, tuned])
    }
}
