//! The C ABI. cbindgen copies these comments into the header.

use core::cell::Cell;

use pg::sys::{self, BlockNumber, RelFileLocator, Relation, SMgrRelation};

use super::Remembered;

/// The struct before it is aligned for a pointer, and so this is too.
fn place(file: SMgrRelation) -> *mut Cell<Remembered> {
    file.wrapping_add(1).cast()
}

/// For the patches: the bytes that must follow each SMgrRelationData.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_sizes_space() -> usize {
    size_of::<Remembered>()
}

/// For the patches: initializes those bytes.
///
/// # Safety
///
/// They follow `*file`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_sizes_forget(file: SMgrRelation) {
    // SAFETY: The caller's promise.
    unsafe { place(file).write(Cell::new(Remembered::NOTHING)) }
}

/// For the patches: a file was extended, truncated, created or removed, or may have been in part.
///
/// # Safety
///
/// The pointer is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_sizes_changed(file: *const RelFileLocator) {
    // SAFETY: The caller's promise.
    super::changed(unsafe { &*file });
}

/// For the patches: RelationGetNumberOfBlocks, for an estimate.
///
/// # Safety
///
/// The relation is open and has storage, and the server has the patch `remember_sizes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_sizes_blocks(relation: Relation) -> BlockNumber {
    // SAFETY: The caller's promise. The relation pins its entry, which the patch has initialized.
    unsafe {
        let remembered = || &*place(sys::amapi_shim_storage(relation));
        super::blocks(pg::relation::Relation::from_raw(relation), remembered)
    }
}
