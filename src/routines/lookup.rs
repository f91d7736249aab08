//! Who gets a shared struct, and who a private copy.

use core::ptr;

use pg::memory;
use pg::sys::{IndexAmRoutine, MemoryContext, Oid};

use super::feature::SHARE_ROUTINES;
use super::handler::Handler;
use super::routine::Routine;
use super::{built_in, catalog, handler, shared};

/// The struct for an access method, or null if there is none and `noerror` is set.
#[inline]
pub fn by_am(amoid: Oid, noerror: bool) -> *mut IndexAmRoutine {
    match built_in::of_am(amoid) {
        Some(shared) if !handler::is_running() => shared.as_ptr(),
        _ => by_am_through_table(amoid, noerror),
    }
}

#[cold]
#[inline(never)]
fn by_am_through_table(amoid: Oid, noerror: bool) -> *mut IndexAmRoutine {
    let handler = if handler::is_running() {
        // A handler may run while the relcache is rebuilt after a cache reset, which comes before
        // our invalidation callback. So it is answered from the catalog, as on stock.
        catalog::read(amoid, noerror)
    } else {
        catalog::HANDLERS.get(amoid).or_else(|| catalog::fill(amoid, noerror))
    };
    // SAFETY: It is from `pg_am`, where an index access method's returns `index_am_handler`. And the
    // current context is live.
    handler.map_or(ptr::null_mut(), |oid| unsafe {
        resolve(Handler::new(oid), Caller::ByAm, memory::current())
    })
}

/// The struct for a handler. Another handler that asks gets a copy, which it may edit and return.
pub fn by_handler(handler: Handler) -> *mut IndexAmRoutine {
    // SAFETY: The current context is live.
    unsafe { resolve(handler, Caller::ByHandler, memory::current()) }
}

/// The struct for an index's `rd_indam`, which must live as long as `context` whoever is asking.
///
/// # Safety
///
/// `context` is a live memory context.
pub unsafe fn for_relcache(handler: Handler, context: MemoryContext) -> *mut IndexAmRoutine {
    // SAFETY: The caller's promise is the same.
    unsafe { resolve(handler, Caller::Relcache, context) }
}

/// Runs the built-in handlers, so that the postmaster's children inherit their structs.
pub fn prefill() {
    if SHARE_ROUTINES.is_on() {
        for handler in built_in::HANDLERS {
            // SAFETY: These are the server's own.
            share(handler, &handler::call(unsafe { Handler::new(handler) }, false));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    ByAm,
    /// Without the second patch, this may be the relcache too.
    ByHandler,
    Relcache,
}

/// The shared struct, or else a copy in `context`.
///
/// # Safety
///
/// `context` is a live memory context.
unsafe fn resolve(handler: Handler, caller: Caller, context: MemoryContext) -> *mut IndexAmRoutine {
    let answer;
    let (routine, shared) = match built_in::of_handler(handler.oid()) {
        Some(shared) => (shared, Some(shared)),
        None => {
            answer = handler::call(handler, caller == Caller::ByAm);
            (&answer, share(handler.oid(), &answer))
        }
    };
    match shared {
        Some(shared) if caller == Caller::Relcache || !handler::is_running() => shared.as_ptr(),
        // SAFETY: The caller vouches for the context.
        _ => unsafe { routine.copy_to(context) },
    }
}

fn share(handler: Oid, routine: &Routine) -> Option<&'static Routine> {
    if !SHARE_ROUTINES.is_on() {
        return None;
    }
    let shared = shared::intern(handler, routine)?;
    built_in::set_handler(handler, shared);
    Some(shared)
}
