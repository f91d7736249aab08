//! Snapshots.

use crate::sys;

/// `IsMVCCSnapshot`, but false for null and for the snapshots of logical decoding.
///
/// # Safety
///
/// `snapshot` is null or a snapshot.
pub unsafe fn is_mvcc(snapshot: sys::Snapshot) -> bool {
    // SAFETY: It is read only if it is not null.
    unsafe { snapshot.as_ref() }.is_some_and(|it| it.snapshot_type == sys::SNAPSHOT_MVCC)
}

/// Whether there is an active snapshot, and it [is an MVCC one](is_mvcc).
pub fn active_is_mvcc() -> bool {
    // SAFETY: The snapshot is asked for only if there is one.
    unsafe { sys::ActiveSnapshotSet() && is_mvcc(sys::GetActiveSnapshot()) }
}
