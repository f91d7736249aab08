//! A map from `u32` keys that forgets everything in one step.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::Word;
use crate::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

/// Small under loom, so that its models reach the growth path.
const FIRST_SLOTS: usize = if cfg!(loom) { 2 } else { 32 };

/// The time between two invalidations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch(u64);

/// An open-addressed hash table. A slot written in an earlier epoch counts as empty, so
/// invalidation is one increment, and memory follows the most entries of any one epoch.
///
/// # Invariants
///
/// 1. `array` is null or points to a leaked `SlotArray`, complete before it was published. An
///    outgrown array is never freed, since a reader may be in it; together the outgrown ones are
///    smaller than the current one.
/// 2. A slot's `epoch` is stored last, and a slot with a non-zero epoch holds a word made from a `V`.
/// 3. Only the holder of `writing` stores to slots, `array` or `used`, and it changes a slot's key
///    only after it has seen that slot's epoch end.
/// 4. At most half of an array's slots are of any one epoch, so every probe ends.
pub struct Table<V> {
    epoch: AtomicU64,
    array: AtomicPtr<SlotArray>,
    writing: AtomicBool,
    /// How many slots are of epoch `used_in`.
    used: AtomicUsize,
    used_in: AtomicU64,
    values: PhantomData<V>,
}

#[derive(Default)]
struct TableSlot {
    epoch: AtomicU64,
    key: AtomicU32,
    word: AtomicPtr<()>,
}

/// A power-of-two number of slots.
struct SlotArray(Vec<TableSlot>);

impl<V: Word> Table<V> {
    /// An empty table, which allocates nothing yet.
    #[cfg(not(loom))]
    pub const fn new() -> Self {
        empty_table!()
    }

    /// An empty table. Loom's atomics cannot be made in a `const fn`.
    #[cfg(loom)]
    pub fn new() -> Self {
        empty_table!()
    }

    /// The value for `key`, if one was inserted in the current epoch.
    #[inline]
    pub fn get(&self, key: u32) -> Option<V> {
        let epoch = self.epoch();
        let word = self.array()?.find(key, epoch).ok()?.word.load(Acquire);
        // If the slot was reused while we read it, the epoch is over (invariant 3), and acquiring
        // the new key or word has made that visible.
        if self.epoch() != epoch {
            return None;
        }
        // SAFETY: `find` acquired a non-zero epoch from the slot, so invariant 2 applies.
        Some(unsafe { V::from_word(word) })
    }

    /// The current epoch. Take it before computing a value, and pass it to [`Table::insert`].
    #[inline]
    pub fn epoch(&self) -> Epoch {
        Epoch(self.epoch.load(Acquire))
    }

    /// Forgets every entry, and every value that is still being computed.
    pub fn invalidate(&self) {
        self.epoch.fetch_add(1, AcqRel);
    }

    /// Sets the value for `key`, and says whether it did. It does not if `epoch` is over, another
    /// writer is at work, or the table cannot grow.
    pub fn insert(&self, epoch: Epoch, key: u32, value: V) -> bool {
        if self.writing.compare_exchange(false, true, Acquire, Relaxed).is_err() {
            return false;
        }
        let stored = self.epoch() == epoch && self.store(epoch, key, value.into_word()).is_some();
        self.writing.store(false, Release);
        stored
    }

    #[inline]
    fn array(&self) -> Option<&SlotArray> {
        // SAFETY: The pointer is null, or to an array that is not freed before the table is.
        unsafe { self.array.load(Acquire).as_ref() }
    }

    /// The caller holds `writing`.
    fn store(&self, epoch: Epoch, key: u32, word: *mut ()) -> Option<()> {
        let current = self.array();
        if let Some(Ok(slot)) = current.map(|array| array.find(key, epoch)) {
            slot.word.store(word, Release);
            return Some(());
        }
        let used = if self.used_in.load(Relaxed) == epoch.0 { self.used.load(Relaxed) } else { 0 };
        let array = match current {
            Some(array) if used < array.0.len() / 2 => array,
            _ => {
                let larger = SlotArray::after(current, epoch)?;
                self.array.store(ptr::from_ref(larger).cast_mut(), Release);
                larger
            }
        };
        array.add(epoch, key, word);
        self.used.store(used + 1, Relaxed);
        self.used_in.store(epoch.0, Relaxed);
        Some(())
    }
}

macro_rules! empty_table {
    () => {
        Table {
            // Fresh slots are of epoch 0, and so empty.
            epoch: AtomicU64::new(1),
            array: AtomicPtr::new(ptr::null_mut()),
            writing: AtomicBool::new(false),
            used: AtomicUsize::new(0),
            used_in: AtomicU64::new(0),
            values: PhantomData,
        }
    };
}
use empty_table;

impl<V: Word> Default for Table<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl SlotArray {
    /// Leaks an array of twice the size of `old`, with its entries of `epoch`.
    fn after(old: Option<&Self>, epoch: Epoch) -> Option<&'static Self> {
        let len = old.map_or(FIRST_SLOTS, |old| old.0.len() * 2);
        // A one-element Vec stands in for `Box::try_new`, which is not stable.
        let (mut slots, mut boxed) = (Vec::new(), Vec::new());
        slots.try_reserve_exact(len).ok()?;
        boxed.try_reserve_exact(1).ok()?;
        slots.resize_with(len, TableSlot::default);
        let new = Self(slots);
        let old_slots = old.into_iter().flat_map(|old| &old.0);
        for slot in old_slots.filter(|slot| slot.epoch.load(Relaxed) == epoch.0) {
            new.add(epoch, slot.key.load(Relaxed), slot.word.load(Relaxed));
        }
        boxed.push(new);
        boxed.leak().first()
    }

    /// The slot that holds `key` in `epoch`, or else the empty one where it belongs.
    #[inline]
    fn find(&self, key: u32, epoch: Epoch) -> Result<&TableSlot, &TableSlot> {
        // Fibonacci hashing spreads both runs and strides of keys.
        let mut index = (u64::from(key).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize;
        loop {
            let slot = &self.0[index & (self.0.len() - 1)];
            if slot.epoch.load(Acquire) != epoch.0 {
                return Err(slot);
            }
            if slot.key.load(Acquire) == key {
                return Ok(slot);
            }
            index = index.wrapping_add(1);
        }
    }

    fn add(&self, epoch: Epoch, key: u32, word: *mut ()) {
        let (Ok(slot) | Err(slot)) = self.find(key, epoch);
        slot.key.store(key, Release);
        slot.word.store(word, Release);
        slot.epoch.store(epoch.0, Release);
    }
}
