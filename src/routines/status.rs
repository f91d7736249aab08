//! What `pg_amapi_table` shows.

use pg::abi::{PgAmapiAmStatus, PgAmapiTableStatus};
use pg::sys::Oid;

use super::counters::{BYTES_LEAKED, FILLS, INVALIDATIONS};
use super::{catalog, shared};
use settings::SHARE_ROUTINES;

pub fn table() -> PgAmapiTableStatus {
    PgAmapiTableStatus {
        fills: FILLS.get(),
        invalidations: INVALIDATIONS.get(),
        bytes_leaked: BYTES_LEAKED.get(),
    }
}

pub fn am(amoid: Oid, handler: Oid) -> PgAmapiAmStatus {
    let variants = shared::variants_of(handler);
    PgAmapiAmStatus {
        cached: catalog::HANDLERS.get(amoid) == Some(handler),
        shared: SHARE_ROUTINES.is_on() && variants < shared::VARIANTS_PER_HANDLER,
        bytes_leaked: u64::from(variants) * shared::CHUNK_SIZE as u64,
    }
}
