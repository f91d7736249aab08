//! Scans under an Append or MergeAppend that borrow what was compiled for a sibling, and do little
//! until they find a row.
//!
//! `siblings.rs` decides which children borrow, `model.rs` is a child that they borrow from, and
//! `node.rs` runs one. `reason.rs` says why a child is left to stock, and `explain.rs` shows that.

#![deny(unsafe_code)]

mod explain;
#[allow(unsafe_code)]
mod exports;
mod feature;
mod model;
mod node;
mod reason;
mod siblings;

pub use explain::describe;
pub use feature::FEATURE;

pub fn start() {
    FEATURE.connect();
    pg::executor::remember_twins();
}
