//! Running an access method's handler function.

use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use crate::pg::{self, raise};
use crate::routine::Routine;
use crate::sys::{self, Datum, IndexAmRoutine, MemoryContextData, Oid};

static RUNNING: AtomicBool = AtomicBool::new(false);
static SCRATCH: AtomicPtr<MemoryContextData> = AtomicPtr::new(ptr::null_mut());

/// Whether a handler is on the stack.
#[inline]
pub fn is_running() -> bool {
    RUNNING.load(Relaxed)
}

/// What `handler` answers now. Its own struct may be static, so we never free that: the handler
/// runs in a scratch context, which is reset instead.
pub fn call(handler: Oid) -> Routine {
    if is_running() {
        // SAFETY: fmgr checks the OID, and the datum is a handler's. The outermost call cleans up.
        return unsafe { read_answer(handler, sys::OidFunctionCall0Coll(handler, 0)) };
    }

    extern "C" fn finished() {
        RUNNING.store(false, Relaxed);
    }
    let (callers, scratch) = (pg::current_context(), scratch());
    RUNNING.store(true, Relaxed);
    // SAFETY: As above, and the answer is copied before the reset. After an error, whoever catches
    // it restores the current context, and the scratch context waits for the next call's reset.
    unsafe {
        sys::CurrentMemoryContext = scratch;
        let answer = sys::amapi_shim_call_finally(handler, Some(finished));
        sys::CurrentMemoryContext = callers;
        let routine = read_answer(handler, answer);
        sys::MemoryContextReset(scratch);
        routine
    }
}

/// The scratch context, empty.
fn scratch() -> sys::MemoryContext {
    // SAFETY: The context is never deleted, and no handler is using it.
    unsafe {
        match SCRATCH.load(Relaxed) {
            none if none.is_null() => SCRATCH.store(sys::amapi_shim_create_context(), Relaxed),
            scratch => sys::MemoryContextReset(scratch),
        }
    }
    SCRATCH.load(Relaxed)
}

/// # Safety
///
/// `answer` is null or points to a node.
unsafe fn read_answer(handler: Oid, answer: Datum) -> Routine {
    let node = ptr::with_exposed_provenance::<IndexAmRoutine>(answer);
    // SAFETY: Every node starts with its tag, and the argument matches the format.
    unsafe {
        if node.is_null() || node.cast::<sys::NodeTag>().read() != sys::T_IndexAmRoutine {
            let format =
                c"index access method handler function %u did not return an IndexAmRoutine struct";
            raise!(c"GetIndexAmRoutine", format.as_ptr(), handler);
        }
        Routine::read(node)
    }
}
