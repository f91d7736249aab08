//! Prunes partitions before they are planned or locked, where the executor would prune them as it starts.
//!
//! That is right only if the executor would get the same answer. `values.rs` says which expressions
//! give it, and `start.rs` how soon the executor starts. `planning.rs` and `locking.rs` prune, and
//! `binding.rs` watches a plan that waits between Bind and Execute. In doubt, all is left to stock.

#![deny(unsafe_code)]

mod binding;
mod explain;
#[allow(unsafe_code)]
mod exports;
mod feature;
mod locking;
mod planning;
mod reason;
mod start;
mod values;

pub use explain::describe;
pub use feature::FEATURE;

pub fn start() {
    FEATURE.connect();
}
