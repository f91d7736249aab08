//! One leaked copy of each distinct value.

use core::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::{Latest, Table};

/// Leaked values, found by content. Each is charged to the owner that brought it first, so an
/// owner that never repeats itself cannot leak without bound, nor keep others from sharing.
///
/// Threads that race on a new value may each leak a copy, and may overshoot the cap.
pub struct Interner<T: 'static> {
    /// A value is under the first free key at or after its hash.
    by_hash: Table<&'static T>,
    /// The last value returned. Callers mostly repeat themselves, and comparing beats hashing.
    last: Latest<T>,
    charged: Table<u32>,
    cap: u32,
}

impl<T: Eq + Hash + Sync> Interner<T> {
    /// An empty interner that leaks at most `cap` values for any one owner.
    #[cfg(not(loom))]
    pub const fn new(cap: u32) -> Self {
        Self { by_hash: Table::new(), last: Latest::new(), charged: Table::new(), cap }
    }

    /// The leaked copy of `value`, which `leak` makes if there is none yet. `None` if `owner` is at
    /// its cap or memory is short.
    pub fn intern(
        &self,
        owner: u32,
        value: &T,
        leak: impl FnOnce(&T) -> Option<&'static T>,
    ) -> Option<&'static T> {
        self.last.get().filter(|&last| last == value).or_else(|| {
            let found = self.find_or_leak(owner, value, leak);
            self.last.set(found);
            found
        })
    }

    fn find_or_leak(
        &self,
        owner: u32,
        value: &T,
        leak: impl FnOnce(&T) -> Option<&'static T>,
    ) -> Option<&'static T> {
        let mut key = FxBuildHasher.hash_one(value) as u32;
        while let Some(known) = self.by_hash.get(key) {
            if known == value {
                return Some(known);
            }
            key = key.wrapping_add(1);
        }

        let charged = self.leaked_for(owner);
        let charge = |count| self.charged.insert(self.charged.epoch(), owner, count);
        if charged >= self.cap || !charge(charged + 1) {
            return None;
        }
        let Some(leaked) = leak(value) else {
            charge(charged);
            return None;
        };
        self.by_hash.insert(self.by_hash.epoch(), key, leaked);
        Some(leaked)
    }

    /// How many values were leaked for `owner`.
    pub fn leaked_for(&self, owner: u32) -> u32 {
        self.charged.get(owner).unwrap_or(0)
    }
}
