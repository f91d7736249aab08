//! The planner remembers relation sizes, exactly.
//!
//! Whoever changes a file's size then raises a shared counter, which the file's number picks. A
//! reader takes that counter before it asks the kernel. So a size is right for as long as the
//! counter has the value that is remembered with it.

mod exports;
mod feature;

use core::sync::atomic::{AtomicU64, Ordering};

pub use feature::FEATURE;
use feature::{HITS, MISSES, REMEMBER_SIZES};
use pg::shared::Shared;
use pg::sys::{self, BlockNumber, RelFileLocator, Relation, SMgrRelation};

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

    fn of(file: SMgrRelation) -> *mut Self {
        file.wrapping_add(1).cast()
    }
}

pub fn start() {
    if cfg!(hook = "pg_amapi_sizes_blocks") {
        FEATURE.connect();
        CHANGES.reserve();
    }
}

/// There are none while the system catalogs are bootstrapped.
fn counter(file: &RelFileLocator) -> Option<&'static AtomicU64> {
    // Databases that were copied from one another have the same file numbers.
    CHANGES.get().get(file.relNumber.wrapping_add(file.dbOid.wrapping_mul(997)) as usize % COUNTERS)
}

fn changed(file: &RelFileLocator) {
    counter(file).map(|changes| changes.fetch_add(1, Ordering::Release));
}

/// # Safety
///
/// `relation` is open, and is a table or an index that has storage.
unsafe fn blocks(relation: Relation) -> BlockNumber {
    // SAFETY: The caller's promise. The patch has made room after the struct, and filled it in.
    unsafe {
        let measure = || sys::RelationGetNumberOfBlocksInFork(relation, sys::MAIN_FORKNUM);
        // Another table access method may have its own idea of a size.
        let ordinary =
            [core::ptr::null(), sys::GetHeapamTableAmRoutine()].contains(&(*relation).rd_tableam);
        let Some(changes) =
            counter(&(*relation).rd_locator).filter(|_| ordinary && REMEMBER_SIZES.is_on())
        else {
            return measure();
        };
        let changes = changes.load(Ordering::Acquire);
        let remembered = Remembered::of(sys::amapi_shim_storage(relation));
        if (*remembered).changes == changes {
            HITS.add(1);
        } else {
            MISSES.add(1);
            *remembered = Remembered { changes, blocks: measure() };
        }
        (*remembered).blocks
    }
}
