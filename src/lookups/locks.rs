//! Finding a lock in the hash tables and among the fast-path slots.

use core::ffi::{c_int, c_void};
use core::ops::Range;

use pg::sys::{self, HASHCTL, LOCALLOCKTAG, LOCKTAG, Oid};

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

/// Of a group of fast-path slots, those to look at for `relation`, and how many others are in use.
///
/// That is the slot which has it, or else the last free one. `modes` has three bits for each slot.
#[inline]
pub fn slots(modes: u64, relations: &[Oid; 16], relation: Oid) -> (Range<u32>, u32) {
    const EACH_SLOT: u64 = 0o1111_1111_1111_1111;
    let used = (modes | modes >> 1 | modes >> 2) & EACH_SLOT;
    let (mut found, mut others, mut rest) = (None, 0, used);
    while rest != 0 {
        let slot = rest.trailing_zeros() / 3;
        match relations[slot as usize % 16] == relation {
            true => found = Some(slot),
            false => others += 1,
        }
        rest &= rest - 1;
    }
    let slot = found.or((used ^ EACH_SLOT).checked_ilog2().map(|bit| bit / 3));
    (slot.map_or(0..0, |slot| slot..slot + 1), others)
}
