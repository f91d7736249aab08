//! `cargo xtask bench`: its options, and which servers and workloads they choose.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use testbed::build::{Builder, Recipe};
use testbed::cache::Cache;
use testbed::extension::Extension;
use testbed::series::{self, Selection};

use crate::contender::{Contender, JOINING, MODULE, PLAIN, PRUNING, STOCK};
use crate::measure::{self, Plan};
use crate::results::Results;
use crate::workload::Workload;
use crate::{report, setup};

/// What to measure.
#[derive(clap::Args)]
#[group(id = "bench")]
pub struct Options {
    /// Take rounds of 10 s, and a finer partition sweep
    #[arg(long)]
    full: bool,
    /// Run the standing suite of benches/workloads, in place of the reference workload
    #[arg(long, conflicts_with = "script")]
    suite: bool,
    /// Run only this workload of the suite; may be repeated
    #[arg(long, value_name = "NAME", requires = "suite", value_parser = Workload::suite_names())]
    only: Vec<String>,
    /// Plot a pruned query's time from 10 to 10,000 partitions, in place of the reference workload
    #[arg(long, conflicts_with_all = ["script", "suite"])]
    pruning: bool,
    /// How long each server runs in each round, in turns of 0.1 s [default: 1]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    /// How many rounds each cell has [default: 6]
    #[arg(long, value_parser = value_parser!(u32).range(2..))]
    rounds: Option<u32>,
    /// The client counts [default: 1,4,32, or 1 with --suite or --pruning]
    #[arg(long, value_delimiter = ',', value_parser = value_parser!(u32).range(1..))]
    clients: Vec<u32>,
    /// Your own pgbench script, in place of the reference workload; may be repeated
    #[arg(long, value_name = "FILE[@WEIGHT]")]
    script: Vec<PathBuf>,
    /// A psql script or any pg_dump, loaded once into each server before your scripts
    #[arg(long, value_name = "FILE", requires = "script")]
    setup: Option<PathBuf>,
    /// The source of an extension that your setup needs, which is built with PGXS; may be repeated
    #[arg(long, value_name = "DIR", requires = "script")]
    extension: Vec<PathBuf>,
    /// A variable for your scripts; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "script", value_parser = variable)]
    define: Vec<String>,
    /// A setting for every server; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = setup::setting)]
    set: Vec<(String, String)>,
    /// Add another install, such as PostgreSQL 17
    #[arg(long, value_name = "NAME=PREFIX", value_parser = peer)]
    peer: Vec<(String, PathBuf)>,
    /// Add an unpatched PostgreSQL 15 to 18 with the module preloaded; the install is not written to
    #[arg(long, value_name = "NAME=PREFIX", value_parser = peer)]
    module_peer: Vec<(String, PathBuf)>,
    /// Add each beginning of the series: the first patch, the first two, and so on
    #[arg(long)]
    each_patch: bool,
    /// A new or empty directory for the report [default: under target/bench]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn variable(text: &str) -> Result<String> {
    ensure!(text.find('=').is_some_and(|at| 0 < at && at < text.len() - 1), "expected NAME=VALUE");
    Ok(text.into())
}

pub(crate) fn peer(text: &str) -> Result<(String, PathBuf)> {
    let (name, prefix) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .context("expected NAME=PREFIX")?;
    let prefix = std::path::absolute(prefix)?;
    ensure!(prefix.join("bin/postgres").is_file(), "{} has no bin/postgres", prefix.display());
    Ok((name.into(), prefix))
}

/// Builds the servers, measures them, prints the tables and writes the report.
pub fn command(cache: &Cache, recipe: &Recipe, options: &Options) -> Result<()> {
    let workloads = match &options.script[..] {
        [] if options.suite => Workload::suite(&options.only)?,
        [] if options.pruning => vec![Workload::Today { partitions: 100 }],
        [] => vec![Workload::Reference { partitions: 100 }],
        scripts => vec![Workload::read(options.setup.as_deref(), scripts, &options.define)?],
    };
    let out = report::output_dir(options.out.as_deref())?;
    let mut contenders = contenders(cache, recipe, options)?;
    let plan = Plan {
        seconds: options.seconds.unwrap_or(if options.full { 10 } else { 1 }),
        rounds: options.rounds.unwrap_or(6),
        clients: match &options.clients[..] {
            [] if options.suite || options.pruning => vec![1],
            [] => vec![1, 4, 32],
            given => given.into(),
        },
        sweep: match options {
            Options { pruning: true, .. } => vec![10, 100, 1000, 10_000],
            Options { each_patch: true, .. } => Vec::new(),
            Options { full: true, .. } => vec![10, 30, 100, 300, 1000],
            _ => vec![10, 100, 1000],
        },
        sweep_rounds: if options.full || options.pruning { 3 } else { 1 },
    };
    let results = run(&mut contenders, &workloads, &plan, &out)?;
    report::print(&results, &out);
    Ok(())
}

/// Starts and measures the contenders, of which the first is the baseline, and writes the report.
pub fn run(
    contenders: &mut Vec<Contender>,
    workloads: &[Workload],
    plan: &Plan,
    out: &Path,
) -> Result<Results> {
    let results = measure::all(contenders, workloads, plan)?;
    report::write(&results, out)?;
    Ok(results)
}

fn contenders(cache: &Cache, recipe: &Recipe, options: &Options) -> Result<Vec<Contender>> {
    let builder = Builder::new(cache, recipe)?;
    let (stock, patched) = (builder.stock()?, builder.patched()?);
    let mut all = Contender::standing(&stock, &patched)?;
    if options.pruning {
        all.retain(|it| it.name == STOCK);
        all.extend([Contender::pruning(&patched)?, Contender::new(PLAIN, &stock)?]);
    } else if options.script.is_empty() {
        all.extend([Contender::pruning(&patched)?, Contender::scanning(&stock)?]);
        all.extend([Contender::both(&patched)?, Contender::new(PLAIN, &stock)?]);
    } else {
        // Whoever asks about their own workload wants to know about each setting by itself.
        all.extend([
            Contender::with_module(MODULE, &stock)?,
            Contender::scanning(&stock)?,
            Contender::with_features(PRUNING, &patched, &["prune_early"])?,
            Contender::with_features(JOINING, &patched, &["join_costs"])?,
            Contender::both(&patched)?,
            Contender::new(PLAIN, &stock)?,
        ]);
        // A peer of the user's may have that name.
        all.retain(|it| {
            options.peer.iter().chain(&options.module_peer).all(|peer| peer.0 != MODULE)
                || it.name != MODULE
        });
    }
    for source in &options.extension {
        let extension = Extension::build(source, &stock)?;
        all.iter_mut().try_for_each(|it| extension.provide(&mut it.cluster))?;
    }
    if options.each_patch {
        for count in 1..series::all()?.len() {
            let name = if count == 1 { "patch 1".into() } else { format!("patches 1-{count}") };
            all.push(Contender::new(&name, &builder.with_patches(&Selection::first(count))?)?);
        }
    }
    for (peers, with_module) in [(&options.peer, false), (&options.module_peer, true)] {
        for (name, prefix) in peers {
            ensure!(all.iter().all(|other| other.name != *name), "two servers are named {name:?}");
            all.push(if with_module {
                let without = options.peer.iter().find(|peer| peer.1 == *prefix);
                let baseline = without.map(|peer| peer.0.clone());
                Contender { baseline, ..Contender::with_module(name, prefix)? }
            } else {
                Contender::new(name, prefix)?
            });
        }
    }
    for contender in &mut all {
        options.set.iter().for_each(|(name, value)| contender.cluster.set(name, value));
    }
    Ok(all)
}
