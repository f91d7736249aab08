//! Prunes partitions before they are planned or locked, where the executor would prune them as it starts.
//!
//! That is right only if the executor would get the same answer. `server/values.rs` says which expressions
//! give it, and `start.rs` how soon the executor starts. `planning.rs` and `locking.rs` prune, and
//! `binding.rs` watches a plan that waits between Bind and Execute. In doubt, all is left to stock.

#![deny(unsafe_code)]

mod binding;
mod counters;
mod explain;
#[allow(unsafe_code)]
mod exports;
mod locking;
mod planning;
mod reason;
#[allow(unsafe_code)]
mod server;
mod start;

pub use exports::explain;
use pg::Feature;

pub static FEATURE: Feature = Feature {
    name: c"prune_early",
    counters: counters::ALL,
    start: || (),
    obstacle: || settings::PRUNE_EARLY.obstacle(),
};
