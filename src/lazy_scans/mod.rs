//! Scans under an Append or MergeAppend that borrow what was compiled for a sibling, and do little
//! until they find a row.
//!
//! `siblings.rs` decides which children borrow, `model.rs` is a child that they borrow from, and
//! `node.rs` runs one. `reason.rs` says why a child is left to stock, and `tally.rs` counts that.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
mod model;
mod node;
mod reason;
#[allow(unsafe_code)]
mod server;
mod siblings;
mod tally;

pub use exports::explain;
use pg::Feature;

pub static FEATURE: Feature = Feature {
    name: c"lazy_scans",
    counters: counters::ALL,
    start: server::watch_columns,
    obstacle: || settings::LAZY_SCANS.obstacle(),
};
