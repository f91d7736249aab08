//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;
use core::ptr::with_exposed_provenance_mut;

use pg::executor::Executor;
use pg::sys::{
    self, EState, LOCALLOCKOWNER, LOCKMASK, LOCKMODE, LockData, Oid, ProcNumber, ResourceOwner,
};
use pg_amapi_table::bulk::{self, ArrayOwner, Lock};

use super::counters::CONVERTED;
use super::server::{Backend, CachedPlan, Holder, status};

/// This process, if it has any bulk locks.
fn me() -> Option<Backend> {
    Backend::me().filter(|me| !me.span().is_empty())
}

/// For the patches: does the work of AcquireExecutorLocks and returns true, or does nothing.
///
/// # Safety
///
/// `plan` is a generic plan that is referenced until this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_bulk_locks_plan(plan: *mut sys::CachedPlan) -> bool {
    // SAFETY: The reference keeps the plan from being freed.
    super::lock_relations(unsafe { CachedPlan::from_raw(plan) })
}

/// For the patches: returns true if it has locked the index of every scan that the executor will start.
///
/// # Safety
///
/// InitPlan has just done initial pruning for `estate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_bulk_locks_indexes(estate: *mut EState) -> bool {
    // SAFETY: The executor's state has its plan and the results of pruning by now.
    super::lock_indexes(unsafe { Executor::from_raw(estate) })
}

/// For the patches: whether this backend holds the lock in bulk. The caller must not hold its fpInfoLock.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_bulk_locks_holds(relation: Oid, mode: LOCKMODE) -> bool {
    super::holds(relation, mode)
}

/// For the patches: pg_amapi_bulk_locks_remove returns no more than this.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_bulk_locks_owners() -> c_int {
    me().map_or(0, |me| me.with_array(|array| array.num_holds() as c_int))
}

/// For the patches: records a bulk lock as an ordinary one, and fills in who holds it and whether invalidations
/// have been accepted for it. Returns the number of owners, or -1 if shared memory is full.
///
/// # Safety
///
/// `owners` has room for MAX_BULK_LOCK_OWNERS. The caller adds them to the lock's LOCALLOCK without fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_bulk_locks_remove(
    relation: Oid,
    mode: LOCKMODE,
    owners: *mut LOCALLOCKOWNER,
    cleared: *mut bool,
) -> c_int {
    let me = Holder::new(me().expect("the caller holds the lock in bulk"));
    let mut count = 0;
    let outcome = bulk::remove(&me, Lock { relation, mode: mode as u8 }, |owner, times| {
        let owner =
            LOCALLOCKOWNER { owner: with_exposed_provenance_mut(owner), nLocks: times as i64 };
        // SAFETY: This is called at most once for each of the array's `MAX_BULK_LOCK_OWNERS` holds.
        unsafe { owners.add(count).write(owner) };
        count += 1;
    });
    let Some(is_cleared) = outcome else { return -1 };
    // SAFETY: It points to the caller's variable.
    unsafe { cleared.write(is_cleared) };
    CONVERTED.add(1);
    count as c_int
}

/// For the patches: turns every bulk lock of this backend into an ordinary one.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_bulk_locks_convert_all() {
    let Some(me) = me() else { return };
    pg::memory::with_current(|context| {
        let locks =
            me.with_array(|array| context.collect_up_to(array.locks().count(), array.locks()));
        for &lock in locks.iter() {
            // The array may have had it twice.
            if bulk::holds(&me, lock) {
                // SAFETY: We hold this lock in bulk, and no lightweight lock.
                unsafe { sys::ConvertBulkLock(lock.relation, lock.mode.into()) }
            }
        }
    });
}

/// For the patches: releases the bulk locks of `owner`, or all of this backend's if that is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_bulk_locks_release(owner: ResourceOwner) {
    if let Some(me) = me() {
        bulk::release(&Holder::new(me), (!owner.is_null()).then(|| owner.addr()));
    }
}

/// For the patches: gives the bulk locks of `owner` to `parent`.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_bulk_locks_reassign(owner: ResourceOwner, parent: ResourceOwner) {
    if let Some(me) = me() {
        bulk::reassign(&me, owner.addr(), parent.expose_provenance());
    }
}

/// For the patches: transfers every backend's bulk locks on a relation to the main lock table, or returns false if
/// that is full. The caller has counted itself as a strong locker, and has transferred the fast-path slots.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_bulk_locks_transfer(database: Oid, relation: Oid) -> bool {
    pg::injection_point(c"pg-amapi-bulk-locks-transfer");
    for backend in Backend::all() {
        if !backend.transfer(database, relation) {
            return false;
        }
    }
    true
}

/// For the patches: the modes in which a process holds a relation in bulk.
///
/// # Safety
///
/// The caller holds that process's fpInfoLock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_bulk_locks_modes(
    number: ProcNumber,
    database: Oid,
    relation: Oid,
) -> LOCKMASK {
    // SAFETY: The caller holds the lock that `modes` needs.
    Backend::new(number).map_or(0, |backend| unsafe { backend.modes(database, relation) })
}

/// For the patches: every backend's bulk locks, for pg_amapi_bulk_locks_merge.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_bulk_locks_list() -> *mut LockData {
    status::list()
}

/// For the patches: appends to `data` each of the listed bulk locks that it lacks.
///
/// # Safety
///
/// `data` is the result of GetLockStatusData, and `bulk` that of pg_amapi_bulk_locks_list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_bulk_locks_merge(data: &mut LockData, bulk: &mut LockData) {
    // SAFETY: They are the two lists that `merge` needs.
    unsafe { status::merge(data, bulk) }
}
