//! Locks that are taken together, laid out once so that taking them is a copy.

/// A weak lock on a relation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lock {
    /// Never 0.
    pub relation: u32,
    /// The lock manager's number for the mode.
    pub mode: u8,
}

/// A lock, and what guards it.
#[derive(Clone, Copy, Default)]
pub struct Request {
    /// The lock.
    pub lock: Lock,
    /// Which count of strong lockers must be zero for it to be taken in bulk.
    pub counter: u16,
}

/// Memory that lasts for `'a`.
pub trait Arena<'a> {
    /// A slice of these items.
    fn collect<T: Copy>(&self, items: impl ExactSizeIterator<Item = T>) -> &'a mut [T];
}

/// Up to [`MAX_LEN`](Self::MAX_LEN) locks. The same lock may be there twice, and is then held twice.
#[derive(Clone, Copy)]
pub struct LockList<'a> {
    /// These two are sorted by lock, as in the array.
    pub(super) relations: &'a [u32],
    pub(super) modes: &'a [u8],
    /// These two are in the order in which the locks must be taken. A position is one in `relations`.
    pub(super) positions: &'a [u16],
    pub(super) counters: &'a [u16],
}

impl<'a> LockList<'a> {
    /// More locks are split into several lists, so that some still fit into the array if not all do.
    pub const MAX_LEN: usize = 1024;

    /// `requests` is not empty, and is in the order in which the locks must be taken.
    pub fn new(requests: &[Request], arena: &impl Arena<'a>) -> Self {
        assert!((1..=Self::MAX_LEN).contains(&requests.len()));
        let lock = |turn: u16| requests[usize::from(turn)].lock;
        let sorted = arena.collect(0..requests.len() as u16);
        sorted.sort_unstable_by_key(|&turn| lock(turn));
        let positions = arena.collect(sorted.iter().map(|_| 0));
        for (position, &turn) in sorted.iter().enumerate() {
            positions[usize::from(turn)] = position as u16;
        }
        Self {
            relations: arena.collect(sorted.iter().map(|&turn| lock(turn).relation)),
            modes: arena.collect(sorted.iter().map(|&turn| lock(turn).mode)),
            positions,
            counters: arena.collect(requests.iter().map(|request| request.counter)),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.relations.len()
    }

    /// The lock that is taken in this turn, from 0.
    pub(super) fn lock(&self, turn: usize) -> Lock {
        let position = usize::from(self.positions[turn]);
        Lock { relation: self.relations[position], mode: self.modes[position] }
    }
}
