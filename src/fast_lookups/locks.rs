//! Finding a lock in the hash tables and among the fast-path slots.

use core::ops::Range;

use pg::sys::Oid;

/// Users choose every bit of an advisory lock's tag, and the table takes the low bits of the result.
/// So each product's high half is folded into its low half.
#[inline]
pub fn hash<const WORDS: usize>(words: &[u32; WORDS]) -> u32 {
    let fold = |value: u64| {
        let product = u128::from(value) * 0x9E37_79B9_7F4A_7C15;
        (product >> 64) as u64 ^ product as u64
    };
    let pairs =
        words.chunks(2).map(|pair| pair.iter().rfold(0, |all, &word| all << 32 | u64::from(word)));
    fold(pairs.fold(0, |state, pair| fold(state ^ pair))) as u32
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
