//! `cargo xtask costs`: the measurements that are not throughput.

mod callgrind;
mod elsewhere;
mod keeping;
mod lookups;
mod memory;
mod pruning;
mod scans;
mod workloads;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use testbed::build::{Builder, Recipe};
use testbed::cache::Cache;
use testbed::packages;

use crate::{Results, report};

/// Which measurements to take.
#[derive(clap::Args)]
#[group(id = "costs")]
pub struct Options {
    /// Take only this measurement; may be repeated
    #[arg(long, value_enum)]
    only: Vec<Part>,
    /// A new or empty directory for the report [default: under target/bench]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The time of a warm lookup inside a backend
    Lookups,
    /// Index memory, and the address space of 500 connections
    Memory,
    /// The memory of a busy pool, and the longest wait for memory to be given back
    Keeping,
    /// Instructions, page faults and peak memory of workloads that are not on the cliff
    Elsewhere,
    /// Instructions of scans that are refused, are rescanned or return every row
    Scans,
    /// Instructions of the reference workload and the suite
    Workloads,
    /// Instructions of a query that is pruned early, at 100 and 1,000 partitions
    Pruning,
}

/// Their part of the results. What was not measured is empty.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Costs {
    lookups: Vec<lookups::Lookup>,
    memory: Vec<memory::Memory>,
    keeping: Vec<keeping::Keeping>,
    elsewhere: Vec<elsewhere::Elsewhere>,
    scans: Vec<scans::Shape>,
    workloads: Vec<workloads::Cell>,
    pruning: Vec<pruning::Growth>,
}

impl Costs {
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, String)> {
        fn section<Row>(rows: &[Row], table: fn(&[Row]) -> String) -> Option<String> {
            (!rows.is_empty()).then(|| table(rows))
        }
        let all = [
            ("Lookups", section(&self.lookups, lookups::table)),
            ("Memory", section(&self.memory, memory::table)),
            ("Keeping memory", section(&self.keeping, keeping::table)),
            ("Other workloads", section(&self.elsewhere, elsewhere::table)),
            ("Scans", section(&self.scans, scans::table)),
            ("Instructions", section(&self.workloads, workloads::table)),
            ("Pruning", section(&self.pruning, pruning::table)),
        ];
        all.into_iter().filter_map(|(title, table)| Some((title, table?)))
    }
}

/// Takes the measurements, prints them and writes the report.
pub fn command(cache: &Cache, recipe: &Recipe, options: &Options) -> Result<()> {
    let out = crate::output_dir(options.out.as_deref())?;
    let builder = Builder::new(cache, recipe)?;
    let (stock, patched) = (builder.stock()?, builder.patched()?);
    drop(builder);
    let mut results = Results::empty();
    for part in if options.only.is_empty() { Part::value_variants() } else { &options.only } {
        if matches!(part, Part::Elsewhere | Part::Scans | Part::Workloads | Part::Pruning) {
            packages::require(cache, &["valgrind"])?;
        }
        let costs = &mut results.costs;
        match part {
            Part::Lookups => costs.lookups = lookups::measure(&stock, &patched)?,
            Part::Memory => costs.memory = memory::measure(&stock, &patched)?,
            Part::Keeping => costs.keeping = keeping::measure(&stock, &patched)?,
            Part::Elsewhere => costs.elsewhere = elsewhere::measure(&stock, &patched)?,
            Part::Scans => costs.scans = scans::measure(&stock, &patched)?,
            Part::Workloads => costs.workloads = workloads::measure(&stock, &patched)?,
            Part::Pruning => costs.pruning = pruning::measure(&patched)?,
        }
        report::write(&results, &out)?;
    }
    report::print(&results, &out);
    Ok(())
}
