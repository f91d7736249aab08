//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;
use core::ptr::null_mut;

use pg::Local;
use pg::sys::{self, HASHCTL, HTAB, LOCALLOCK, Oid, Relation};
use registry::settings::FAST_LOOKUPS;

use super::counters::{LOCK_TABLES, RELATION_HITS, RELATION_MISSES};
use super::server::{lock_tables, relations};
use super::{local_table, locks};

/// For the patches: the relcache's entry for this OID if it is at hand, else NULL.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_fast_lookups_relation(oid: Oid) -> Relation {
    let Some(relation) = relations::find(oid).filter(|_| FAST_LOOKUPS.is_on()) else {
        return null_mut();
    };
    RELATION_HITS.add(1);
    relation
}

/// For the patches: the relcache has this entry for this OID.
///
/// # Safety
///
/// pg_amapi_fast_lookups_forget is called before that changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_lookups_remember(oid: Oid, relation: Relation) {
    if FAST_LOOKUPS.is_on() {
        RELATION_MISSES.add(1);
        // SAFETY: The relcache has this entry, and tells us before that changes.
        unsafe { relations::remember(oid, relation) }
    }
}

/// For the patches: the relcache's entry for this OID is about to be replaced or removed.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_fast_lookups_forget(oid: Oid) {
    relations::forget(oid);
}

/// For the patches: adjusts the description of a table that is keyed by LOCKTAG or LOCALLOCKTAG,
/// and returns the flags to create it with.
///
/// # Safety
///
/// `table` has its key size set. The rest may be uninitialized.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_lookups_lock_table(
    table: *mut HASHCTL,
    flags: c_int,
) -> c_int {
    // A process has one table of each kind, though it may replace its own.
    static KINDS: Local<usize> = Local::new(0);
    if !FAST_LOOKUPS.is_on() {
        return flags;
    }
    // SAFETY: The caller has set the key size, which is all that this reads.
    let Some(flags) = (unsafe { lock_tables::specialize(table, flags as u32) }) else {
        return flags;
    };
    KINDS.set(KINDS.get() | 1 << u8::from(flags & sys::HASH_PARTITION != 0));
    LOCK_TABLES.set(KINDS.get().count_ones().into());
    flags as c_int
}

/// For the patches: sets `*first` and `*end` to the part of a fast-path group in which `relation` is
/// or would go, and returns how many slots outside that part are in use.
///
/// # Safety
///
/// `relations` is a group's 16 slots, and the caller holds the lock on them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_lookups_slots(
    modes: u64,
    relations: *const Oid,
    relation: Oid,
    first: *mut u32,
    end: *mut u32,
) -> c_int {
    // SAFETY: The group has 16 slots, which nobody changes under the caller's lock. The other two pointers are to the
    // caller's variables.
    unsafe {
        let (part, others) = match FAST_LOOKUPS.is_on() {
            true => locks::slots(modes, &*relations.cast(), relation),
            false => (0..16, 0),
        };
        (*first, *end) = (part.start, part.end);
        others as c_int
    }
}

/// For the patches: a fast-path lock has been released as its transaction ends. Returns whether its
/// entry, which is then unused, stays in the local table until the next transaction ends.
///
/// # Safety
///
/// The pointer is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_lookups_spare(lock: *mut LOCALLOCK) -> bool {
    // SAFETY: The entry is the backend's own, and the caller does not use it during this call.
    let lock = unsafe { &mut *lock };
    // After an abort, resource owners must still be told.
    let stays = FAST_LOOKUPS.is_on() && lock.numLockOwners == 0 && !local_table::is_too_large();
    if stays {
        local_table::count_spare();
        (lock.nLocks, lock.lockCleared) = (0, false);
    }
    stays
}

/// For the patches: LockReleaseAll is about to read the local lock table. Returns true if it would find
/// nothing to do there or in the shared table.
///
/// # Safety
///
/// The pointer is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_lookups_release(
    table: *mut HTAB,
    method: c_int,
    all: bool,
) -> bool {
    // SAFETY: The pointer is to the local lock table.
    let entries = unsafe { sys::hash_get_num_entries(table) } as usize;
    if method as u32 == sys::DEFAULT_LOCKMETHOD {
        local_table::ending(entries);
        return false;
    }
    FAST_LOOKUPS.is_on() && !all && local_table::has_only_spares(entries)
}

/// For the patches: a transaction begins. Returns true if the local lock table is empty, and is to be
/// replaced with a new one.
///
/// # Safety
///
/// The pointer is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_lookups_shrink(table: *mut HTAB) -> bool {
    local_table::beginning();
    // SAFETY: The pointer is to the local lock table.
    let is_empty = || unsafe { sys::hash_get_num_entries(table) } == 0;
    let is_replaced = FAST_LOOKUPS.is_on() && local_table::is_too_large() && is_empty();
    if is_replaced {
        local_table::replaced();
    }
    is_replaced
}
