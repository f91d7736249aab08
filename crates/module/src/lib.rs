//! `CREATE EXTENSION pg_amapi`: views of the library in a patched server, and
//! `pg_amapi.keep_memory` for a stock one.
//!
//! The rules in the library's `src/pg.rs` hold here too, and are each export's safety contract.

#![cfg_attr(panic = "abort", no_std)]
#![allow(clippy::missing_safety_doc)]

mod hooks;
mod library;
mod sql;
mod sys;

use library::{Library, Missing};

/// Tells the server what this module was compiled for.
#[unsafe(no_mangle)]
pub extern "C" fn Pg_magic_func() -> *const sys::Pg_magic_struct {
    // SAFETY: It returns the address of a constant.
    unsafe { sys::amapi_module_magic() }
}

/// When preloaded, provides `pg_amapi.keep_memory` unless the server does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn _PG_init() {
    let server_keeps_memory = match Library::find() {
        Ok(library) => library.memory().defined,
        Err(Missing::Absent) => false,
        // We cannot ask, and defining the setting twice would stop the server.
        Err(Missing::OtherAbi(_)) => true,
    };
    // SAFETY: One thread.
    if unsafe { sys::process_shared_preload_libraries_in_progress } && !server_keeps_memory {
        hooks::install();
    }
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: The format takes no arguments.
    unsafe {
        sys::errstart(sys::PANIC as _, core::ptr::null());
        sys::errmsg(c"the pg_amapi module panicked".as_ptr());
        sys::errfinish(c"lib.rs".as_ptr(), line!() as _, c"panic".as_ptr());
        libc::abort()
    }
}
