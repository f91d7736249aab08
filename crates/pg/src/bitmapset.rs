//! Sets of partitions, of subplans, or of range table indexes.

use core::ptr::null_mut;

use crate::memory::{Context, array};
use crate::sys;

const BITS: usize = u64::BITS as usize;

/// A `Bitmapset`. Its methods are the server's `bms_*` functions.
///
/// # Invariants
///
/// `set` is null, or the only pointer to a set in `context`.
pub struct Bitmapset<'m> {
    set: *mut sys::Bitmapset,
    context: Context<'m>,
}

impl<'m> Bitmapset<'m> {
    /// The empty set.
    pub fn new(context: Context<'m>) -> Self {
        Self { set: null_mut(), context }
    }

    /// The numbers below `count`.
    pub fn first(context: Context<'m>, count: usize) -> Self {
        let mut set = Self::new(context);
        set.add_range(0..count);
        set
    }

    /// A copy of a set from C.
    ///
    /// # Safety
    ///
    /// `set` is null, or a set.
    pub unsafe fn copy_of(context: Context<'m>, set: *const sys::Bitmapset) -> Self {
        // SAFETY: `bms_copy` takes null too.
        Self { set: context.make_current(|| unsafe { sys::bms_copy(set) }), context }
    }

    /// `bms_copy`.
    pub fn copy(&self) -> Self {
        // SAFETY: `self.set` is null or a set.
        unsafe { Self::copy_of(self.context, self.set) }
    }

    /// Where it is.
    pub fn context(&self) -> Context<'m> {
        self.context
    }

    /// For C.
    pub fn into_raw(self) -> *mut sys::Bitmapset {
        self.set
    }

    /// For C, which must not change it.
    pub fn as_ptr(&self) -> *mut sys::Bitmapset {
        self.set
    }

    fn words(&self) -> &[u64] {
        if self.set.is_null() {
            return &[];
        }
        // SAFETY: A set has `nwords` words, and only `self` can change them.
        unsafe { array((&raw const (*self.set).words).cast(), (*self.set).nwords) }
    }

    /// `bms_is_empty`. Before PostgreSQL 16, an empty set need not be null.
    pub fn is_empty(&self) -> bool {
        self.words().iter().rev().all(|&word| word == 0)
    }

    /// `bms_num_members`.
    pub fn num_members(&self) -> u32 {
        // SAFETY: `self.set` is null or a set.
        unsafe { sys::bms_num_members(self.set) as u32 }
    }

    /// `bms_is_member`.
    pub fn is_member(&self, member: usize) -> bool {
        self.words().get(member / BITS).is_some_and(|word| word >> (member % BITS) & 1 == 1)
    }

    /// `bms_overlap`.
    pub fn overlaps(&self, other: &Bitmapset) -> bool {
        self.words().iter().zip(other.words()).any(|(ours, theirs)| ours & theirs != 0)
    }

    /// In ascending order.
    pub fn members(&self) -> impl Iterator<Item = usize> {
        let words = self.words().iter().enumerate();
        words.flat_map(|(at, &word)| bits(word).map(move |bit| at * BITS + bit))
    }

    /// Each run of members that follow one another, in ascending order.
    pub fn runs(&self) -> impl Iterator<Item = core::ops::Range<usize>> {
        let (words, mut end) = (self.words(), 0);
        // The first number from `start` on whose bit is set, once `flip` has been applied to its word.
        let find = move |start: usize, flip: u64| {
            let mut mask = u64::MAX << (start % BITS);
            (start / BITS..words.len()).find_map(|at| {
                let word = (words[at] ^ flip) & core::mem::replace(&mut mask, u64::MAX);
                bits(word).next().map(|bit| at * BITS + bit)
            })
        };
        core::iter::from_fn(move || {
            let start = find(end, 0)?;
            end = find(start, u64::MAX).unwrap_or(words.len() * BITS);
            Some(start..end)
        })
    }

    /// From its least member to its greatest.
    pub fn span(&self) -> core::ops::Range<usize> {
        let last = self.words().iter().enumerate().rfind(|&(_, &word)| word != 0);
        let end = last.map_or(0, |(at, word)| (at + 1) * BITS - word.leading_zeros() as usize);
        self.members().next().unwrap_or(0)..end
    }

    /// `bms_add_member`.
    #[inline]
    pub fn add_member(&mut self, member: usize) {
        if member / BITS < self.words().len() {
            // SAFETY: The set has that word, and nobody else points to it.
            unsafe {
                *(&raw mut (*self.set).words).cast::<u64>().add(member / BITS) |=
                    1 << (member % BITS)
            };
        } else {
            // SAFETY: Nobody else points to the set, so it may move.
            self.set = self
                .context
                .make_current(|| unsafe { sys::bms_add_member(self.set, member as i32) });
        }
    }

    /// `bms_add_range`.
    pub fn add_range(&mut self, members: core::ops::Range<usize>) {
        // SAFETY: Nobody else points to the set, so it may move. The range may be empty.
        let add = || unsafe {
            sys::bms_add_range(self.set, members.start as i32, members.end as i32 - 1)
        };
        self.set = self.context.make_current(add);
    }

    /// `bms_add_members`.
    pub fn add_members(&mut self, other: &Bitmapset) {
        // SAFETY: Nobody else points to our set, so it may move. The other is only read.
        self.set =
            self.context.make_current(|| unsafe { sys::bms_add_members(self.set, other.set) });
    }

    /// `bms_int_members`.
    pub fn int_members(&mut self, other: &Bitmapset) {
        // SAFETY: Nobody else points to our set, so it may be freed. The other is only read.
        self.set = unsafe { sys::bms_int_members(self.set, other.set) };
    }

    /// `bms_del_members`.
    pub fn del_members(&mut self, other: &Bitmapset) {
        // SAFETY: Nobody else points to our set, so it may be freed. The other is only read.
        self.set = unsafe { sys::bms_del_members(self.set, other.set) };
    }
}

impl Extend<usize> for Bitmapset<'_> {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, members: I) {
        members.into_iter().for_each(|member| self.add_member(member));
    }
}

fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let bit = core::num::NonZero::new(word)?.trailing_zeros();
        word &= word - 1;
        Some(bit as usize)
    })
}
