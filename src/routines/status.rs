//! What `pg_amapi_table` shows.

use pg::call::Call;
use pg::call::SqlValue::{Bigint, Bool};
use pg::sys::Datum;
use registry::settings::SHARE_ROUTINES;

use super::counters::{FILLS, INVALIDATIONS};
use super::{catalog, shared};

/// The row of one access method, for its OID and that of its handler.
pub fn view(call: Call) -> Datum {
    let (amoid, handler) = (call.oid(0), call.oid(1));
    let variants = shared::variants_of(handler);
    let is_cached = catalog::HANDLERS.get(amoid) == Some(handler);
    let would_be_shared = SHARE_ROUTINES.is_on() && variants < shared::VARIANTS_PER_HANDLER;
    call.row([
        Bool(Some(is_cached)),
        Bool(Some(would_be_shared)),
        Bigint(u64::from(variants) * shared::CHUNK_SIZE as u64),
        Bigint(FILLS.get()),
        Bigint(INVALIDATIONS.get()),
    ])
}
