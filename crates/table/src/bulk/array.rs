//! One process's bulk locks. Nothing here is synchronized: the caller holds the array's mutex.

use core::ops::Range;

use super::list::{Lock, LockList};

/// How many locks fit.
pub const CAPACITY: usize = 4096;
/// How many batches fit, and how many holds.
pub const MAX_HOLDS: usize = 32;

/// Whoever releases a lock in the end: the address of a resource owner. Never 0.
pub type Owner = usize;

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum LockState {
    /// The lock was not granted in bulk, or has been converted to an ordinary one.
    Absent = 0,
    Held,
    /// It is held, and a strong locker has seen to it that the main lock table has it too.
    Transferred,
}

/// The copy of one [`LockList`]. An unused batch is empty.
#[derive(Clone, Copy, Default)]
struct Batch {
    start: usize,
    len: usize,
    /// Whether every lock has had its turn, and invalidations have been accepted since.
    is_complete: bool,
}

impl Batch {
    fn range(self) -> Range<usize> {
        self.start..self.start + self.len
    }
}

/// An owner holds each lock of a batch `count` times. An unused hold is all zeros.
#[derive(Clone, Copy, Default)]
struct Hold {
    owner: Owner,
    batch: usize,
    count: u64,
}

/// The batch that a list's locks go into.
#[derive(Clone, Copy)]
pub(super) struct Place {
    batch: usize,
    /// Whether the batch was there before. It must not be granted more, since it has other holds.
    pub is_shared: bool,
}

/// The locks. All zeros is an empty array.
///
/// # Invariants
///
/// The batches cover `..used` of the last three fields without overlap, and each is sorted by lock. A batch is
/// in use exactly while it has a hold. If a lock is in several places and the main lock table has it for the
/// array's sake, at least one of those places is [`LockState::Transferred`].
#[repr(C)]
pub struct LockArray {
    database: u32,
    used: usize,
    has_transferred: bool,
    /// No later batch or hold is in use.
    num_batches: usize,
    num_holds: usize,
    batches: [Batch; MAX_HOLDS],
    holds: [Hold; MAX_HOLDS],
    relations: [u32; CAPACITY],
    modes: [u8; CAPACITY],
    states: [LockState; CAPACITY],
}

impl Default for LockArray {
    fn default() -> Self {
        Self {
            database: 0,
            used: 0,
            has_transferred: false,
            num_batches: 0,
            num_holds: 0,
            batches: [Batch::default(); MAX_HOLDS],
            holds: [Hold::default(); MAX_HOLDS],
            relations: [0; CAPACITY],
            modes: [0; CAPACITY],
            states: [LockState::Absent; CAPACITY],
        }
    }
}

impl LockArray {
    /// The database that the relations belong to.
    pub fn database(&self) -> u32 {
        self.database
    }

    /// There are no more batches than this.
    pub fn num_batches(&self) -> usize {
        self.num_batches
    }

    /// There are no more owners than this.
    pub fn num_holds(&self) -> usize {
        self.num_holds
    }

    /// Every lock that is held, as often as the array has it.
    pub fn locks(&self) -> impl Iterator<Item = Lock> {
        (0..self.used).filter(|&at| self.states[at] != LockState::Absent).map(|at| self.lock(at))
    }

    /// The modes in which a relation is held, each as the bit `1 << mode`.
    pub fn modes(&self, database: u32, relation: u32) -> u32 {
        if database != self.database {
            return 0;
        }
        let places = self.batches().iter().flat_map(|&batch| self.search(batch, relation));
        let held = places.filter(|&at| self.states[at] != LockState::Absent);
        held.fold(0, |modes, at| modes | 1 << self.modes[at])
    }

    fn batches(&self) -> &[Batch] {
        &self.batches[..self.num_batches]
    }

    fn lock(&self, at: usize) -> Lock {
        Lock { relation: self.relations[at], mode: self.modes[at] }
    }

