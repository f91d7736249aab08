//! Who gets a shared struct, and who a private copy.

use core::ptr;

use pg::sys::{IndexAmRoutine, Oid};

use super::handler::Handler;
use super::routine::Routine;
use super::{built_in, catalog, handler, shared};
use registry::settings::SHARE_ROUTINES;

/// The struct for an access method, or null if there is none and `noerror` is set.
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
    // SAFETY: It is from `pg_am`, where an index access method's returns `index_am_handler`.
    handler.map_or(ptr::null_mut(), |oid| resolve(unsafe { Handler::new(oid) }, true))
}

/// The struct for a handler. Without the second patch, the relcache asks here too.
pub fn by_handler(handler: Handler) -> *mut IndexAmRoutine {
    resolve(handler, false)
}

/// What the relcache copies for an index. That leaks nothing, whatever the handler answers.
pub fn for_relcache(handler: Handler) -> Routine {
    built_in::of_handler(handler.oid()).copied().unwrap_or_else(|| handler::call(handler, false))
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

/// The shared struct, or else a private copy. Another handler that asks gets a copy, which it may edit
/// and return. `recall` is as for [`handler::call`].
fn resolve(handler: Handler, recall: bool) -> *mut IndexAmRoutine {
    let answer;
    let (routine, shared) = match built_in::of_handler(handler.oid()) {
        Some(shared) => (shared, Some(shared)),
        None => {
            answer = handler::call(handler, recall);
            (&answer, share(handler.oid(), &answer))
        }
    };
    match shared {
        Some(shared) if !handler::is_running() => shared.as_ptr(),
        _ => routine.private_copy(),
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
