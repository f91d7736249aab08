//! A hash function and a comparison for lock tags, in place of those for any run of bytes.

use core::ffi::{c_int, c_void};

use pg::sys::{self, HASHCTL, LOCALLOCKTAG, LOCKTAG};

use super::feature::{FAST_LOOKUPS, LOCK_TABLES};

/// Returns the flags for `hash_create`, having set what they name.
///
/// # Safety
///
/// `table` has its key size set. The rest may be uninitialized.
pub unsafe fn choose(table: *mut HASHCTL, flags: u32) -> u32 {
    const SHARED: usize = size_of::<LOCKTAG>();
    const LOCAL: usize = size_of::<LOCALLOCKTAG>();
    // SAFETY: The caller's promise.
    let functions = match unsafe { (*table).keysize } {
        _ if !FAST_LOOKUPS.is_on() => return flags,
        SHARED => (Some(hash::<{ SHARED / 4 }> as _), Some(compare::<{ SHARED / 4 }> as _)),
        LOCAL => (Some(hash::<{ LOCAL / 4 }> as _), Some(compare::<{ LOCAL / 4 }> as _)),
        _ => return flags,
    };
    // SAFETY: The same.
    unsafe { ((*table).hash, (*table).match_) = functions };
    LOCK_TABLES.add(1);
    flags & !sys::HASH_BLOBS | sys::HASH_FUNCTION | sys::HASH_COMPARE
}

/// Users choose every bit of an advisory lock's tag, and the table takes the low bits of the result.
/// So each product's high half is folded into its low half.
unsafe extern "C" fn hash<const WORDS: usize>(key: *const c_void, _: usize) -> u32 {
    let fold = |value: u64| {
        let product = u128::from(value) * 0x9E37_79B9_7F4A_7C15;
        (product >> 64) as u64 ^ product as u64
    };
    // SAFETY: `choose` has checked the size of the keys, which are aligned and have no padding.
    let words = unsafe { &*key.cast::<[u32; WORDS]>() };
    let pairs =
        words.chunks(2).map(|pair| pair.iter().rfold(0, |all, &word| all << 32 | u64::from(word)));
    fold(pairs.fold(0, |state, pair| fold(state ^ pair))) as u32
}

unsafe extern "C" fn compare<const WORDS: usize>(
    a: *const c_void,
    b: *const c_void,
    _: usize,
) -> c_int {
    // SAFETY: As for `hash`.
    unsafe { c_int::from(*a.cast::<[u32; WORDS]>() != *b.cast::<[u32; WORDS]>()) }
}
