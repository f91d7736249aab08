//! One process's bulk locks, against a plain map of who holds which lock how often.
#![cfg(not(loom))]

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use pg_amapi_table::bulk::{
    self, Acquired, Arena, ArrayOwner, CAPACITY, Lock, LockArray, LockList, LockManager, MAX_HOLDS,
    Owner, Request, Span,
};

const DATABASE: u32 = 5;
const NUM_COUNTS: u32 = 16;

type Holds = BTreeMap<(Lock, Owner), u64>;

/// A lock manager that never has to wait.
#[derive(Default)]
struct Manager {
    span: Span,
    array: RefCell<Box<LockArray>>,
    /// The relations that have a strong locker.
    contested: RefCell<BTreeSet<u32>>,
    main_table: RefCell<BTreeSet<Lock>>,
    is_main_table_full: Cell<bool>,
    ordinary: RefCell<Holds>,
    owner: Cell<Owner>,
    invalidations: Cell<u32>,
    /// For each ordinary lock that was asked for, all that were held at the time.
    held_at_requests: RefCell<Vec<(Lock, BTreeSet<Lock>)>>,
}

struct Leak;

impl Arena<'static> for Leak {
    fn collect<T: Copy>(&self, items: impl ExactSizeIterator<Item = T>) -> &'static mut [T] {
        items.collect::<Vec<_>>().leak()
    }
}

fn shared(relations: impl IntoIterator<Item = u32>) -> Vec<Lock> {
    relations.into_iter().map(|relation| Lock { relation, mode: 1 }).collect()
}

/// Ends an owner's holds, and gives them to any parent.
fn end_owner(holds: &mut Holds, owner: Owner, parent: Option<Owner>) {
    for ((lock, holder), count) in std::mem::take(holds) {
        if let Some(heir) = if holder == owner { parent } else { Some(holder) } {
            *holds.entry((lock, heir)).or_default() += count;
        }
    }
}

impl Manager {
    fn acquire(&self, locks: &[Lock], owner: Owner, may_wait: bool) -> Acquired {
        let request = |&lock: &Lock| Request { lock, counter: (lock.relation % NUM_COUNTS) as u16 };
        let requests: Vec<_> = locks.iter().map(request).collect();
        self.owner.set(owner);
        bulk::acquire(self, &LockList::new(&requests, &Leak), owner, may_wait)
    }

    fn held(&self) -> BTreeSet<Lock> {
        self.array.borrow().locks().chain(self.ordinary.borrow().keys().map(|it| it.0)).collect()
    }

    fn convert(&self, lock: Lock) -> Option<bool> {
        let mut holds = Vec::new();
        let is_cleared = bulk::remove(self, lock, |owner, count| holds.push((owner, count)))?;
        for (owner, count) in holds {
            *self.ordinary.borrow_mut().entry((lock, owner)).or_default() += count;
        }
        Some(is_cleared)
    }

    fn contest(&self, relation: u32) -> bool {
        self.contested.borrow_mut().insert(relation);
        bulk::transfer(self, DATABASE, relation, |lock| self.regrant(lock))
    }

    /// As the server does, for both kinds of lock.
    fn end_owner(&self, owner: Owner, parent: Option<Owner>) {
        match parent {
            Some(parent) => bulk::reassign(self, owner, parent),
            None => bulk::release(self, Some(owner)),
        }
        let before: Vec<_> = self.ordinary.borrow().keys().copied().collect();
        for (lock, _) in before.iter().filter(|it| it.1 == owner && parent.is_none()) {
            if bulk::holds(self, *lock) {
                self.convert(*lock).unwrap();
            }
        }
        end_owner(&mut self.ordinary.borrow_mut(), owner, parent);
        for (lock, _) in before.into_iter().filter(|it| !self.holds_ordinary(it.0)) {
            self.main_table.borrow_mut().remove(&lock);
        }
    }
}

impl ArrayOwner for Manager {
    fn span(&self) -> &Span {
        &self.span
    }

    fn with_array<R>(&self, change: impl FnOnce(&mut LockArray) -> R) -> R {
        change(&mut self.array.borrow_mut())
    }
}

impl LockManager for Manager {
    fn database(&self) -> u32 {
        DATABASE
    }

    fn has_strong_lockers(&self, counter: u16) -> bool {
        self.contested.borrow().iter().any(|relation| relation % NUM_COUNTS == counter.into())
    }

    fn holds_ordinary(&self, lock: Lock) -> bool {
        self.ordinary.borrow().range((lock, 0)..=(lock, Owner::MAX)).next().is_some()
    }

    fn has_cleared_ordinary(&self, lock: Lock) -> bool {
        self.holds_ordinary(lock)
    }

    fn lock(&self, lock: Lock, may_wait: bool) -> bool {
        if self.contested.borrow().contains(&lock.relation) {
            self.held_at_requests.borrow_mut().push((lock, self.held()));
            if !may_wait {
                return false;
            }
        }
        if bulk::holds(self, lock) {
            self.convert(lock).unwrap();
        }
        *self.ordinary.borrow_mut().entry((lock, self.owner.get())).or_default() += 1;
        self.regrant(lock)
    }

    fn accept_invalidations(&self) {
        self.invalidations.set(self.invalidations.get() + 1);
    }

