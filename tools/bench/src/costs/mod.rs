//! `cargo xtask costs`: the measurements that are not throughput.

mod elsewhere;
mod lookups;
mod memory;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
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
    /// Instructions, page faults and peak memory of workloads that are not on the cliff
    Elsewhere,
}

/// Their part of the results. What was not measured is empty.
#[derive(Default, Serialize)]
pub(crate) struct Costs {
    lookups: Vec<lookups::Lookup>,
    memory: Vec<memory::Memory>,
    elsewhere: Vec<elsewhere::Elsewhere>,
}

impl Costs {
    pub fn tables(&self) -> String {
        fn section<Row>(title: &str, rows: &[Row], table: fn(&[Row]) -> String) -> String {
            if rows.is_empty() { String::new() } else { format!("## {title}\n\n{}\n", table(rows)) }
        }
        section("Lookups", &self.lookups, lookups::table)
            + &section("Memory", &self.memory, memory::table)
            + &section("Other workloads", &self.elsewhere, elsewhere::table)
    }
}

/// Takes the measurements, prints them and writes the report.
pub fn command(cache: &Cache, recipe: &Recipe, options: &Options) -> Result<()> {
    let out = crate::output_dir(options.out.as_deref())?;
    let builder = Builder::new(cache, recipe)?;
    let (stock, patched) = (builder.stock()?, builder.patched()?);
    let mut results = Results::empty();
    for part in if options.only.is_empty() { Part::value_variants() } else { &options.only } {
        let costs = &mut results.costs;
        match part {
            Part::Lookups => costs.lookups = lookups::measure(&stock, &patched)?,
            Part::Memory => costs.memory = memory::measure(&stock, &patched)?,
            Part::Elsewhere => {
                packages::require(cache, &["valgrind"])?;
                costs.elsewhere = elsewhere::measure(&stock, &patched)?;
            }
        }
        report::write(&results, &out)?;
    }
    report::print(&results, &out);
    Ok(())
}
