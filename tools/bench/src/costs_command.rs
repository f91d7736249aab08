//! `cargo xtask costs`: its options, and the measurements that they choose.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use testbed::build::{Builder, Recipe};
use testbed::cache::Cache;
use testbed::packages;
use testbed::series::Selection;

use crate::costs::{
    elsewhere, joins, keeping, locks, lookups, memory, partition_scan, patched_scans, peaks, plain,
    plans, pruning, ranges, scans, settled, traps, web_app, workloads,
};
use crate::report;
use crate::results::Results;

/// Which measurements to take.
#[derive(clap::Args)]
#[group(id = "costs")]
pub struct CostsOptions {
    /// Take only this measurement; may be repeated
    #[arg(long, value_enum)]
    only: Vec<Part>,
    /// An unpatched PostgreSQL 15 to 18 for the measurement `peers`; may be repeated
    #[arg(long, value_name = "NAME=PREFIX", value_parser = crate::command::peer, required_if_eq("only", "peers"))]
    module_peer: Vec<(String, PathBuf)>,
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
    /// A backend's peak memory while it repeats a query
    Peaks,
    /// Instructions, page faults and peak memory of workloads that are not on the cliff
    Elsewhere,
    /// Instructions of scans that are refused, are rescanned or return every row
    Scans,
    /// Instructions of the reference workload and the suite
    Workloads,
    /// Instructions of a query that is pruned early, at 100 and 1,000 partitions
    Pruning,
    /// Instructions of lookups that are pruned early, beside a plain table, and of queries that are not
    Plain,
    /// Instructions of a join on the partition key, from one outer row to the whole table
    Joins,
    /// Instructions of prepared statements whose generic plan an analyze keeps invalidating
    Settled,
    /// Instructions of writers, and of lookups that key ranges cannot skip
    Ranges,
    /// Instructions of queries on which a feature could lose to stock
    Traps,
    /// Instructions of generic plans at 1,000 partitions, and of queries that have few locks
    Locks,
    /// The time of a strong lock while 100 backends each hold 1,000 locks
    StrongLocks,
    /// Instructions of the suite with partition_scan, on stock with the module
    PartitionScan,
    /// The same at 10,000 partitions, and a backend's memory
    ManyPartitions,
    /// Instructions of the queries in benches/plans, with partition_scan on and off
    Plans,
    /// Instructions with partition_scan on each --module-peer
    Peers,
    /// Instructions with partition_scan on the patched server
    PatchedScans,
    /// Instructions of each operation of web-app
    WebApp,
    /// Their times, on a primary and a standby
    WebAppTimes,
}

/// Takes the measurements, prints them and writes the report.
pub fn costs_command(cache: &Cache, recipe: &Recipe, options: &CostsOptions) -> Result<()> {
    let out = report::output_dir(options.out.as_deref())?;
    let builder = Builder::new(cache, recipe)?;
    let (stock, patched) = (builder.stock()?, builder.patched()?);
    drop(builder);
    let mut results = Results::empty();
    for part in if options.only.is_empty() { Part::value_variants() } else { &options.only } {
        if !matches!(
            part,
            Part::Lookups
                | Part::Memory
                | Part::Keeping
                | Part::Peaks
                | Part::StrongLocks
                | Part::WebAppTimes
        ) {
            packages::require(cache, &["valgrind"])?;
        }
        let costs = &mut results.costs;
        match part {
            Part::Lookups => costs.lookups = lookups::measure(&stock, &patched)?,
            Part::Memory => costs.memory = memory::measure(&stock, &patched)?,
            Part::Keeping => costs.keeping = keeping::measure(&stock, &patched)?,
            Part::Peaks => costs.peaks = peaks::measure(&stock, &patched, |_| (), || ())?,
            Part::Elsewhere => costs.elsewhere = elsewhere::measure(&stock, &patched)?,
            Part::Scans => costs.scans = scans::measure(&stock, &patched)?,
            Part::Workloads => costs.workloads = workloads::measure(&stock, &patched)?,
            Part::Pruning => costs.pruning = pruning::measure(&patched)?,
            Part::Plain => [costs.plain, costs.in_vain] = plain::measure(&patched)?,
            Part::Joins => costs.joins = joins::measure(&stock, &patched)?,
            Part::Settled => costs.settled = settled::measure(&stock, &patched)?,
            Part::Traps => costs.traps = traps::measure(&stock, &patched)?,
            Part::Locks => (costs.generic_plans, costs.few_locks) = locks::count(&stock, &patched)?,
            Part::StrongLocks => costs.strong_locks = locks::time_strong_locks(&stock, &patched)?,
            Part::PartitionScan => costs.partition_scans = partition_scan::measure(&stock)?,
            Part::ManyPartitions => {
                [costs.scan_memory, costs.many_partitions] = partition_scan::measure_many(&stock)?
            }
            Part::Plans => costs.plans = plans::measure(&stock)?,
            Part::Peers => costs.peers = partition_scan::measure_peers(&options.module_peer)?,
            Part::PatchedScans => costs.patched_scans = patched_scans::measure(&stock, &patched)?,
            Part::WebApp => costs.web_app = web_app::count(&stock, &patched)?,
            Part::WebAppTimes => costs.web_app_times = web_app::time(&stock, &patched)?,
            Part::Ranges => {
                let selection = Selection { first: None, without: vec!["key_ranges".into()] };
                let without = Builder::new(cache, recipe)?.with_patches(&selection)?;
                costs.ranges = ranges::measure(&without, &patched)?;
            }
        }
        report::write(&results, &out)?;
    }
    report::print(&results, &out);
    Ok(())
}