    /// Where a batch has this relation, held or not.
    fn search(&self, batch: Batch, relation: u32) -> Range<usize> {
        let relations = &self.relations[batch.range()];
        let first = relations.partition_point(|&it| it < relation);
        let count = relations[first..].iter().take_while(|&&it| it == relation).count();
        batch.start + first..batch.start + first + count
    }

    fn is_held_at(&self, at: usize, lock: Lock) -> bool {
        self.states[at] != LockState::Absent && self.modes[at] == lock.mode
    }

    /// Where this lock is held, with the batch of each place.
    fn places(&self, lock: Lock) -> impl Iterator<Item = (Batch, usize)> {
        self.batches().iter().flat_map(move |&batch| {
            let held =
                self.search(batch, lock.relation).filter(move |&at| self.is_held_at(at, lock));
            held.map(move |at| (batch, at))
        })
    }

    pub(super) fn holds(&self, lock: Lock) -> bool {
        self.places(lock).next().is_some()
    }

    /// Whether the lock is held, and invalidations have been accepted since it was granted.
    pub(super) fn is_cleared(&self, lock: Lock) -> bool {
        self.places(lock).any(|(batch, _)| batch.is_complete)
    }

    pub(super) fn is_transferred(&self, lock: Lock) -> bool {
        self.places(lock).any(|(_, at)| self.states[at] == LockState::Transferred)
    }

    /// The least and the greatest relation, if there is any.
    pub(super) fn span(&self) -> Option<(u32, u32)> {
        let batches = || self.batches().iter().map(|batch| &self.relations[batch.range()]);
        let least = batches().filter_map(<[u32]>::first).min()?;
        Some((*least, *batches().filter_map(<[u32]>::last).max()?))
    }

    /// Gives `owner` a hold on a batch that equals `list`, or on a new one that has been granted nothing yet.
    /// Without room it changes nothing.
    pub(super) fn hold(&mut self, database: u32, list: &LockList, owner: Owner) -> Option<Place> {
        let equal = self.batches().iter().position(|batch| {
            batch.is_complete
                && self.relations[batch.range()] == *list.relations
                && self.modes[batch.range()] == *list.modes
        });
        let batch = match equal {
            Some(batch) => batch,
            None if self.used + list.len() > CAPACITY => return None,
            None => self.batches.iter().position(|batch| batch.len == 0)?,
        };
        let hold = match self.find_hold(owner, batch) {
            Some(hold) => hold,
            None => self.holds.iter().position(|hold| hold.count == 0)?,
        };

        self.holds[hold] = Hold { owner, batch, count: self.holds[hold].count + 1 };
        self.num_holds = self.num_holds.max(hold + 1);
        if equal.is_none() {
            let new = Batch { start: self.used, len: list.len(), is_complete: false };
            self.relations[new.range()].copy_from_slice(list.relations);
            self.modes[new.range()].copy_from_slice(list.modes);
            self.states[new.range()].fill(LockState::Absent);
            self.batches[batch] = new;
            self.num_batches = self.num_batches.max(batch + 1);
            self.used += new.len;
            self.database = database;
        }
        Some(Place { batch, is_shared: equal.is_some() })
    }

    fn find_hold(&self, owner: Owner, batch: usize) -> Option<usize> {
        self.holds[..self.num_holds].iter().position(|it| it.owner == owner && it.batch == batch)
    }

    /// Grants a new batch the locks that have these turns in its list.
    pub(super) fn grant(&mut self, place: Place, list: &LockList, turns: Range<usize>) {
        let states = &mut self.states[self.batches[place.batch].range()];
        if turns.len() == list.len() {
            states.fill(LockState::Held);
        } else {
            for &position in &list.positions[turns] {
                states[usize::from(position)] = LockState::Held;
            }
        }
    }

