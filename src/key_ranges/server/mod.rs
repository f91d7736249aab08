//! The table in shared memory, and handles for an index, its leaves and a search of it.

pub mod accepted;
pub mod index;
pub mod keys;
mod leaf;
mod search;
pub mod skipped;
pub mod view;

pub use index::RangedIndex;
pub use keys::ScanKey;
pub use leaf::{End, Leaf};
use pg::shared::{Shareable, Shared};
use pg::sys::RelFileLocator;
use pg_amapi_table::ranges::{File, Ranges, Slot};
pub use search::{Search, Skippable, is_child};

/// That is 1.8 MB, and room for 30,000 indexes.
const SLOTS: usize = 45_000;

struct Room([Slot; SLOTS]);

// SAFETY: A slot consists of atomics, and all zeros is a free one.
unsafe impl Shareable for Room {}

static ROOM: Shared<Room> = Shared::new(|| 1);

pub fn reserve() {
    ROOM.reserve(c"pg_amapi key ranges");
}

/// There are none while the system catalogs are bootstrapped.
pub fn ranges() -> Option<Ranges<'static, SLOTS>> {
    ROOM.get().first().map(|room| Ranges(&room.0))
}

pub fn file(locator: &RelFileLocator) -> File {
    File { space: locator.spcOid, database: locator.dbOid, number: locator.relNumber }
}
