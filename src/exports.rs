//! The C ABI. cbindgen copies these comments into the header.
//!
//! Every function has the safety contract in `pg.rs`, and its pointers must be valid.

#![allow(clippy::missing_safety_doc)]

use core::ffi::{c_char, c_int, c_void};

use pg_amapi_keep::{self as keep, Status};

use crate::status::{self, AmStatus, TableStatus};
use crate::sys::{
    CompareType, Datum, FunctionCallInfo, IndexAmRoutine, MemoryContext, Oid, StrategyNumber,
};
use crate::{callbacks, catalog, lookup, pg, settings, shared};

/// The routine struct that a handler function gives. A built-in handler needs no catalog access.
///
/// The result is usually shared and read-only. pfree() accepts it either way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn GetIndexAmRoutine(amhandler: Oid) -> *mut IndexAmRoutine {
    lookup::by_handler(amhandler)
}

/// The same by access method. If that is no index access method with a handler, the result is
/// NULL with `noerror` and an error without.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn GetIndexAmRoutineByAmId(amoid: Oid, noerror: bool) -> *mut IndexAmRoutine {
    lookup::by_am(amoid, noerror)
}

/// What a strategy number means. If nothing, COMPARE_INVALID with `missing_ok`, or else an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn IndexAmTranslateStrategy(
    strategy: StrategyNumber,
    amoid: Oid,
    opfamily: Oid,
    missing_ok: bool,
) -> CompareType {
    callbacks::compare_type(strategy, amoid, opfamily, missing_ok)
}

/// The strategy for a compare type. If none, InvalidStrategy with `missing_ok`, or else an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn IndexAmTranslateCompareType(
    cmptype: CompareType,
    amoid: Oid,
    opfamily: Oid,
    missing_ok: bool,
) -> StrategyNumber {
    callbacks::strategy(cmptype, amoid, opfamily, missing_ok)
}

/// The SQL function amvalidate(oid).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amvalidate(fcinfo: FunctionCallInfo) -> Datum {
    // SAFETY: pg_proc declares one argument, which follows the struct.
    let opclass = unsafe { (&raw const (*fcinfo).args).cast::<Datum>().read() };
    callbacks::validate(opclass as Oid).into()
}

/// For the patches: sets the library up, before the preloaded libraries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_init() {
    settings::define();
    catalog::watch();
    lookup::prefill();
}

/// For the patches: the struct for rd_indam, either shared or a copy in `context`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_relcache_routine(
    amhandler: Oid,
    context: MemoryContext,
) -> *mut IndexAmRoutine {
    // SAFETY: The context is valid.
    unsafe { lookup::for_relcache(amhandler, context) }
}

/// For the patches: pfree() of a shared struct, which does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_chunk_free(_pointer: *mut c_void) {}

/// For the patches: repalloc() of a shared struct, which gives a copy in TopMemoryContext.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_chunk_realloc(
    pointer: *mut c_void,
    size: usize,
    flags: c_int,
) -> *mut c_void {
    // SAFETY: mcxt.c found our method ID before the pointer.
    unsafe { shared::realloc(pointer, size, flags) }
}

/// For the patches: GetMemoryChunkContext() of a shared struct, which is TopMemoryContext.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_chunk_context(_pointer: *mut c_void) -> MemoryContext {
    pg::top_context()
}

/// For the patches: GetMemoryChunkSpace() of a shared struct.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_chunk_space(_pointer: *mut c_void) -> usize {
    shared::CHUNK_SIZE
}

/// For the patches: defines pg_amapi.keep_memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_init() {
    // The timeout sets the latch by itself, and that leads to `pg_amapi_keep_wait`.
    extern "C" fn on_timeout() {}
    // SAFETY: One thread, and the handler is safe in a signal.
    unsafe { keep::define(on_timeout) }
}

/// For the patches: the minContextSize for the "index info" of an index with this many columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_index_block(columns: c_int) -> usize {
    // SAFETY: One thread.
    unsafe { keep::first_index_block(columns) }
}

/// For the patches: a query is about to free `query_context`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_query_end(query_context: MemoryContext) {
    // SAFETY: One thread, and the context is valid.
    unsafe { keep::query_ends(query_context.cast()) }
}

/// For the patches: the backend is reading a command, or was woken while `blocked` on that read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_wait(blocked: bool) {
    // SAFETY: One thread.
    unsafe { keep::poll(!blocked) }
}

/// The server's PG_AMAPI_ABI_VERSION. Check it before calling the functions below.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_abi_version() -> u32 {
    status::PG_AMAPI_ABI_VERSION
}

/// The library's release, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// This process's table as a whole.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_table_status() -> TableStatus {
    status::table()
}

/// The access method `amoid`, whose handler is `amhandler`, in this process.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_am_status(amoid: Oid, amhandler: Oid) -> AmStatus {
    status::am(amoid, amhandler)
}

/// This process's kept and released memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_memory_status() -> Status {
    // SAFETY: One thread.
    unsafe { keep::status() }
}