    /// The first turn from `turn` on whose lock a shared batch lacks, or else the list's length.
    pub(super) fn next_absent(&self, place: Place, list: &LockList, turn: usize) -> usize {
        let states = &self.states[self.batches[place.batch].range()];
        let rest = list.positions[turn..].iter();
        turn + rest
            .take_while(|&&position| states[usize::from(position)] != LockState::Absent)
            .count()
    }

    pub(super) fn complete(&mut self, place: Place) {
        self.batches[place.batch].is_complete = true;
    }

    /// Has `transfer` put each lock on this relation into the main lock table, until that fails.
    pub(super) fn transfer(
        &mut self,
        relation: u32,
        mut transfer: impl FnMut(Lock) -> bool,
    ) -> bool {
        for batch in 0..self.num_batches {
            for at in self.search(self.batches[batch], relation) {
                if self.states[at] == LockState::Held {
                    if !transfer(self.lock(at)) {
                        return false;
                    }
                    self.states[at] = LockState::Transferred;
                    self.has_transferred = true;
                }
            }
        }
        true
    }

    /// Takes one lock out of every batch, and tells `held_by` how often each hold had it.
    pub(super) fn remove(&mut self, lock: Lock, mut held_by: impl FnMut(Owner, u64)) {
        for batch in 0..self.num_batches {
            let mut times = 0;
            for at in self.search(self.batches[batch], lock.relation) {
                if self.is_held_at(at, lock) {
                    self.states[at] = LockState::Absent;
                    times += 1;
                }
            }
            for hold in &self.holds[..self.num_holds] {
                if hold.batch == batch && hold.count * times > 0 {
                    held_by(hold.owner, hold.count * times);
                }
            }
        }
    }

    pub(super) fn reassign(&mut self, owner: Owner, parent: Owner) {
        for hold in 0..self.num_holds {
            if self.holds[hold].owner != owner {
                continue;
            }
            match self.find_hold(parent, self.holds[hold].batch) {
                Some(parents) => {
                    self.holds[parents].count += self.holds[hold].count;
                    self.holds[hold] = Hold::default();
                }
                None => self.holds[hold].owner = parent,
            }
        }
    }

    /// Ends one owner's holds, or all. `gone` is told each transferred lock that the array then no longer has.
    pub(super) fn release(&mut self, owner: Option<Owner>, mut gone: impl FnMut(Lock)) {
        for hold in &mut self.holds[..self.num_holds] {
            if owner.is_none_or(|owner| owner == hold.owner) {
                *hold = Hold::default();
            }
        }
        for batch in (0..self.num_batches).rev() {
            let holds = &self.holds[..self.num_holds];
            if !holds.iter().any(|hold| hold.count > 0 && hold.batch == batch) {
                self.release_transferred(batch, &mut gone);
                self.remove_batch(batch);
            }
        }
        if self.used == 0 {
            (self.num_batches, self.num_holds, self.has_transferred) = (0, 0, false);
        }
    }

    fn release_transferred(&mut self, batch: usize, gone: &mut impl FnMut(Lock)) {
        if !self.has_transferred {
            return;
        }
        for at in self.batches[batch].range() {
            if core::mem::replace(&mut self.states[at], LockState::Absent) == LockState::Transferred
            {
                // The main lock table has the lock once, however often we hold it.
                let other = self.places(self.lock(at)).next();
                match other {
                    Some((_, other)) => self.states[other] = LockState::Transferred,
                    None => gone(self.lock(at)),
                }
            }
        }
    }

    fn remove_batch(&mut self, batch: usize) {
        let removed = core::mem::take(&mut self.batches[batch]);
        if removed.len == 0 {
            return;
        }
        let tail = removed.range().end..self.used;
        self.relations.copy_within(tail.clone(), removed.start);
        self.modes.copy_within(tail.clone(), removed.start);
        self.states.copy_within(tail, removed.start);
        self.used -= removed.len;
        for batch in &mut self.batches[..self.num_batches] {
            if batch.start > removed.start {
                batch.start -= removed.len;
            }
        }
    }
}
