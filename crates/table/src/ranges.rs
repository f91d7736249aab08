//! The least and the greatest key of each of many indexes, for processes to share.
//!
//! A range may be too wide, but never lacks the key of an entry whose writer has got past
//! [`Ranges::inserted`]. A writer puts its entry into the index and then looks at the range. Whoever
//! measures announces an empty range, then reads the index, and only ever widens. Each has a fence
//! between its two steps, so the writer sees the announcement, or its entry is measured.

use core::num::NonZero;

use crate::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::atomic::{AtomicU16, AtomicU32, AtomicU64, fence};

/// A range that has an open side is measured again when it has been asked for so many times.
pub const PATIENCE: u16 = 100;
/// In place of that count: the index could not be read, so asking never makes it due.
const GIVEN_UP: u16 = u16::MAX;

// The low bits of a slot's state. The others count its changes.
const PHASE: u32 = 3;
const FREE: u32 = 0;
/// One process is changing whose slot it is, or is emptying its range. That cannot fail half-way.
const BUSY: u32 = 1;
/// Its range is announced. An error may leave it so, until another process measures it.
const MEASURING: u32 = 2;
const KNOWN: u32 = 3;

/// The keys from `least` to `greatest`, both included. There are none if `least` is the greater.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// This side is *open* if it is 0.
    pub least: u64,
    /// This side is open if it is `u64::MAX`.
    pub greatest: u64,
}

impl Range {
    /// Every key.
    pub const ALL: Self = Self { least: 0, greatest: u64::MAX };
    /// No key.
    pub const EMPTY: Self = Self { least: u64::MAX, greatest: 0 };

    /// Whether it has no key.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.least > self.greatest
    }

    /// Whether it has this key.
    #[inline]
    pub fn contains(self, key: u64) -> bool {
        self.least <= key && key <= self.greatest
    }

    /// Whether the two may have a key in common.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.least <= other.greatest && other.least <= self.greatest
    }

    #[inline]
    fn has_open_side(self) -> bool {
        self.least == Self::ALL.least || self.greatest == Self::ALL.greatest
    }
}

/// The keys that satisfy a condition. It may have too many, and never too few.
#[derive(Clone, Copy)]
pub struct AcceptedKeys<'a> {
    /// It has none outside this.
    pub hull: Range,
    /// If there are any, it has only these. They are in order.
    pub points: &'a [u64],
}

impl AcceptedKeys<'_> {
    /// Every key in a range.
    pub const fn within(hull: Range) -> Self {
        Self { hull, points: &[] }
    }

    /// Those that satisfy both conditions.
    pub fn and(self, other: Self) -> Self {
        let least = self.hull.least.max(other.hull.least);
        let greatest = self.hull.greatest.min(other.hull.greatest);
        let points = if self.points.is_empty() { other.points } else { self.points };
        Self { hull: Range { least, greatest }, points }
    }

    /// Whether any of them may be in the range.
    #[inline]
    pub fn meet(&self, range: Range) -> bool {
        let has_point = || {
            let first = self.points.partition_point(|&point| point < range.least);
            self.points.get(first).is_some_and(|&point| point <= range.greatest)
        };
        range.overlaps(self.hull) && (self.points.is_empty() || has_point())
    }
}

/// The file that holds an index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct File {
    /// Its tablespace.
    pub space: u32,
    /// Its database.
    pub database: u32,
    /// Its number, which is never 0.
    pub number: u32,
}

impl File {
    #[inline]
    fn name(self) -> u64 {
        u64::from(self.database) << 32 | u64::from(self.number)
    }
}

/// What was read from an index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    /// It covers each entry that was in the index when reading began, and still is.
    pub range: Range,
    /// How many levels a search descends to a leaf.
    pub height: u16,
}

/// Every slot in which the file could be is taken.
#[derive(Debug, PartialEq)]
pub struct NoRoom;

/// Room for one range. All zeros is a free slot.
///
/// # Invariants
///
/// `name` and `space` change, and the range shrinks, only while the phase is `BUSY`.
#[derive(Default)]
pub struct Slot {
    /// A bit for each of the 32 places in which a file whose *home* is this slot may be, if one is there.
    /// So a file that has no range costs its writers one load, however full the table is or has been.
    places: AtomicU32,
    state: AtomicU32,
    name: AtomicU64,
    space: AtomicU32,
    /// How often it was asked for while it had an open side. This only guides, so counts may be lost.
    asked: AtomicU16,
    /// That of the tree when it was last measured.
    height: AtomicU16,
    /// These two are only ever exchanged. That is seldom, and lets loom see the order of all their writes.
    least: AtomicU64,
    greatest: AtomicU64,
}

impl Slot {
    #[inline]
    fn holds(&self, file: File) -> bool {
        self.name.load(Relaxed) == file.name() && self.space.load(Relaxed) == file.space
    }

