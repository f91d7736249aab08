//! The C ABI. cbindgen copies these comments into the header.

use pg::sys::{BlockNumber, RelFileLocator, Relation, SMgrRelation};

use super::Remembered;

/// For the patches: the bytes that must follow each SMgrRelationData.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_sizes_space() -> usize {
    size_of::<Remembered>()
}

/// For the patches: initializes those bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_sizes_forget(file: SMgrRelation) {
    // SAFETY: The patch has made room, and the struct before it is aligned for a pointer.
    unsafe { Remembered::of(file).write(Remembered::NOTHING) }
}

/// For the patches: a file was extended, truncated, created or removed, or may have been in part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_sizes_changed(file: *const RelFileLocator) {
    // SAFETY: The pointer is valid.
    super::changed(unsafe { &*file });
}

/// For the patches: RelationGetNumberOfBlocks, for an estimate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_sizes_blocks(relation: Relation) -> BlockNumber {
    // SAFETY: As for RelationGetNumberOfBlocks.
    unsafe { super::blocks(relation) }
}
