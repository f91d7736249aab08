//! The functions by which dynahash finds a lock's tag.

use core::ffi::{c_int, c_void};

use pg::sys::{self, HASHCTL, LOCALLOCKTAG, LOCKTAG};

use crate::fast_lookups::locks;

/// Gives a table that is keyed by a lock's tag functions that know its size, and returns the flags to
/// create it with. Any other table is left alone.
///
/// # Safety
///
/// `table` has its key size set. The rest may be uninitialized.
pub unsafe fn specialize(table: *mut HASHCTL, flags: u32) -> Option<u32> {
    const SHARED: usize = size_of::<LOCKTAG>();
    const LOCAL: usize = size_of::<LOCALLOCKTAG>();
    // SAFETY: The key size is set, and the other two fields are only written.
    unsafe {
        ((*table).hash, (*table).match_) = match (*table).keysize {
            SHARED => (Some(hash::<{ SHARED / 4 }> as _), Some(compare::<{ SHARED / 4 }> as _)),
            LOCAL => (Some(hash::<{ LOCAL / 4 }> as _), Some(compare::<{ LOCAL / 4 }> as _)),
            _ => return None,
        };
    }
    Some(flags & !sys::HASH_BLOBS | sys::HASH_FUNCTION | sys::HASH_COMPARE)
}

/// # Safety
///
/// `key` is a lock's tag of so many words, which is aligned and has no padding.
unsafe extern "C" fn hash<const WORDS: usize>(key: *const c_void, _: usize) -> u32 {
    // SAFETY: dynahash passes a key of the size for which this function was chosen.
    locks::hash(unsafe { &*key.cast::<[u32; WORDS]>() })
}

/// # Safety
///
/// As for [`hash`].
unsafe extern "C" fn compare<const WORDS: usize>(
    a: *const c_void,
    b: *const c_void,
    _: usize,
) -> c_int {
    // SAFETY: dynahash passes two keys of the size for which this function was chosen.
    unsafe { c_int::from(*a.cast::<[u32; WORDS]>() != *b.cast::<[u32; WORDS]>()) }
}
