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
    // A scan takes a predicate lock where it finds nothing.
    // SAFETY: Only this thread writes it.
    let is_serializable =
        unsafe { sys::XactIsoLevel } == sys::XACT_SERIALIZABLE as core::ffi::c_int;
    is_serializable.then_some(Reason::Serializable)
}

/// Other snapshots see a row before its writer has widened the range.
pub fn has_mvcc_snapshot() -> bool {
    // SAFETY: The snapshot is read only if there is one.
    unsafe {
        sys::ActiveSnapshotSet() && (*sys::GetActiveSnapshot()).snapshot_type == sys::SNAPSHOT_MVCC
    }
}

/// `AcceptInvalidationMessages`.
pub fn accept_invalidations() {
    // SAFETY: Taking any lock does the same.
    unsafe { sys::AcceptInvalidationMessages() }
}
