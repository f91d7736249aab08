//! What a backend remembers of each leaf partition, so that planning need not open it.
//!
//! An invalidation only raises a counter, which is picked by a hash of what has changed. An entry has the value that its counter had
//! before the catalogs were read, and is read again once that differs. Nothing is freed piece by piece, so an entry lasts as long as
//! any planning that has it. The whole cache is dropped between two plannings, once most of it is out of date.

mod index;
mod leaf;
mod leaves;
mod statistics;

use core::cell::Cell;
use core::ffi::c_int;
use core::ptr::null;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use index::IndexDefinition;
pub use leaf::Leaf;
pub use leaves::Leaves;
use pg::Local;
use pg::memory::Context;
use pg::sys::{self, Datum, Oid};

const NUM_COUNTERS: usize = 4096;

/// Counts the changes to each of many things, some of which share a counter.
pub struct Changes {
    /// [`watch`] allocates them, so that a backend that does not use the feature is not charged for them.
    each: Local<Option<&'static [AtomicU32; NUM_COUNTERS]>>,
    everything: AtomicU32,
    any: AtomicU32,
}

impl Changes {
    const fn new() -> Self {
        Self { each: Local::new(None), everything: AtomicU32::new(0), any: AtomicU32::new(0) }
    }

    fn allocate(&self) {
        self.each.set(Some(Context::top().alloc([const { AtomicU32::new(0) }; NUM_COUNTERS])));
    }

    fn counter(&self, key: u32) -> &AtomicU32 {
        &self.each.get().expect("changes are being counted")[key as usize % NUM_COUNTERS]
    }

    pub fn of(&self, key: u32) -> u32 {
        self.counter(key).load(Relaxed).wrapping_add(self.everything.load(Relaxed))
    }

    pub fn of_all(&self) -> u32 {
        self.any.load(Relaxed)
    }

    /// The key 0 stands for everything.
    fn note(&self, key: u32) {
        if key == 0 { &self.everything } else { self.counter(key) }.fetch_add(1, Relaxed);
        self.any.fetch_add(1, Relaxed);
    }
}

/// By a relation's OID.
pub static RELATIONS: Changes = Changes::new();
/// By the hash of a row's key in `pg_statistic`.
static STATISTICS: Changes = Changes::new();
static CACHE: Local<*const Cache<'static>> = Local::new(null());
static IS_WATCHING: Local<bool> = Local::new(false);

/// So many entries may be out of date in any case.
const MIN_GARBAGE: usize = 256;

type Slot<'c> = Cell<Option<&'c Leaf<'c>>>;

pub struct Cache<'c> {
    context: Context<'c>,
    /// A hash table with linear probing, which is at most half full.
    slots: Cell<&'c [Slot<'c>]>,
    len: Cell<usize>,
    /// How many leaves have been read, including those that have been replaced since.
    num_read: Cell<usize>,
    definitions: Cell<Option<&'c IndexDefinition<'c>>>,
}

/// Drops the cache if most of it is out of date, and any [`Leaves`] that are not worth keeping.
///
/// # Safety
///
/// Nobody has a reference from [`Cache::get`].
pub unsafe fn drop_if_wasteful() {
    // SAFETY: The pointer is null or to the cache, which lies in its own context and which nobody else is using.
    unsafe {
        let Some(cache) = CACHE.get().as_ref() else { return };
        if cache.num_read.get() > 2 * cache.len.get() + MIN_GARBAGE {
            CACHE.set(null());
            leaves::RECENT.clear();
            sys::MemoryContextDelete(cache.context.as_ptr());
        }
        leaves::RECENT.trim();
    }
}

impl<'c> Cache<'c> {
    /// # Safety
    ///
    /// [`drop_if_wasteful`] is not called during `'c`, and nothing is put into the cache that is not in its context.
    pub unsafe fn get() -> &'c Self {
        if CACHE.get().is_null() {
            watch();
            let context = Context::top().child(c"pg_amapi partitions", 8 << 10, 256 << 10);
            CACHE.set(context.alloc(Cache {
                context,
                slots: Cell::new(empty_slots(context, 64)),
                len: Cell::new(0),
                num_read: Cell::new(0),
                definitions: Cell::new(None),
            }));
        }
        // SAFETY: The cache lasts until it is dropped.
        unsafe { &*CACHE.get().cast() }
    }

    /// What is known of a partition below `table`, unless it has been dropped.
    ///
    /// # Safety
    ///
    /// `table` is open, and the transaction has locked `oid`, which was a leaf partition below it.
    #[inline]
    pub unsafe fn leaf(&'c self, oid: Oid, table: sys::Relation) -> Option<&'c Leaf<'c>> {
        // SAFETY: The table is open.
        let table_oid = unsafe { (*table).rd_id };
        if let Some(leaf) = self.known_leaf(oid, table_oid) {
            return Some(leaf);
        }
        // SAFETY: The table is open, and the partition is locked.
        Some(self.insert(unsafe { Leaf::read(oid, table, self) }?))
    }

    /// The same if the catalogs need not be read for it, and so without a lock.
    #[inline]
    fn known_leaf(&self, oid: Oid, table: Oid) -> Option<&'c Leaf<'c>> {
        find(self.slots.get(), oid, table).get().filter(|leaf| leaf.is_current())
    }

    fn insert(&self, leaf: &'c Leaf<'c>) -> &'c Leaf<'c> {
        self.num_read.set(self.num_read.get() + 1);
        if 2 * (self.len.get() + 1) > self.slots.get().len() {
            self.rehash();
        }
        if find(self.slots.get(), leaf.oid, leaf.table).replace(Some(leaf)).is_none() {
            self.len.set(self.len.get() + 1);
        }
        leaf
    }

    /// Leaves out what is out of date, so that dropped partitions do not add up.
    fn rehash(&self) {
        let old = self.slots.get();
        let current = || old.iter().filter_map(Cell::get).filter(|leaf| leaf.is_current());
        let len = current().count();
        let slots = empty_slots(self.context, (3 * len + 64).next_power_of_two());
        current().for_each(|leaf| find(slots, leaf.oid, leaf.table).set(Some(leaf)));
        self.slots.set(slots);
        self.len.set(len);
    }
}

fn empty_slots<'c>(context: Context<'c>, count: usize) -> &'c [Slot<'c>] {
    context.collect((0..count).map(|_| Cell::new(None)))
}

/// The slot that has this leaf, or else the one for it.
#[inline]
fn find<'c>(slots: &'c [Slot<'c>], oid: Oid, table: Oid) -> &'c Slot<'c> {
    let mut index = (mix(oid.into()) >> 32) as usize;
    loop {
        let slot = &slots[index & (slots.len() - 1)];
        if slot.get().is_none_or(|leaf| leaf.oid == oid && leaf.table == table) {
            return slot;
        }
        index += 1;
    }
}

/// A multiplicative hash, whose high bits are the good ones.
fn mix(value: u64) -> u64 {
    value.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Has changes counted from now on.
pub fn watch() {
    extern "C" fn relation_changed(_: Datum, relation: Oid) {
        RELATIONS.note(relation);
    }
    extern "C" fn statistics_changed(_: Datum, _: c_int, hash: u32) {
        STATISTICS.note(hash);
    }
    if !IS_WATCHING.get() {
        RELATIONS.allocate();
        STATISTICS.allocate();
        IS_WATCHING.set(true);
        // SAFETY: The callback is a safe function, so it can run at any time.
        unsafe { sys::CacheRegisterRelcacheCallback(Some(relation_changed), 0) };
        pg::syscache::watch(sys::STATRELATTINH, statistics_changed);
    }
}
