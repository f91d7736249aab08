//! Weak locks that are taken many at a time, and the protocol between their holder and a strong locker.
//!
//! Each process has an [`LockArray`] of such *bulk locks*, under a mutex of its own. Relations are hashed to
//! *counts* of strong lockers, which all processes share.
//!
//! - A process grants itself a bulk lock under its mutex, and only if it reads that lock's count as zero there.
//! - A strong locker first raises the count, and then takes and releases every process's mutex. So either the
//!   process has seen the count, or the strong locker now sees the lock. It [transfers](transfer) that lock to
//!   the *main lock table*, where it can wait for it.
//! - A lock whose count is not zero is taken in the *ordinary* way, through the [`LockManager`].
//!
//! The main lock table can have a process's lock only once. So before the process takes or releases one
//! of its bulk locks in the ordinary way, it [removes](remove) that lock from its array.

mod array;
mod list;

pub use array::{CAPACITY, LockArray, MAX_HOLDS, Owner};
pub use list::{Arena, Lock, LockList, Request};

use self::array::Place;
use crate::atomic::AtomicU64;
use crate::atomic::Ordering::{Acquire, Relaxed, Release};

/// The least and the greatest relation in an array, which can be read without its mutex. All zeros is empty.
///
/// The array's process writes it under the mutex. A strong locker reads it after it has passed through that
/// mutex, so it sees a span that has every lock which was granted before. If the lock has been released since,
/// the span alone orders the process's use of the relation before the strong locker's. Each has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
pub struct Span(AtomicU64);

impl Span {
    /// Whether the array has no lock.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    /// Whether the array may have a lock on this relation.
    #[inline]
    pub fn contains(&self, relation: u32) -> bool {
        let both = self.0.load(Acquire);
        (both as u32..=(both >> 32) as u32).contains(&relation)
    }

    fn update(&self, array: &LockArray) {
        let (least, greatest) = array.span().unwrap_or_default();
        self.0.store(u64::from(greatest) << 32 | u64::from(least), Release);
    }
}

/// What any process can reach of a process.
pub trait ArrayOwner {
    /// That of its array.
    fn span(&self) -> &Span;

    /// Calls `change` under the array's mutex.
    fn with_array<R>(&self, change: impl FnOnce(&mut LockArray) -> R) -> R;
}

/// The ordinary lock manager of the process that is running. Only [`lock`](Self::lock) and
/// [`accept_invalidations`](Self::accept_invalidations) are called without the mutex, and may call back.
pub trait LockManager: ArrayOwner {
    /// The database that the process uses.
    fn database(&self) -> u32;

    /// Whether this count of strong lockers is not zero.
    fn has_strong_lockers(&self, counter: u16) -> bool;

    /// Whether the process holds the lock in the ordinary way.
    fn holds_ordinary(&self, lock: Lock) -> bool;

    /// Whether it does, and has accepted invalidations since it was granted.
    fn has_cleared_ordinary(&self, lock: Lock) -> bool;

    /// Takes an ordinary lock. It returns false only if it would have to wait, and may not.
    fn lock(&self, lock: Lock, may_wait: bool) -> bool;

    /// Learns of the changes that strong lockers have made.
    fn accept_invalidations(&self);

    /// Records a lock that only the array has as an ordinary one. False means that there is no room.
    fn regrant(&self, lock: Lock) -> bool;

    /// Takes a transferred lock out of the main lock table.
    fn release_transferred(&self, lock: Lock);
}

/// What came of [`acquire`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Acquired {
    /// So many locks were taken in bulk.
    pub in_bulk: usize,
    /// So many were taken in the ordinary way.
    pub ordinary: usize,
    /// The rest were not taken, since the next would have meant waiting.
    pub would_wait: bool,
}

