//! The C ABI. cbindgen copies these comments into the header.

use pg::sys::{BlockNumber, RelFileLocator, Relation};

/// For the patches: a file was extended, truncated, created or removed, or may have been in part.
///
/// # Safety
///
/// The pointer is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_remember_sizes_changed(file: *const RelFileLocator) {
    // SAFETY: The storage manager passes a pointer into its own entry.
    super::changed(unsafe { &*file });
}

/// For the patches: RelationGetNumberOfBlocks, for an estimate.
///
/// # Safety
///
/// The relation is open and has storage.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_remember_sizes_blocks(relation: Relation) -> BlockNumber {
    // SAFETY: The planner keeps the relation open and locked, and has checked that it has storage.
    super::blocks(unsafe { pg::relation::Relation::from_raw(relation) })
}
