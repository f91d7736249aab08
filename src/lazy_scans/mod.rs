//! Scans under an Append or MergeAppend that share what was compiled for a sibling, and do little until they find a row.
//!
//! Take a lookup by an id in a hundred partitions. As the Append starts, `siblings.rs` has the server start its first child, which becomes
//! a *template*. Each further child has the same expressions, and `template.rs` starts it as a *shared scan*, which points to the template's
//! compiled qual and projection. When such a scan is first asked for a row, `node.rs` only probes its index. Nearly all find nothing, and
//! pass their workspace on. The one that finds an entry gets its own slots, and goes on in the server's code.
//!
//! `reason.rs` says why a child is left to stock, and `child_counts.rs` counts that.

#![deny(unsafe_code)]

mod child_counts;
mod counters;
#[allow(unsafe_code)]
mod exports;
mod node;
mod reason;
#[allow(unsafe_code)]
mod server;
mod siblings;
mod template;

use pg::explain::Lines;
use registry::{Feature, declared};

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    lines: Lines { for_node: exports::explain, ..Lines::NONE },
    start: server::watch_columns,
    obstacle: || registry::settings::LAZY_SCANS.obstacle(),
    ..declared::LAZY_SCANS
};
