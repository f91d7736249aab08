//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::{c_int, c_long};

use pg::abi::PgAmapiMemoryStatus;
use pg::sys::MemoryContext;
use pg_amapi_keep as keep;

/// For the patches: the minContextSize for the "index info" of an index with this many columns.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_index_block(columns: c_int) -> usize {
    keep::first_index_block(columns)
}

/// For the patches: a query is about to be planned or started.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_begin() {
    keep::begin();
}

/// For the patches: memory is about to be freed, of which `size` is known.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_peak(size: usize) {
    keep::peak(size);
}

/// For the patches: gives back the memory that is due. Returns `timeout`, in milliseconds or -1
/// for none, or less if it must be called again sooner.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_poll(timeout: c_long) -> c_long {
    // As unsigned, -1 is the longest.
    keep::tend().map_or(timeout, |due| due.min(timeout as u64) as c_long)
}

/// This process's kept and released memory.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_memory_status() -> PgAmapiMemoryStatus {
    keep::status()
}

/// For the patches of release 0.1.0. pg_amapi_init does its work.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_init() {}

/// For the patches of release 0.1.0. The server's own hooks do its work.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_query_end(_query_context: MemoryContext) {}

/// For the patches of release 0.1.0. A timer does its work.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_wait(_blocked: bool) {}
