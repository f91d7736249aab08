//! Key ranges, as pruning needs them: without a lock on the partition that has the index.

mod cache;
mod index;
mod quals;

pub use cache::{PartitionIndexCache, invalidate};
use pg::sys;

/// Other snapshots see a row before its writer has widened the range.
pub fn has_mvcc_snapshot() -> bool {
    // SAFETY: The snapshot is read only if there is one.
    unsafe {
        sys::ActiveSnapshotSet() && (*sys::GetActiveSnapshot()).snapshot_type == sys::SNAPSHOT_MVCC
    }
}
