//! A process that takes bulk locks, beside strong lockers. Loom fails a model in which a table is read while it is
//! written, or in which anyone waits for good.

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU32;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::{Arc, Condvar, Mutex};
use loom::thread;
use pg_amapi_table::bulk::{
    self, Arena, ArrayOwner, Lock, LockArray, LockList, LockManager, Request, Span,
};

const DATABASE: u32 = 5;
const OWNER: usize = 1;
const OTHER_OWNER: usize = 2;
/// The relations are 1 and 2, and each has a count of its own.
const RELATIONS: [u32; 2] = [1, 2];

/// One relation's entry in the main lock table.
#[derive(Default)]
struct Entry {
    is_weak: bool,
    is_strong: bool,
    /// Whether the weak locker has a local lock. Nobody else looks at this.
    is_ordinary: bool,
}

#[derive(Default)]
struct Relation {
    strong_lockers: AtomicU32,
    entry: Mutex<Entry>,
    released: Condvar,
    /// What the lock protects.
    version: UnsafeCell<u32>,
    /// The version in the last invalidation that was sent, and in the last that the weak locker has accepted.
    sent: Mutex<u32>,
    accepted: AtomicU32,
}

impl Relation {
    fn change_entry(&self, is_ready: fn(&Entry) -> bool, change: fn(&mut Entry)) {
        let mut entry = self.entry.lock().unwrap();
        while !is_ready(&entry) {
            entry = self.released.wait(entry).unwrap();
        }
        change(&mut entry);
        self.released.notify_all();
    }
}

#[derive(Default)]
struct World {
    span: Span,
    array: Mutex<Box<LockArray>>,
    relations: [Relation; 2],
}

struct Leak;

impl Arena<'static> for Leak {
    fn collect<T: Copy>(&self, items: impl ExactSizeIterator<Item = T>) -> &'static mut [T] {
        items.collect::<Vec<_>>().leak()
    }
}

fn weak(relation: u32) -> Lock {
    Lock { relation, mode: 1 }
}

impl World {
    fn relation(&self, relation: u32) -> &Relation {
        &self.relations[relation as usize - 1]
    }

    fn acquire(&self, relations: &[u32], owner: usize) {
        let request = |&relation| Request { lock: weak(relation), counter: relation as u16 };
        let requests: Vec<_> = relations.iter().map(request).collect();
        bulk::acquire(self, &LockList::new(&requests, &Leak), owner, true);
    }

    fn read(&self, relation: u32) {
        let relation = self.relation(relation);
        // SAFETY: Loom checks that nobody writes it meanwhile.
        let version = relation.version.with(|version| unsafe { *version });
        assert_eq!(relation.accepted.load(Relaxed), version, "an invalidation was missed");
    }

    /// As the end of a transaction does.
    fn release_all(&self) {
        bulk::release(self, None);
        for relation in &self.relations {
            let mut entry = relation.entry.lock().unwrap();
            assert_eq!(entry.is_weak, entry.is_ordinary, "a transferred lock was left behind");
            (entry.is_weak, entry.is_ordinary) = (false, false);
            relation.released.notify_all();
        }
    }

    /// Takes a strong lock as `LockAcquire` does, changes the relation, and commits.
    fn alter(&self, id: u32) {
        let relation = self.relation(id);
        relation.strong_lockers.fetch_add(1, Relaxed);
        self.with_array(|_| ());
        assert!(bulk::transfer(self, DATABASE, id, |lock| self.regrant(lock)));
        relation.change_entry(|it| !it.is_weak && !it.is_strong, |it| it.is_strong = true);

        // SAFETY: Loom checks that nobody uses it meanwhile.
        let version = relation.version.with_mut(|version| unsafe {
            *version += 1;
            *version
        });
        *relation.sent.lock().unwrap() = version;

        relation.change_entry(|_| true, |it| it.is_strong = false);
        relation.strong_lockers.fetch_sub(1, Relaxed);
    }
}

impl ArrayOwner for World {
    fn span(&self) -> &Span {
        &self.span
    }

    fn with_array<R>(&self, change: impl FnOnce(&mut LockArray) -> R) -> R {
        change(&mut self.array.lock().unwrap())
    }
}

impl LockManager for World {
    fn database(&self) -> u32 {
        DATABASE
    }

    fn has_strong_lockers(&self, counter: u16) -> bool {
        self.relation(counter.into()).strong_lockers.load(Relaxed) != 0
    }

    fn holds_ordinary(&self, lock: Lock) -> bool {
        self.relation(lock.relation).entry.lock().unwrap().is_ordinary
    }

    fn has_cleared_ordinary(&self, lock: Lock) -> bool {
        self.holds_ordinary(lock)
    }

    fn lock(&self, lock: Lock, _: bool) -> bool {
        if bulk::holds(self, lock) {
            bulk::remove(self, lock, |_, _| ()).unwrap();
        }
        let grant = |it: &mut Entry| (it.is_weak, it.is_ordinary) = (true, true);
        self.relation(lock.relation).change_entry(|it| !it.is_strong, grant);
        self.accept_invalidations();
        true
    }

    fn accept_invalidations(&self) {
        for relation in &self.relations {
            relation.accepted.store(*relation.sent.lock().unwrap(), Relaxed);
        }
    }

    fn regrant(&self, lock: Lock) -> bool {
        let mut entry = self.relation(lock.relation).entry.lock().unwrap();
        assert!(!entry.is_strong, "a strong lock was granted beside a bulk lock");
        entry.is_weak = true;
        true
    }

    fn release_transferred(&self, lock: Lock) {
        self.relation(lock.relation).change_entry(|_| true, |it| it.is_weak = false);
    }
}

/// Runs `transaction` beside a strong locker for each of `altered`.
fn race(altered: &'static [u32], transaction: impl Fn(&World) + Copy + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(if altered.len() > 1 { 2 } else { 4 });
    model.check(move || {
        // An array is too large for the stack that loom gives its first thread.
        let main = thread::Builder::new().stack_size(1 << 16).spawn(move || {
            let world = Arc::new(World::default());
            let spawn = |&relation| {
                let world = Arc::clone(&world);
                thread::spawn(move || world.alter(relation))
            };
            let strong_lockers: Vec<_> = altered.iter().map(spawn).collect();
            transaction(&world);
            world.release_all();
            strong_lockers.into_iter().for_each(|it| it.join().unwrap());
        });
        main.unwrap().join().unwrap();
    });
}

fn read_both(world: &World) {
    world.acquire(&RELATIONS, OWNER);
    RELATIONS.into_iter().for_each(|relation| world.read(relation));
}

#[test]
fn a_strong_locker_excludes_a_bulk_locker() {
    race(&[1], read_both);
    race(&[2], read_both);
}

#[test]
fn two_strong_lockers_transfer_a_lock_once() {
    race(&[2, 2], read_both);
}

#[test]
fn a_second_transaction_is_excluded_too() {
    race(&[2], |world| {
        world.acquire(&[1], OWNER);
        world.release_all();
        read_both(world);
    });
}

#[test]
fn a_lock_stays_held_while_it_is_converted() {
    race(&[2], |world| {
        read_both(world);
        world.lock(weak(2), true);
        bulk::release(world, Some(OWNER));
        world.read(2);
    });
}

#[test]
fn a_lock_stays_held_until_its_last_owner_releases_it() {
    for second in [&[2][..], &RELATIONS] {
        race(&[2], move |world| {
            read_both(world);
            world.acquire(second, OTHER_OWNER);
            bulk::release(world, Some(OWNER));
            world.read(2);
        });
    }
}
