//! The catalog caches.

use core::ffi::c_int;

use crate::sys::{self, Oid};

/// What `read` makes of the row with this OID, if there is one.
///
/// # Safety
///
/// `cache` is keyed by one OID, and `Form` is the fixed part of its catalog's rows.
pub unsafe fn read_row<Form, T>(
    cache: sys::SysCacheIdentifier,
    oid: Oid,
    read: fn(&Form) -> T,
) -> Option<T> {
    // SAFETY: The cache is keyed by one OID, and its rows begin with a `Form`. The row stays pinned until released.
    unsafe {
        let tuple = sys::SearchSysCache1(cache as c_int, oid as sys::Datum);
        if tuple.is_null() {
            return None;
        }
        let result = read(&*sys::amapi_shim_getstruct(tuple).cast());
        sys::ReleaseSysCache(tuple);
        Some(result)
    }
}

/// Has `changed` called whenever a row of `cache` may have changed.
pub fn watch(cache: sys::SysCacheIdentifier, changed: extern "C" fn(sys::Datum, c_int, u32)) {
    // SAFETY: The callback is a safe function, so it can run at any time.
    unsafe { sys::CacheRegisterSyscacheCallback(cache as c_int, Some(changed), 0) }
}
