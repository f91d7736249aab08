//! Bulk locks in `pg_locks`, which must list each lock once although it may move while the list is made.

use core::slice;

use pg::sys::{self, LockData, LockInstanceData};
use pg_amapi_table::bulk::{ArrayOwner, Lock, LockArray};

use super::Backend;

/// Every backend's bulk locks, in the current memory context.
pub fn list() -> *mut LockData {
    // SAFETY: Zeros are a `LockData` without elements.
    let data = unsafe { &mut *sys::palloc0(size_of::<LockData>()).cast::<LockData>() };
    for backend in Backend::all().filter(|backend| !backend.span().is_empty()) {
        backend.with_array(|array| {
            let instances = array.locks().map(|lock| instance(backend, array, lock));
            // SAFETY: Only `append` has given `data` elements.
            unsafe { append(data, array.locks().count(), instances) }
        });
    }
    pg::injection_point(c"pg-amapi-bulk-locks-listed");
    data
}

/// As `GetLockStatusData` describes a fast-path lock.
fn instance(backend: Backend, array: &LockArray, lock: Lock) -> LockInstanceData {
    let proc = backend.proc();
    // SAFETY: A `PGPROC` is never freed. Its backend cannot end while it has this lock.
    let (pid, vxid) = unsafe { ((*proc).pid, (&raw const (*proc).vxid).read_volatile()) };
    LockInstanceData {
        locktag: sys::LOCKTAG {
            locktag_field1: array.database(),
            locktag_field2: lock.relation,
            locktag_field3: 0,
            locktag_field4: 0,
            locktag_type: sys::LOCKTAG_RELATION as u8,
            locktag_lockmethodid: sys::DEFAULT_LOCKMETHOD as u8,
        },
        holdMask: 1 << lock.mode,
        waitLockMode: sys::NoLock as sys::LOCKMODE,
        vxid: sys::VirtualTransactionId {
            procNumber: vxid.procNumber,
            localTransactionId: vxid.lxid,
        },
        waitStart: 0,
        pid,
        leaderPid: pid,
        fastpath: true,
    }
}

/// Appends to `data` each of the bulk locks that it lacks, once.
///
/// # Safety
///
/// `data` is from `GetLockStatusData`, and `bulk` from [`list`].
pub unsafe fn merge(data: &mut LockData, bulk: &mut LockData) {
    if bulk.nelements == 0 {
        return;
    }
    // SAFETY: Each has `nelements` elements, and its own allocated array.
    let [others, bulk] = [&*data, &*bulk]
        .map(|it| unsafe { slice::from_raw_parts_mut(it.locks, it.nelements as usize) });
    let key = |it: &LockInstanceData| (it.pid, it.locktag.locktag_field2);
    bulk.sort_unstable_by_key(key);

    // The first of a backend's instances for a relation gets all the modes.
    for same in bulk.chunk_by_mut(|a, b| key(a) == key(b)) {
        for next in 1..same.len() {
            same[0].holdMask |= core::mem::take(&mut same[next].holdMask);
        }
    }
    for other in others.iter().filter(|it| it.locktag.locktag_type == sys::LOCKTAG_RELATION as u8) {
        let first = bulk.partition_point(|it| key(it) < key(other));
        if let Some(same) = bulk.get_mut(first).filter(|it| key(it) == key(other)) {
            same.holdMask &= !other.holdMask;
        }
    }
    let missing = || bulk.iter().copied().filter(|it| it.holdMask != 0);
    // SAFETY: `GetLockStatusData` has allocated the array with `palloc`.
    unsafe { append(data, missing().count(), missing()) }
}

/// # Safety
///
/// `data.locks` is null or from `palloc`, and has `data.nelements` elements.
unsafe fn append(
    data: &mut LockData,
    count: usize,
    instances: impl Iterator<Item = LockInstanceData>,
) {
    let size = (data.nelements as usize + count) * size_of::<LockInstanceData>();
    // SAFETY: The array gets room for `count` more.
    unsafe {
        let old = data.locks;
        data.locks =
            if old.is_null() { sys::palloc(size) } else { sys::repalloc(old.cast(), size) }.cast();
        for instance in instances.take(count) {
            data.locks.add(data.nelements as usize).write(instance);
            data.nelements += 1;
        }
    }
}
