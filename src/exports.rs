//! The part of the C ABI that is no one feature's. cbindgen copies these comments into the header.

use core::ffi::{CStr, c_char, c_int};
use core::ptr;

use pg::abi::{PG_AMAPI_ABI_VERSION, PgAmapiCounter, PgAmapiFeature, PgAmapiMemoryStatus};
use pg::{Counter, Local, monitor, sys};

use crate::FEATURES;

static NEXT_SHMEM_REQUEST: Local<sys::shmem_request_hook_type> = Local::new(None);

fn counter(index: usize) -> Option<&'static Counter> {
    FEATURES.iter().flat_map(|feature| feature.counters).nth(index).copied()
}

/// For the patches: sets the library up, before the preloaded libraries.
///
/// # Safety
///
/// It is called once, while libraries are preloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_init() {
    for feature in FEATURES {
        settings::define(feature.name);
        (feature.start)();
    }
    crate::explain::register();
    monitor::start(false, counter);
    // SAFETY: One thread.
    unsafe {
        NEXT_SHMEM_REQUEST.set(sys::shmem_request_hook);
        sys::shmem_request_hook = Some(after_preloading);
    }
}

/// The module may provide a feature whose patch is missing, so the prefix is reserved only now.
extern "C" fn after_preloading() {
    if let Some(next) = NEXT_SHMEM_REQUEST.get() {
        // SAFETY: It was the hook before us.
        unsafe { next() }
    }
    settings::define_the_rest();
}

/// The server's PG_AMAPI_ABI_VERSION. Check it before calling a function that returns a struct.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_abi_version() -> u32 {
    PG_AMAPI_ABI_VERSION
}

/// The library's release, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_version() -> *const c_char {
    pg::VERSION.as_ptr()
}

/// The feature at `index`, from 0.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_feature(index: usize) -> PgAmapiFeature {
    let name = settings::FEATURES.get(index).map(|feature| feature.name);
    PgAmapiFeature { name: or_null(name), reason: or_null(name.and_then(crate::reason)) }
}

/// The counter at `index`, from 0, among those of the features that the server has.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_counter(index: usize) -> PgAmapiCounter {
    to_c(counter(index).map(|counter| (counter.name, counter.get())))
}

/// The same for the server's process `pid`. This checks no privilege.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_process_counter(index: usize, pid: c_int) -> PgAmapiCounter {
    to_c(monitor::of_process(index, pid))
}

/// The whole server's total at `index`, from 0: page faults, and then the counters.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_total(index: usize) -> PgAmapiCounter {
    to_c(monitor::total(index))
}

/// Has the totals start again from 0.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_reset_totals() {
    monitor::reset();
}

/// When the totals last started from 0, as a TimestampTz, or 0 if there are none.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_totals_reset_time() -> i64 {
    monitor::reset_time().unwrap_or(0)
}

/// This process's kept and released memory.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_memory_status() -> PgAmapiMemoryStatus {
    #[cfg(feature = "keep_memory")]
    return ::keep_memory::status();
    #[cfg(not(feature = "keep_memory"))]
    PgAmapiMemoryStatus::default()
}

fn to_c(counter: Option<(&'static CStr, u64)>) -> PgAmapiCounter {
    let (name, value) = counter.unzip();
    PgAmapiCounter { name: or_null(name), value: value.unwrap_or(0) }
}

fn or_null(text: Option<&'static CStr>) -> *const c_char {
    text.map_or(ptr::null(), CStr::as_ptr)
}
