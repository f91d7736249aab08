//! Every measurement. `cargo xtask bench` runs real pgbench against several servers, interleaved,
//! and `cargo xtask costs` takes the rest. Both write the same kind of report.

pub mod costs;
mod measure;
mod meter;
mod plot;
mod report;
mod results;
mod stats;
mod table;
pub mod workload;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use testbed::build::{Builder, Recipe};
use testbed::cache::Cache;
use testbed::cluster::Cluster;
use testbed::series::{self, Selection};

pub use measure::Plan;
pub use results::Results;
use workload::Workload;

/// The name of the server that ratios are taken against.
pub const STOCK: &str = "stock";
/// The name of the server with the whole series.
pub const PATCHED: &str = "pg_amapi";

/// What to measure.
#[derive(clap::Args)]
#[group(id = "bench")]
pub struct Options {
    /// Take 10 s runs, more rounds and a finer partition sweep
    #[arg(long)]
    full: bool,
    /// The length of each run [default: 1, or 2 with more than 4 clients]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    /// How often each server runs each cell [default: 3]
    #[arg(long, value_parser = value_parser!(u32).range(2..))]
    rounds: Option<u32>,
    /// The client counts
    #[arg(long, value_delimiter = ',', default_value = "1,4,32", value_parser = value_parser!(u32).range(1..))]
    clients: Vec<u32>,
    /// Your own pgbench script, in place of the reference workload
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// SQL that psql runs once on each server, before your script
    #[arg(long, value_name = "FILE", requires = "script")]
    setup: Option<PathBuf>,
    /// Add another install, such as PostgreSQL 17
    #[arg(long, value_name = "NAME=PREFIX", value_parser = peer)]
    peer: Vec<(String, PathBuf)>,
    /// Add an unpatched PostgreSQL 18 with the module preloaded; the install is not written to
    #[arg(long, value_name = "NAME=PREFIX", value_parser = peer)]
    module_peer: Vec<(String, PathBuf)>,
    /// Add each beginning of the series: the first patch, the first two, and so on
    #[arg(long)]
    each_patch: bool,
    /// A new or empty directory for the report [default: under target/bench]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn peer(text: &str) -> Result<(String, PathBuf)> {
    let (name, prefix) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .context("expected NAME=PREFIX")?;
    let prefix = std::path::absolute(prefix)?;
    ensure!(prefix.join("bin/postgres").is_file(), "{} has no bin/postgres", prefix.display());
    Ok((name.into(), prefix))
}

/// A server to measure.
pub struct Contender {
    /// Its name in the report.
    pub name: String,
    /// Its cluster.
    pub cluster: Cluster,
}

impl Contender {
    /// A new cluster of the install at `prefix`.
    pub fn new(name: &str, prefix: &Path) -> Result<Self> {
        Ok(Self { name: name.into(), cluster: Cluster::new(prefix)? })
    }

    /// Stock, the patched server, and stock with glibc told to keep its memory.
    pub fn standing(stock: &Path, patched: &Path) -> Result<Vec<Self>> {
        let mut tuned = Self::new("top pad", stock)?;
        tuned.cluster.env.push(("MALLOC_TOP_PAD_".into(), (64 << 20).to_string()));
        Ok(vec![Self::new(STOCK, stock)?, Self::new(PATCHED, patched)?, tuned])
    }
}

/// Builds the servers, measures them, prints the tables and writes the report.
pub fn command(cache: &Cache, recipe: &Recipe, options: &Options) -> Result<()> {
    let workload = match &options.script {
        Some(script) => Workload::read(options.setup.as_deref(), script)?,
        None => Workload::Reference { partitions: 100 },
    };
    let out = output_dir(options.out.as_deref())?;
    let mut contenders = contenders(cache, recipe, options)?;
    let plan = Plan {
        seconds: options.seconds.or(options.full.then_some(10)),
        rounds: options.rounds.unwrap_or(if options.full { 5 } else { 3 }),
        clients: options.clients.clone(),
        sweep: if options.full { vec![10, 30, 100, 300, 1000] } else { vec![10, 100, 1000] },
        sweep_rounds: if options.full { 3 } else { 1 },
    };
    let results = run(&mut contenders, &workload, &plan, &out)?;
    report::print(&results, &out);
    Ok(())
}

/// Starts and measures the contenders, of which the first is the baseline, and writes the report.
pub fn run(
    contenders: &mut [Contender],
    workload: &Workload,
    plan: &Plan,
    out: &Path,
) -> Result<Results> {
    let results = measure::all(contenders, workload, plan)?;
    report::write(&results, out)?;
    Ok(results)
}

fn output_dir(given: Option<&Path>) -> Result<PathBuf> {
    let Some(dir) = given else {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        return Ok(testbed::target_dir().join(format!("bench/{now}")));
    };
    fs::create_dir_all(dir).with_context(|| format!("could not create {}", dir.display()))?;
    ensure!(
        fs::read_dir(dir)?.next().is_none(),
        "{} is not empty; give --out a new directory",
        dir.display()
    );
    Ok(dir.into())
}

fn contenders(cache: &Cache, recipe: &Recipe, options: &Options) -> Result<Vec<Contender>> {
    let builder = Builder::new(cache, recipe)?;
    let mut all = Contender::standing(&builder.stock()?, &builder.patched()?)?;
    if options.each_patch {
        for count in 1..series::all()?.len() {
            let name = if count == 1 { "patch 1".into() } else { format!("patches 1-{count}") };
            all.push(Contender::new(&name, &builder.with_patches(&Selection::first(count))?)?);
        }
    }
    for (peers, with_module) in [(&options.peer, false), (&options.module_peer, true)] {
        for (name, prefix) in peers {
            ensure!(all.iter().all(|other| other.name != *name), "two servers are named {name:?}");
            let mut peer = Contender::new(name, prefix)?;
            if with_module {
                eprintln!("==> building the module for {name}");
                testbed::module::preload(&mut peer.cluster)?;
            }
            all.push(peer);
        }
    }
    Ok(all)
}
