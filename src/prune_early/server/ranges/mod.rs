//! Key ranges, as pruning needs them: without a lock on the partition that has the index.

mod index;
mod keys;
mod quals;
mod summary;

pub use keys::Keys;
use pg::sys;
pub use summary::{Summary, invalidate};

use crate::prune_early::reason::Reason;

/// Why no range may prune now, if that is so.
pub fn obstacle() -> Option<Reason> {
    // SAFETY: One thread, and the function only reads.
    unsafe {
        // Replay lets a transaction's rows be seen before it removes the index that lacks them.
        if sys::RecoveryInProgress() {
            return Some(Reason::Standby);
        }
        // A scan takes a predicate lock where it finds nothing.
        (sys::XactIsoLevel == sys::XACT_SERIALIZABLE as core::ffi::c_int)
            .then_some(Reason::Serializable)
    }
}

/// Other snapshots see a row before its writer has widened the range.
pub fn has_mvcc_snapshot() -> bool {
    // SAFETY: There is such a snapshot.
    super::has_snapshot()
        && unsafe { (*sys::GetActiveSnapshot()).snapshot_type } == sys::SNAPSHOT_MVCC
}

/// `AcceptInvalidationMessages`.
pub fn accept_invalidations() {
    // SAFETY: Taking any lock does the same.
    unsafe { sys::AcceptInvalidationMessages() }
}