/// Takes the locks for `owner`. While it waits for one, it has taken those before it and none after it.
pub fn acquire(me: &impl LockManager, list: &LockList, owner: Owner, may_wait: bool) -> Acquired {
    let place = me.with_array(|array| {
        let place = array.hold(me.database(), list, owner);
        me.span().update(array);
        place
    });
    let mut acquired = Acquired::default();
    let mut turn = 0;
    while turn < list.len() && !acquired.would_wait {
        let end = match place {
            Some(place) if place.is_shared => me.with_array(|it| it.next_absent(place, list, turn)),
            Some(place) if !me.has_strong_lockers(list.counters[turn]) => {
                grant(me, place, list, turn)
            }
            _ => turn,
        };
        if end > turn {
            acquired.in_bulk += end - turn;
            turn = end;
        } else if me.lock(list.lock(turn), may_wait) {
            acquired.ordinary += 1;
            turn += 1;
        } else {
            acquired.would_wait = true;
        }
    }
    if let Some(place) = place {
        me.with_array(|array| array.complete(place));
    }
    acquired
}

/// Grants the locks from `turn` up to the first that has strong lockers, and returns that one's turn.
fn grant(me: &impl LockManager, place: Place, list: &LockList, turn: usize) -> usize {
    let (end, has_new) = me.with_array(|array| {
        let end = turn + count_uncontested(me, &list.counters[turn..]);
        // A lock that is already held brings no invalidations. The last locks are the likeliest to be new.
        let mut locks = (turn..end).rev().map(|turn| list.lock(turn));
        let has_new = locks.any(|lock| !array.is_cleared(lock) && !me.has_cleared_ordinary(lock));
        array.grant(place, list, turn..end);
        (end, has_new)
    });
    if has_new {
        me.accept_invalidations();
    }
    end
}

/// How many of the first counts are zero. This loop is most of the cost, and the chunks let it be unrolled.
fn count_uncontested(me: &impl LockManager, counters: &[u16]) -> usize {
    const CHUNK: usize = 16;
    let is_free = |&counter: &u16| !me.has_strong_lockers(counter);
    let chunks = counters.chunks_exact(CHUNK).take_while(|chunk| chunk.iter().all(is_free)).count();
    chunks * CHUNK + counters[chunks * CHUNK..].iter().take_while(|it| is_free(it)).count()
}

/// Whether the running process holds this lock in bulk.
#[inline]
pub fn holds(me: &impl ArrayOwner, lock: Lock) -> bool {
    me.span().contains(lock.relation) && me.with_array(|array| array.holds(lock))
}

/// Hands a bulk lock over to the ordinary lock manager, and tells `held_by` who held it how often. Returns
/// whether invalidations have been accepted for it. Without room for it there, it changes nothing.
pub fn remove(me: &impl LockManager, lock: Lock, held_by: impl FnMut(Owner, u64)) -> Option<bool> {
    me.with_array(|array| {
        // The lock is recorded again under the same hold of the mutex, so no strong locker misses it.
        let is_only_here =
            array.holds(lock) && !array.is_transferred(lock) && !me.holds_ordinary(lock);
        if is_only_here && !me.regrant(lock) {
            return None;
        }
        let is_cleared = array.is_cleared(lock);
        array.remove(lock, held_by);
        Some(is_cleared)
    })
}

/// Gives an owner's locks to its parent.
#[inline]
pub fn reassign(me: &impl ArrayOwner, owner: Owner, parent: Owner) {
    if !me.span().is_empty() {
        me.with_array(|array| array.reassign(owner, parent));
    }
}

/// Releases one owner's locks, or all.
#[inline]
pub fn release(me: &impl LockManager, owner: Option<Owner>) {
    if me.span().is_empty() {
        return;
    }
    me.with_array(|array| {
        array.release(owner, |lock| {
            // An ordinary hold of the same lock shares its entry in the main lock table.
            if !me.holds_ordinary(lock) {
                me.release_transferred(lock);
            }
        });
        me.span().update(array);
    });
}

/// For a strong locker: has `record` put each of a process's locks on this relation into the main lock table,
/// until that fails. The caller has raised the relation's count, and has since passed through the process's mutex.
#[inline]
pub fn transfer(
    process: &impl ArrayOwner,
    database: u32,
    relation: u32,
    record: impl FnMut(Lock) -> bool,
) -> bool {
    !process.span().contains(relation)
        || process
            .with_array(|array| array.database() != database || array.transfer(relation, record))
}
