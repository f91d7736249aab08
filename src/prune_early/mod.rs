//! Prunes partitions before they are planned.
//!
//! `planning.rs` does so while a plan is made that runs once, and `generic.rs` prunes a generic plan as it starts.
//! Both go by `pruner.rs`, which computes values ahead of the executor, and by `by_ranges`. The plan gets
//! *notes* of what that relied on, and `check.rs` compares those with the present once it has its snapshot.

#![deny(unsafe_code)]
#![cfg_attr(not(feature = "key_ranges"), allow(dead_code, reason = "only `by_ranges` uses that"))]

#[cfg(feature = "key_ranges")]
mod by_ranges;
mod check;
mod counters;
mod explain;
#[allow(unsafe_code)]
mod exports;
mod generic;
mod leave;
#[cfg(not(feature = "key_ranges"))]
mod no_ranges;
mod planning;
mod pruner;
mod reason;
#[allow(unsafe_code)]
mod server;

pub use exports::explain;
#[cfg(not(feature = "key_ranges"))]
use no_ranges as by_ranges;
use pg::Feature;

pub static FEATURE: Feature = Feature {
    name: c"prune_early",
    counters: counters::ALL,
    start: || (),
    obstacle: || settings::PRUNE_EARLY.obstacle(),
};
