//! Plans and the executor's nodes, as `Copy` handles that live as long as their query, `'q`.
//!
//! A [`TemplateScan`] is a scan that the server has started. A `MatchedPlan` is the proof that another scan can run on what
//! was compiled for the template, and once started it is a [`SharedScan`]. This module answers only for memory safety. Whether
//! to share, and when a scan ends, is for the feature to say.

mod bitmap;
mod compare;
mod expression;
mod index;
mod keys;
mod match_cache;
mod plan;
mod query;
mod scan;
mod shared_scan;
mod spare;
mod template;

pub use expression::Functions;
pub use match_cache::{add_match_cache, watch_columns};
pub use plan::{Plan, ScanKind, ScanPlan};
pub use query::StartingQuery;
pub use shared_scan::{RowSlot, ScanDriver, SharedScan};
pub use spare::SpareScan;
pub use template::{Part, TemplateScan};
