//! `CREATE EXTENSION pg_amapi`: views of the library in a patched server, and
//! `pg_amapi.keep_memory` for a stock one.
//!
//! The rules of the crate `pg` are part of every export's contract.

#![cfg_attr(panic = "abort", no_std)]

mod call;
mod cluster;
mod counters;
mod features;
mod library;
mod sql;
mod timer;
mod unpatched;

use library::{Library, Missing};
use pg::sys;

/// Tells the server what this module was compiled for.
#[unsafe(no_mangle)]
pub extern "C" fn Pg_magic_func() -> *const sys::Pg_magic_struct {
    // SAFETY: It returns the address of a constant.
    unsafe { sys::amapi_shim_magic() }
}

/// When preloaded, does what the server's library does not, or all of it if there is none.
///
/// # Safety
///
/// The server is loading the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn _PG_init() {
    // SAFETY: One thread.
    if !unsafe { sys::process_shared_preload_libraries_in_progress } {
        return features::note_late_preloading();
    }
    let library = match Library::find() {
        Ok(library) => Some(library),
        Err(Missing::Absent) => None,
        // We cannot ask what it provides.
        Err(Missing::OtherRelease(servers)) => {
            let (error, format) = library::mismatch();
            return error.log(format, (servers, pg::VERSION));
        }
    };
    if !library.is_some_and(|library| (library.memory)().defined) {
        unpatched::install();
    }
    if library.is_none() {
        settings::define_the_rest();
    }
}