    /// The range if the slot is that file's, or [`Range::ALL`] if that is not known yet.
    #[inline]
    fn read(&self, file: File) -> Option<Range> {
        let state = self.state.load(Acquire);
        if !self.holds(file) {
            return None;
        }
        let range =
            Range { least: self.least.load(Relaxed), greatest: self.greatest.load(Relaxed) };
        fence(Acquire);
        let is_known = state & PHASE == KNOWN && self.state.load(Relaxed) == state;
        Some(if is_known { range } else { Range::ALL })
    }

    /// Makes it `BUSY` if `is_wanted` likes its phase and its fields, and returns that state.
    fn seize(&self, is_wanted: impl FnOnce(u32) -> bool) -> Option<u32> {
        let state = self.state.load(Acquire);
        let busy = (state | PHASE).wrapping_add(1) | BUSY;
        let is_seized = state & PHASE != BUSY
            && is_wanted(state & PHASE)
            && self.state.compare_exchange(state, busy, Acquire, Relaxed).is_ok();
        // A reader that sees any of the changes to come must see this state too.
        fence(Release);
        is_seized.then_some(busy)
    }

    /// Gives a seized slot the range that `measure` finds, unless another process seizes it meanwhile.
    fn fill(&self, busy: u32, measure: impl FnOnce() -> Option<Measurement>) {
        let [measuring, known] = [MEASURING, KNOWN].map(|phase| busy & !PHASE | phase);
        self.asked.store(0, Relaxed);
        self.least.swap(Range::EMPTY.least, Relaxed);
        self.greatest.swap(Range::EMPTY.greatest, Relaxed);
        self.state.store(measuring, Release);
        fence(SeqCst);
        let Measurement { range, height } = measure().unwrap_or_else(|| {
            self.asked.store(GIVEN_UP, Relaxed);
            Measurement { range: Range::ALL, height: 0 }
        });
        self.height.store(height, Relaxed);
        self.least.fetch_min(range.least, Relaxed);
        self.greatest.fetch_max(range.greatest, Relaxed);
        let _ = self.state.compare_exchange(measuring, known, Release, Relaxed);
    }

    /// Counts a question that had this answer, and says whether it is time to measure again.
    #[inline]
    fn is_due(&self, range: Range) -> bool {
        let asked = self.asked.load(Relaxed);
        if asked < PATIENCE && range.has_open_side() {
            self.asked.store(asked + 1, Relaxed);
        }
        asked == PATIENCE
    }
}

/// A quick way back to a range that was known, for one who looks at many again and again.
#[derive(Clone, Copy)]
pub struct Bookmark<'a> {
    slot: &'a Slot,
    /// The slot was the file's and `KNOWN` in this state.
    state: u32,
}

impl Bookmark<'_> {
    /// The range as it is now, unless it has since been forgotten or measured again.
    #[inline]
    pub fn range(self) -> Option<Range> {
        let Slot { least, greatest, state, .. } = self.slot;
        let range = Range { least: least.load(Relaxed), greatest: greatest.load(Relaxed) };
        fence(Acquire);
        (state.load(Relaxed) == self.state).then_some(range)
    }
}

/// A table of ranges in `N` slots, of which two thirds can be relied on to find room.
///
/// Two processes that claim a slot for the same file at once may both get one. Each of those is right,
/// because whoever writes or forgets goes through all of a file's slots.
#[derive(Clone, Copy)]
pub struct Ranges<'a, const N: usize>(pub &'a [Slot; N]);

impl<'a, const N: usize> Ranges<'a, N> {
    /// Only the small tables of tests have fewer than 32.
    const PLACES: u32 = if N < 2000 { (N / 2).isqrt() as u32 + 1 } else { 32 };
    /// The slots after these are only places.
    const HOMES: usize = N - (Self::PLACES - 1).pow(2) as usize;

    /// The file's range, if it has one. That is [`Range::ALL`] while it is being measured.
    pub fn get(self, file: File) -> Option<Range> {
        self.places(file).find_map(|slot| slot.read(file))
    }

