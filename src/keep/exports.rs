//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;

use pg::abi::PgAmapiMemoryStatus;
use pg::sys::MemoryContext;
use pg_amapi_keep as keep;

/// For the patches of release 0.1.0: defines pg_amapi.keep_memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_init() {
    super::connect();
}

/// For the patches: the minContextSize for the "index info" of an index with this many columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_index_block(columns: c_int) -> usize {
    keep::first_index_block(columns)
}

/// For the patches: a query is about to free `query_context`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_query_end(query_context: MemoryContext) {
    // SAFETY: The context is valid.
    unsafe { keep::query_ends(query_context) }
}

/// For the patches: the backend is reading a command, or was woken while `blocked` on that read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_wait(blocked: bool) {
    keep::poll(!blocked);
}

/// This process's kept and released memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_memory_status() -> PgAmapiMemoryStatus {
    keep::status()
}