    fn regrant(&self, lock: Lock) -> bool {
        if !self.is_main_table_full.get() {
            self.main_table.borrow_mut().insert(lock);
        }
        !self.is_main_table_full.get()
    }

    fn release_transferred(&self, lock: Lock) {
        assert!(self.main_table.borrow_mut().remove(&lock), "{lock:?} was released twice");
    }
}

#[test]
fn random_steps_hold_what_a_plain_map_does() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut any_lock = {
            let mut random = random.fork();
            move || Lock { relation: random.u32(1..40), mode: random.u8(1..3) }
        };
        let lists: Vec<Vec<_>> =
            (0..6).map(|_| (0..random.usize(1..40)).map(|_| any_lock()).collect()).collect();
        let (manager, mut expected) = (Manager::default(), Holds::new());
        for _ in 0..60 {
            let owner = random.usize(1..5);
            match random.u8(..10) {
                0..4 => {
                    let list = random.choice(&lists).unwrap();
                    let acquired = manager.acquire(list, owner, true);
                    assert_eq!(acquired.in_bulk + acquired.ordinary, list.len());
                    list.iter().for_each(|&lock| *expected.entry((lock, owner)).or_default() += 1);
                }
                4..7 => {
                    let parent = random.bool().then_some(owner % 4 + 1);
                    manager.end_owner(owner, parent);
                    end_owner(&mut expected, owner, parent);
                }
                7 => {
                    let lock = any_lock();
                    manager.owner.set(owner);
                    manager.lock(lock, true);
                    *expected.entry((lock, owner)).or_default() += 1;
                }
                8 => assert!(manager.contest(any_lock().relation)),
                _ => manager.contested.borrow_mut().clear(),
            }

            let (held, main_table) = (manager.held(), manager.main_table.borrow());
            assert_eq!(held, expected.keys().map(|it| it.0).collect(), "seed {seed}");
            assert!(main_table.is_subset(&held), "seed {seed}");
            for lock in held.iter().filter(|it| manager.contested.borrow().contains(&it.relation)) {
                assert!(main_table.contains(lock), "seed {seed}: a strong locker missed {lock:?}");
            }
        }
        for lock in manager.held() {
            manager.convert(lock).unwrap();
        }
        assert_eq!(*manager.ordinary.borrow(), expected, "seed {seed}");
    }
}

#[test]
fn a_wait_comes_after_the_earlier_locks_and_before_the_later_ones() {
    let locks = shared((1..=100).rev());
    for may_wait in [true, false] {
        let manager = Manager::default();
        manager.contest(60);
        let acquired = manager.acquire(&locks, 1, may_wait);
        assert_eq!(
            manager.held_at_requests.take(),
            [(locks[40], BTreeSet::from_iter(shared(61..=100)))]
        );
        assert_eq!(acquired.would_wait, !may_wait);
        assert_eq!(manager.held().len(), if may_wait { 100 } else { 40 });
    }
}

#[test]
fn only_a_new_lock_brings_invalidations() {
    let manager = Manager::default();
    manager.owner.set(1);
    manager.lock(shared([9])[0], true);
    for (relations, invalidations) in [(1..9, 1), (1..9, 1), (2..10, 1), (2..11, 2)] {
        manager.acquire(&shared(relations), 1, true);
        assert_eq!(manager.invalidations.get(), invalidations);
    }
}

#[test]
fn what_does_not_fit_is_locked_in_the_ordinary_way() {
    let manager = Manager::default();
    let chunk = |n: u32| shared((1..=LockList::MAX_LEN as u32).map(|it| n * 10_000 + it));
    let fitting = (CAPACITY / LockList::MAX_LEN) as u32;
    for n in 0..fitting {
        assert_eq!(manager.acquire(&chunk(n), 1, true).ordinary, 0);
    }
    assert_eq!(manager.acquire(&chunk(fitting), 1, true).in_bulk, 0);

    // The same list needs no more room, but each of its owners needs a hold.
    let owners = 2..MAX_HOLDS + 2;
    let in_bulk = owners.filter(|&owner| manager.acquire(&chunk(0), owner, true).in_bulk > 0);
    assert_eq!(in_bulk.count(), MAX_HOLDS - fitting as usize);

    bulk::release(&manager, None);
    assert!(manager.span.is_empty());
    assert_eq!(manager.acquire(&chunk(fitting + 1), 1, true).ordinary, 0);
}

#[test]
fn a_lock_stays_in_the_array_if_the_main_table_has_no_room() {
    let (manager, locks) = (Manager::default(), shared(1..9));
    manager.acquire(&locks, 1, true);
    manager.is_main_table_full.set(true);
    assert!(!manager.contest(3) && manager.convert(locks[2]).is_none());
    assert!(bulk::holds(&manager, locks[2]));

    manager.is_main_table_full.set(false);
    assert!(manager.contest(3));
    assert_eq!(*manager.main_table.borrow(), BTreeSet::from([locks[2]]));
}

#[test]
fn another_database_has_other_relations() {
    let manager = Manager::default();
    manager.acquire(&shared(1..9), 1, true);
    assert!(bulk::transfer(&manager, DATABASE + 1, 3, |_| panic!("it was transferred")));
    let modes = [DATABASE, DATABASE + 1].map(|it| manager.array.borrow().modes(it, 3));
    assert_eq!(modes, [1 << 1, 0]);
}
