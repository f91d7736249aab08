//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::{c_int, c_void};

use pg::memory::Context;
use pg::sys::{
    CompareType, Datum, FunctionCallInfo, IndexAmRoutine, MemoryContext, NullableDatum, Oid,
    StrategyNumber,
};

use super::handler::Handler;
use super::{callbacks, lookup, relcache, shared};

/// The routine struct that a handler function gives. A built-in handler needs no catalog access.
///
/// The result is usually shared and read-only. pfree() accepts it either way.
///
/// # Safety
///
/// `amhandler` is no function, or one that returns index_am_handler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn GetIndexAmRoutine(amhandler: Oid) -> *mut IndexAmRoutine {
    // SAFETY: The OID is no function, or one that returns `index_am_handler`.
    lookup::by_handler(unsafe { Handler::new(amhandler) })
}

/// The same by access method. If that is no index access method with a handler, the result is
/// NULL with `noerror` and an error without.
#[unsafe(no_mangle)]
pub extern "C" fn GetIndexAmRoutineByAmId(amoid: Oid, noerror: bool) -> *mut IndexAmRoutine {
    lookup::by_am(amoid, noerror)
}

/// What a strategy number means. If nothing, COMPARE_INVALID with `missing_ok`, or else an error.
#[unsafe(no_mangle)]
pub extern "C" fn IndexAmTranslateStrategy(
    strategy: StrategyNumber,
    amoid: Oid,
    opfamily: Oid,
    missing_ok: bool,
) -> CompareType {
    callbacks::compare_type(strategy, amoid, opfamily, missing_ok)
}

/// The strategy for a compare type. If none, InvalidStrategy with `missing_ok`, or else an error.
#[unsafe(no_mangle)]
pub extern "C" fn IndexAmTranslateCompareType(
    cmptype: CompareType,
    amoid: Oid,
    opfamily: Oid,
    missing_ok: bool,
) -> StrategyNumber {
    callbacks::strategy(cmptype, amoid, opfamily, missing_ok)
}

/// The SQL function amvalidate(oid).
///
/// # Safety
///
/// fmgr is the caller.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amvalidate(fcinfo: FunctionCallInfo) -> Datum {
    // SAFETY: fmgr has passed the function's one argument, which follows the struct.
    let opclass = unsafe { (*(&raw const (*fcinfo).args).cast::<NullableDatum>()).value };
    callbacks::validate(opclass as Oid).into()
}

/// For the patches: a writable struct for one index's rd_indam, in CacheMemoryContext.
///
/// # Safety
///
/// As for GetIndexAmRoutine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_relcache_routine(amhandler: Oid) -> *mut IndexAmRoutine {
    // SAFETY: The OID is no function, or one that returns `index_am_handler`.
    relcache::allocate(unsafe { Handler::new(amhandler) })
}

/// For the patches: frees such a struct, which pfree() does not.
///
/// # Safety
///
/// `routine` is from pg_amapi_relcache_routine, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_relcache_free(routine: *mut IndexAmRoutine) {
    // SAFETY: The struct is from `allocate`, and the relcache is done with it.
    unsafe { relcache::free(routine) }
}

/// For the patches: pfree() of a shared struct, which does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_chunk_free(_pointer: *mut c_void) {}

/// For the patches: repalloc() of a shared struct, which gives a copy in TopMemoryContext.
///
/// # Safety
///
/// `pointer` is a shared struct.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_chunk_realloc(
    pointer: *mut c_void,
    size: usize,
    flags: c_int,
) -> *mut c_void {
    // SAFETY: The server has found our methods in the header of this chunk.
    unsafe { shared::realloc(pointer, size, flags) }
}

/// For the patches: GetMemoryChunkContext() of a shared struct, which is TopMemoryContext.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_chunk_context(_pointer: *mut c_void) -> MemoryContext {
    Context::top().as_ptr()
}

/// For the patches: GetMemoryChunkSpace() of a shared struct.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_chunk_space(_pointer: *mut c_void) -> usize {
    shared::CHUNK_SIZE
}
