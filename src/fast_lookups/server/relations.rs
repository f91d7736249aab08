//! A direct-mapped table in front of the relcache's hash table.

use core::ptr::null_mut;

use pg::Local;
use pg::sys::{Oid, Relation};

/// Each is null, or an entry that the relcache has.
static SLOTS: [Local<Relation>; 2048] = [const { Local::new(null_mut()) }; 2048];

/// Partitions' OIDs come at regular intervals, which the golden ratio spreads evenly.
fn slot(oid: Oid) -> &'static Local<Relation> {
    &SLOTS[(oid.wrapping_mul(0x9E37_79B9) >> (u32::BITS - SLOTS.len().ilog2())) as usize]
}

pub fn find(oid: Oid) -> Option<Relation> {
    let relation = slot(oid).get();
    // SAFETY: A slot is emptied before the relcache frees its entry.
    (!relation.is_null() && unsafe { (*relation).rd_id } == oid).then_some(relation)
}

/// # Safety
///
/// `relation` is the relcache's entry for `oid`, and [`forget`] is called before that changes.
pub unsafe fn remember(oid: Oid, relation: Relation) {
    // SAFETY: The relcache has this entry.
    debug_assert!(unsafe { (*relation).rd_id } == oid);
    slot(oid).set(relation);
}

pub fn forget(oid: Oid) {
    // Not writing leaves the page unallocated.
    if !slot(oid).get().is_null() {
        slot(oid).set(null_mut());
    }
}
