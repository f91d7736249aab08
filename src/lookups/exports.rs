//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;

use pg::sys::{HASHCTL, Oid, Relation};

use super::feature::FAST_LOOKUPS;
use super::{locks, relations};

/// For the patches: the relcache's entry for this OID if it is at hand, else NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_lookups_relation(oid: Oid) -> Relation {
    relations::find(oid)
}

/// For the patches: the relcache has this entry for this OID. Returns the entry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_lookups_remember(oid: Oid, relation: Relation) -> Relation {
    // SAFETY: The patch calls the next function wherever an entry changes.
    unsafe { relations::remember(oid, relation) };
    relation
}

/// For the patches: the relcache's entry for this OID is about to be replaced or removed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_lookups_forget(oid: Oid) {
    relations::forget(oid);
}

/// For the patches: adjusts the description of a table that is keyed by LOCKTAG or LOCALLOCKTAG,
/// and returns the flags to create it with.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_lookups_lock_table(table: *mut HASHCTL, flags: c_int) -> c_int {
    // SAFETY: The caller has set the key size.
    unsafe { locks::choose(table, flags as u32) as c_int }
}

/// For the patches: sets `*first` and `*end` to the part of a fast-path group in which `relation` is
/// or would go, and returns how many slots outside that part are in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_lookups_slots(
    modes: u64,
    relations: *const Oid,
    relation: Oid,
    first: *mut u32,
    end: *mut u32,
) -> c_int {
    // SAFETY: A group has 16 slots, and the caller holds the lock on them.
    unsafe {
        let (part, others) = match FAST_LOOKUPS.is_on() {
            true => locks::slots(modes, &*relations.cast(), relation),
            false => (0..16, 0),
        };
        (*first, *end) = (part.start, part.end);
        others as c_int
    }
}
