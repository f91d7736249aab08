//! What the library reports about itself. The loadable module shows it in SQL.

use core::sync::atomic::Ordering::Relaxed;

use crate::sys::Oid;
use crate::{catalog, settings, shared};

/// The version of the status functions and their structs.
pub const PG_AMAPI_ABI_VERSION: u32 = 1;

/// This process's table as a whole.
#[repr(C)]
pub struct TableStatus {
    /// How often an entry was read from the catalog.
    pub fills: u64,
    /// How often the table was emptied.
    pub invalidations: u64,
    /// The size of all shared structs.
    pub bytes_leaked: u64,
}

/// One access method in this process.
#[repr(C)]
pub struct AmStatus {
    /// Whether the table has an entry for it now.
    pub cached: bool,
    /// Whether any answer from its handler would be shared.
    pub shared: bool,
    /// The size of the shared structs that its handler was the first to return.
    pub bytes_leaked: u64,
}

pub fn table() -> TableStatus {
    TableStatus {
        fills: catalog::FILLS.load(Relaxed),
        invalidations: catalog::INVALIDATIONS.load(Relaxed),
        bytes_leaked: shared::bytes_leaked() as u64,
    }
}

pub fn am(amoid: Oid, handler: Oid) -> AmStatus {
    let variants = shared::variants_of(handler);
    AmStatus {
        cached: catalog::HANDLERS.get(amoid) == Some(handler),
        shared: settings::share_routines() && variants < shared::VARIANTS_PER_HANDLER,
        bytes_leaked: u64::from(variants) * shared::CHUNK_SIZE as u64,
    }
}
