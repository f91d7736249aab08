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
/// The name of the same with `pg_amapi.prune_early` on, and for our own workloads `pg_amapi.join_costs` too.
pub const PRUNING: &str = "prune_early";
/// The name of the patched server with `pg_amapi.join_costs` on.
pub const JOINING: &str = "join_costs";
/// The name of stock with the module.
pub const MODULE: &str = "module";
/// The name of stock with the module, and with `pg_amapi.partition_scan` on.
pub const SCANNING: &str = "partition_scan";
/// The name of the patched server with `pg_amapi.prune_early` and `pg_amapi.partition_scan` on.
pub const BOTH: &str = "both settings";
/// The name of stock with the rows in a table that is not partitioned.
pub const PLAIN: &str = "plain table";

/// One way to run a workload.
pub struct Choice {
    pub name: &'static str,
    /// The choice that lacks only what this one adds.
    pub baseline: &'static str,
    pub advice: &'static str,
}

/// From the least effort to the most.
pub const CHOICES: [Choice; 8] = [
    Choice { name: STOCK, baseline: STOCK, advice: "Stay on stock" },
    Choice {
        name: TUNED,
        baseline: STOCK,
        advice: "Tune stock, with `MALLOC_TOP_PAD_=67108864` and `max_files_per_process = 8000`",
    },
    Choice { name: MODULE, baseline: STOCK, advice: "Preload the module" },
    Choice {
        name: SCANNING,
        baseline: MODULE,
        advice: "Preload the module, and turn `pg_amapi.partition_scan` on",
    },
    Choice { name: PATCHED, baseline: STOCK, advice: "Use the patched server" },
    Choice {
        name: PRUNING,
        baseline: PATCHED,
        advice: "Use the patched server, with `pg_amapi.prune_early` on",
    },
    Choice {
        name: JOINING,
        baseline: PATCHED,
        advice: "Use the patched server, with `pg_amapi.join_costs` on",
    },
    Choice {
        name: BOTH,
        baseline: PRUNING,
        advice: "Use the patched server, with `pg_amapi.prune_early` and `pg_amapi.partition_scan` on",
    },
];

/// The baseline of the choice with this name.
pub fn baseline_of(name: &str) -> Option<&'static str> {
    CHOICES.iter().find(|it| it.name == name).map(|it| it.baseline)
}

/// A server to measure.
pub struct Contender {
    /// Its name in the report.
    pub name: String,
    /// Its cluster.
    pub cluster: Cluster,
    /// The name of the one that lacks only the module or the setting that this one adds.
    pub(crate) baseline: Option<String>,
}

impl Contender {
    /// A new cluster of the install at `prefix`.
    pub fn new(name: &str, prefix: &Path) -> Result<Self> {
        let baseline = baseline_of(name).map(String::from);
        Ok(Self { name: name.into(), cluster: Cluster::new(prefix)?, baseline })
    }

    /// The same with the module preloaded.
    pub fn with_module(name: &str, prefix: &Path) -> Result<Self> {
        eprintln!("==> building the module for {name}");
        let mut contender = Self::new(name, prefix)?;
        testbed::module::preload(&mut contender.cluster)?;
        Ok(contender)
    }

    /// A new cluster of the patched server at `prefix`, with these features on.
    pub fn with_features(name: &str, prefix: &Path, features: &[&str]) -> Result<Self> {
        let mut contender = Self::new(name, prefix)?;
        features.iter().for_each(|it| contender.cluster.set(&format!("pg_amapi.{it}"), "on"));
        Ok(contender)
    }

    /// A new cluster of the patched server at `prefix`, with `pg_amapi.prune_early` and `pg_amapi.join_costs` on.
    pub fn pruning(prefix: &Path) -> Result<Self> {
        Self::with_features(PRUNING, prefix, &["prune_early", "join_costs"])
    }

    /// A new cluster of the stock server at `prefix`, with the module and with `pg_amapi.partition_scan` on.
    pub fn scanning(prefix: &Path) -> Result<Self> {
        let mut contender = Self::with_module(SCANNING, prefix)?;
        contender.cluster.set("pg_amapi.partition_scan", "on");
        Ok(contender)
    }

    /// A new cluster of the patched server at `prefix`, with `pg_amapi.prune_early` and `pg_amapi.partition_scan` on.
    pub fn both(prefix: &Path) -> Result<Self> {
        Self::with_features(BOTH, prefix, &["prune_early", "partition_scan"])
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
