//! Prunes partitions before they are planned.
//!
//! Take `select * from event where at > now() - interval '1 hour' and id = 4711`, sent as a simple query.
//!
//! 1. The server knows that it will run the plan once, and offers a [`PruneMode`](mode::PruneMode) that says so. `mode.rs`
//!    accepts that if the query has a partitioned table, and the mode goes to the planner among its cursor options.
//! 2. The planner prunes `event` by its constants, and calls `planning.rs` before it opens any partition. `pruner.rs` computes
//!    `now() - interval '1 hour'`, and runs the steps by which the executor would have pruned. `by_ranges.rs` then removes each
//!    partition whose index has no `id` of 4711 in its key range. Only the partitions that are left are locked and planned.
//! 3. The plan has [`PruneAssumptions`](server::PruneAssumptions): each value that could change, and each key range that was used.
//! 4. The server takes the query's snapshot, and `check.rs` tests those assumptions. If a row with that `id` has meanwhile come
//!    to a pruned partition, the server drops the plan and the snapshot, and goes back to step 1.
//!
//! A generic plan keeps all its partitions. Its assumptions have only its conditions on indexed columns, by which `generic.rs`
//! prunes each run as the executor starts. That is after the snapshot, and so needs no check.

#![deny(unsafe_code)]

#[cfg(feature = "key_ranges")]
mod by_ranges;
mod check;
mod counters;
mod explain;
#[allow(unsafe_code)]
mod exports;
mod generic;
mod mode;
#[cfg(not(feature = "key_ranges"))]
mod no_ranges;
mod planning;
mod pruner;
mod reason;
#[allow(unsafe_code)]
mod server;

#[cfg(not(feature = "key_ranges"))]
use no_ranges as by_ranges;
use pg::explain::Lines;
use registry::{Feature, declared};
pub use server::{add_locks, has_pruned_below};

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    lines: Lines { for_plan: explain::describe, ..Lines::NONE },
    start: server::register_nodes,
    obstacle: || registry::settings::PRUNE_EARLY.obstacle(),
    ..declared::PRUNE_EARLY
};
