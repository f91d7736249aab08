//! Sets of partitions, of subplans, or of positions in a range table.

use core::ptr::null_mut;
use core::slice;

use crate::sys::{self, Bitmapset};

const BITS: usize = u64::BITS as usize;

/// A `Bitmapset`.
///
/// # Invariants
///
/// It is null if it is empty, or else this is the only pointer to one whose memory outlasts it.
pub struct Set(*mut Bitmapset);

impl Default for Set {
    fn default() -> Self {
        Self::new()
    }
}

impl Set {
    /// The empty set.
    pub const fn new() -> Self {
        Self(null_mut())
    }

    /// The numbers below `count`.
    pub fn first(count: usize) -> Self {
        // SAFETY: It takes any range.
        Self(unsafe { sys::bms_add_range(null_mut(), 0, count as i32 - 1) })
    }

    /// A copy of a set from C.
    ///
    /// # Safety
    ///
    /// `set` is null, or a set.
    pub unsafe fn copy_of(set: *const Bitmapset) -> Self {
        // SAFETY: The caller's promise.
        Self(unsafe { sys::bms_copy(set) })
    }

    /// `bms_copy`.
    pub fn copy(&self) -> Self {
        // SAFETY: The invariant, as in all that follow.
        unsafe { Self::copy_of(self.0) }
    }

    /// For C.
    pub fn into_raw(self) -> *mut Bitmapset {
        self.0
    }

    #[inline]
    fn words(&self) -> &[u64] {
        if self.0.is_null() {
            return &[];
        }
        // SAFETY: The invariant. A set has so many words.
        unsafe {
            slice::from_raw_parts((&raw const (*self.0).words).cast(), (*self.0).nwords as usize)
        }
    }

    /// `bms_is_empty`.
    pub fn is_empty(&self) -> bool {
        self.0.is_null()
    }

    /// `bms_num_members`.
    pub fn count(&self) -> u32 {
        // SAFETY: The invariant.
        unsafe { sys::bms_num_members(self.0) as u32 }
    }

    /// `bms_is_member`.
    #[inline]
    pub fn contains(&self, member: usize) -> bool {
        self.words().get(member / BITS).is_some_and(|word| word >> (member % BITS) & 1 == 1)
    }

    /// In ascending order.
    #[inline]
    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.words()
            .iter()
            .enumerate()
            .flat_map(|(at, &word)| bits(word).map(move |bit| at * BITS + bit))
    }

    /// `bms_add_member`.
    #[inline]
    pub fn insert(&mut self, member: usize) {
        let has_word = member / BITS < self.words().len();
        // SAFETY: This is the only pointer to the set, and a word is written only if the set has it.
        unsafe {
            if has_word {
                *(&raw mut (*self.0).words).cast::<u64>().add(member / BITS) |=
                    1 << (member % BITS);
            } else {
                self.0 = sys::bms_add_member(self.0, member as i32);
            }
        }
    }

    /// `bms_add_members`.
    pub fn add(&mut self, other: &Self) {
        // SAFETY: The invariants.
        self.0 = unsafe { sys::bms_add_members(self.0, other.0) };
    }

    /// Removes all that `other` lacks.
    pub fn keep(&mut self, other: &Self) {
        // SAFETY: The invariants.
        self.0 = unsafe { sys::bms_int_members(self.0, other.0) };
    }

    /// `bms_del_members`.
    pub fn remove(&mut self, other: &Self) {
        // SAFETY: The invariants.
        self.0 = unsafe { sys::bms_del_members(self.0, other.0) };
    }

    /// From its least member to its greatest.
    pub fn span(&self) -> core::ops::Range<usize> {
        let end = self
            .words()
            .last()
            .map_or(0, |last| self.words().len() * BITS - last.leading_zeros() as usize);
        self.members().next().unwrap_or(0)..end
    }
}

impl Extend<usize> for Set {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, members: I) {
        members.into_iter().for_each(|member| self.insert(member));
    }
}

impl FromIterator<usize> for Set {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut set = Self::new();
        set.extend(members);
        set
    }
}

#[inline]
fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let bit = core::num::NonZero::new(word)?.trailing_zeros();
        word &= word - 1;
        Some(bit as usize)
    })
}
