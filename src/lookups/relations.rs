//! A direct-mapped table in front of the relcache's hash table. It never looks inside an entry.

use core::ptr::null_mut;

use pg::Local;
use pg::sys::{Oid, Relation};

use super::feature::{FAST_LOOKUPS, RELATION_HITS, RELATION_MISSES};

/// Each is null, or an entry that was remembered and has not been forgotten since.
static SLOTS: [Local<Relation>; 2048] = [const { Local::new(null_mut()) }; 2048];

/// Partitions' OIDs come at regular intervals, which the golden ratio spreads evenly.
fn slot(oid: Oid) -> &'static Local<Relation> {
    &SLOTS[(oid.wrapping_mul(0x9E37_79B9) >> (u32::BITS - SLOTS.len().ilog2())) as usize]
}

/// The entry for `oid` or null. `oid_of` is called only with an entry of the table.
#[inline]
pub fn find(oid: Oid, oid_of: impl FnOnce(Relation) -> Oid) -> Relation {
    let relation = slot(oid).get();
    if relation.is_null() || oid_of(relation) != oid || !FAST_LOOKUPS.is_on() {
        return null_mut();
    }
    RELATION_HITS.add(1);
    relation
}

pub fn remember(oid: Oid, relation: Relation) {
    if FAST_LOOKUPS.is_on() {
        RELATION_MISSES.add(1);
        slot(oid).set(relation);
    }
}

pub fn forget(oid: Oid) {
    // Not writing leaves the page unallocated.
    if !slot(oid).get().is_null() {
        slot(oid).set(null_mut());
    }
}
