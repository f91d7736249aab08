//! The boundary to the server.
//!
//! # Rules
//!
//! **One thread.** Like the rest of the backend, the exports are called only from a server
//! process's main thread, outside signal handlers, once its memory contexts exist. That is the
//! safety contract of every export, and what makes the safe wrappers in this crate sound.
//!
//! **Errors jump.** `ereport(ERROR)` is a `longjmp`, and almost any call into the server can raise
//! one. So no frame in this crate holds a value with a destructor across such a call, and no state
//! is left half-updated across one. `sigsetjmp` is called from C only.

use core::ffi::c_int;

use crate::sys::{self, MemoryContext, Oid};

/// Raises an error as from the C function `$function`, in the manner of `elog`, or of `ereport` if
/// there is an SQLSTATE. Expands to unsafe calls: the arguments must match the format.
macro_rules! raise {
    ($function:expr, sqlstate = $code:expr, $($message:expr),+) => {
        $crate::pg::raise!(@at ERROR, $function, { $crate::sys::errcode($code); $crate::sys::errmsg($($message),+) })
    };
    (@at $level:ident, $function:expr, $describe:block) => {{
        $crate::sys::errstart($crate::sys::$level as _, core::ptr::null());
        $describe;
        $crate::sys::errfinish(concat!(file!(), "\0").as_ptr().cast(), line!() as _, $function.as_ptr());
        libc::abort()
    }};
    ($function:expr, $($message:expr),+) => {
        $crate::pg::raise!(@at ERROR, $function, { $crate::sys::errmsg_internal($($message),+) })
    };
}
pub(crate) use raise;

pub fn current_context() -> MemoryContext {
    // SAFETY: One thread.
    unsafe { sys::CurrentMemoryContext }
}

pub fn top_context() -> MemoryContext {
    // SAFETY: One thread.
    unsafe { sys::TopMemoryContext }
}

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
    // SAFETY: The caller vouches for the key and the type. The row stays pinned until released.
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
