//! `CREATE EXTENSION pg_amapi`: views of the features, and those features that need no patch.
//!
//! The rules of the crate `pg` are part of every export's contract.

#![cfg_attr(panic = "abort", no_std)]

mod providers;
mod sql;

use pg::sys;
use registry::{Feature, Host};

/// The features that work through an unpatched server's hooks.
static FEATURES: &[&Feature] = &[&keep_memory::unpatched::FEATURE, &partition_scan::FEATURE];

/// Tells the server what this module was compiled for.
#[unsafe(no_mangle)]
pub extern "C" fn Pg_magic_func() -> *const sys::Pg_magic_struct {
    // SAFETY: It returns the address of a constant.
    unsafe { sys::amapi_shim_magic() }
}

/// Loads those of its features that the server's library lacks. A session can load only `partition_scan`.
///
/// # Safety
///
/// The server is loading the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn _PG_init() {
    // SAFETY: Only this thread writes the variable.
    let is_preloading = unsafe { sys::process_shared_preload_libraries_in_progress };
    let library = providers::library();
    let lacking = FEATURES.iter().copied().filter(|it| providers::of(it.name).is_none());
    let is_stock = matches!(library, Ok(None));
    if is_stock {
        registry::add_explain_option();
    }
    match library {
        _ if !is_preloading => {
            // A library has defined every setting by now, so that ours would never change.
            if is_stock {
                registry::load_in_session([&partition_scan::FEATURE].into_iter());
                registry::define_other_settings_in_session();
            }
            providers::note_late_preloading(lacking);
        }
        // We cannot ask which features that has.
        Err(other) => other.log(),
        Ok(_) => {
            registry::load(Host::Module, lacking);
            if is_stock {
                registry::define_other_settings();
            }
        }
    }
}
