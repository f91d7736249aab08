//! The planner remembers relation sizes, exactly.
//!
//! Whoever changes a file's size then raises a shared counter, which the file's number picks. A
//! reader takes that counter before it asks the kernel. So a size is right for as long as the
//! counter has the value that is remembered with it.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod exports;
mod feature;

use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering};

pub use feature::FEATURE;
use feature::{HITS, MISSES, REMEMBER_SIZES};
use pg::relation::Relation;
use pg::shared::Shared;
use pg::sys::{BlockNumber, RelFileLocator};

/// A prime, since the numbers of partitions' files come at regular intervals.
const COUNTERS: usize = 4093;

static CHANGES: Shared<AtomicU64> = Shared::new(c"pg_amapi relation changes", || COUNTERS);

/// This follows the server's own struct in each entry of the storage manager's hash table.
#[derive(Clone, Copy)]
struct Remembered {
    changes: u64,
    blocks: BlockNumber,
}

impl Remembered {
    const NOTHING: Self = Self { changes: u64::MAX, blocks: 0 };
}

pub fn start() {
    FEATURE.connect();
    CHANGES.reserve();
}

/// There are none while the system catalogs are bootstrapped.
fn counter(file: &RelFileLocator) -> Option<&'static AtomicU64> {
    // Databases that were copied from one another have the same file numbers.
    CHANGES.get().get(file.relNumber.wrapping_add(file.dbOid.wrapping_mul(997)) as usize % COUNTERS)
}

fn changed(file: &RelFileLocator) {
    counter(file).map(|changes| changes.fetch_add(1, Ordering::Release));
}

fn blocks<'a>(relation: Relation<'a>, place: impl FnOnce() -> &'a Cell<Remembered>) -> BlockNumber {
    // Another table access method may have its own idea of a size.
    let applies = REMEMBER_SIZES.is_on() && (relation.is_index() || relation.is_heap());
    let Some(changes) = counter(&relation.locator()).filter(|_| applies) else {
        return relation.measure();
    };
    let (changes, remembered) = (changes.load(Ordering::Acquire), place());
    if remembered.get().changes == changes {
        HITS.add(1);
    } else {
        MISSES.add(1);
        remembered.set(Remembered { changes, blocks: relation.measure() });
    }
    remembered.get().blocks
}
