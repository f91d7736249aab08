//! Key ranges, as pruning needs them: without a lock on the partition that has the index.

mod cache;
mod index;
mod quals;

pub use cache::{PartitionIndexCache, invalidate};