    /// A bookmark for the file's range, if that is known.
    pub fn bookmark(self, file: File) -> Option<Bookmark<'a>> {
        self.places(file).find_map(|slot| {
            let state = slot.state.load(Acquire);
            (state & PHASE == KNOWN && slot.holds(file)).then_some(Bookmark { slot, state })
        })
    }

    /// Whether it is time to [measure](Self::measure) an index. Asking brings that nearer, as a search does.
    pub fn is_due(self, file: File) -> bool {
        self.ask(file, || u32::MAX).is_none()
    }

    /// The range for a search, which gets no answer either if it is time to [measure](Self::measure) again.
    ///
    /// One who takes the tree to be less high than it is gets [`Range::ALL`], and so finds out by searching.
    #[inline]
    pub fn ask(self, file: File, known_height: impl FnOnce() -> u32) -> Option<Range> {
        let (slot, range) = self.places(file).find_map(|slot| Some((slot, slot.read(file)?)))?;
        let has_grown = u32::from(slot.height.load(Relaxed)) > known_height();
        (!slot.is_due(range)).then_some(if has_grown { Range::ALL } else { range })
    }

    /// Gives the file the range that `measure` finds, and returns what a search can then rely on.
    /// If `measure` has no result, the range rules nothing out until it is [made due](Self::make_due).
    pub fn measure(
        self,
        file: File,
        measure: impl FnOnce() -> Option<Measurement>,
    ) -> Result<Range, NoRoom> {
        let (slot, busy) = match self.slots(file).next() {
            Some(slot) => (slot, slot.seize(|_| slot.holds(file))),
            None => self.claim(file).map(|(slot, busy)| (slot, Some(busy))).ok_or(NoRoom)?,
        };
        if let Some(busy) = busy {
            slot.fill(busy, measure);
        }
        Ok(slot.read(file).unwrap_or(Range::ALL))
    }

    /// An entry has been put into the index. `key` gives its key, unless that is null.
    ///
    /// A key outside the range opens that side, so ascending keys cost one store and not one each.
    #[inline]
    pub fn inserted(self, file: File, key: impl Fn() -> Option<u64>) {
        self.widen(file, || key().map(|key| Range { least: key, greatest: key }));
    }

    /// The same for an entry whose key cannot be read, which opens both sides.
    pub fn inserted_any(self, file: File) {
        self.widen(file, || Some(Range::ALL));
    }

    /// Has the file's range measured again when it is next asked for.
    pub fn make_due(self, file: File) {
        self.slots(file).for_each(|slot| slot.asked.store(PATIENCE, Relaxed));
    }

    /// Frees the file's slots. Nobody may be measuring it.
    pub fn forget(self, file: File) {
        self.slots(file).for_each(|slot| self.free(slot, || slot.holds(file)));
    }

    /// The same for every file of a database.
    pub fn forget_database(self, database: u32) {
        for slot in self.0 {
            self.free(slot, || slot.name.load(Relaxed) >> 32 == database.into());
        }
    }

    /// Opens each side of the file's range beyond which there are `keys`.
    #[inline]
    fn widen(self, file: File, keys: impl Fn() -> Option<Range>) {
        fence(SeqCst);
        for slot in self.slots(file) {
            let Some(keys) = keys() else { return };
            if keys.least < slot.least.load(Relaxed) {
                slot.least.swap(Range::ALL.least, Relaxed);
            }
            if keys.greatest > slot.greatest.load(Relaxed) {
                slot.greatest.swap(Range::ALL.greatest, Relaxed);
            }
        }
    }

    /// Seizes a free slot, and puts the file in it.
    fn claim(self, file: File) -> Option<(&'a Slot, u32)> {
        let home = Self::home(file.name());
        (0..Self::PLACES).find_map(|place| {
            let slot = self.at(home, place);
            let busy = slot.seize(|phase| phase == FREE)?;
            slot.name.store(file.name(), Relaxed);
            slot.space.store(file.space, Relaxed);
            self.0[home].places.fetch_or(1 << place, Relaxed);
            Some((slot, busy))
        })
    }

    fn free(self, slot: &Slot, is_wanted: impl FnOnce() -> bool) {
        let Some(busy) = slot.seize(|phase| phase != FREE && is_wanted()) else { return };
        let home = Self::home(slot.name.swap(0, Relaxed));
        let is_there = |&place: &u32| core::ptr::eq(self.at(home, place), slot);
        let places = (0..Self::PLACES).filter(is_there).fold(0, |bits, place| bits | 1 << place);
        self.0[home].places.fetch_and(!places, Relaxed);
        slot.state.store(busy & !PHASE | FREE, Release);
    }

    #[inline]
    fn slots(self, file: File) -> impl Iterator<Item = &'a Slot> {
        self.places(file).filter(move |slot| slot.holds(file))
    }

    /// The slots of all the files that have the same home.
    #[inline]
    fn places(self, file: File) -> impl Iterator<Item = &'a Slot> {
        let home = Self::home(file.name());
        let mut places = self.0[home].places.load(Relaxed);
        core::iter::from_fn(move || {
            let place = NonZero::new(places)?.trailing_zeros();
            places &= places - 1;
            Some(self.at(home, place))
        })
    }

    /// Fibonacci hashing, which spreads numbers that come at regular intervals.
    #[inline]
    fn home(name: u64) -> usize {
        let hash = name.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((hash * Self::HOMES as u64) >> 32) as usize
    }

    /// The steps grow, so that the places of neighbouring homes hardly overlap.
    #[inline]
    fn at(self, home: usize, place: u32) -> &'a Slot {
        &self.0[home + (place * place) as usize]
    }
}
