//! Running an access method's handler function.

use core::ptr;

use pg::sys::{self, Datum, IndexAmRoutine, MemoryContext, MemoryContextData, Oid};
use pg::{Local, error, memory};

use super::function;
use super::routine::Routine;

static RUNNING: Local<bool> = Local::new(false);
static SCRATCH: Local<MemoryContext> = Local::new(ptr::null_mut());

/// The OID of an index access method's handler.
///
/// # Invariants
///
/// If there is such a function, it takes no argument that it reads, and returns null or a node.
#[derive(Clone, Copy)]
pub struct Handler(Oid);

impl Handler {
    /// # Safety
    ///
    /// The invariant holds, as it does for a function that returns `index_am_handler`.
    #[inline]
    pub unsafe fn new(oid: Oid) -> Self {
        Self(oid)
    }

    #[inline]
    pub fn oid(self) -> Oid {
        self.0
    }
}

/// Whether a handler is on the stack.
#[inline]
pub fn is_running() -> bool {
    RUNNING.get()
}

/// What `handler` answers now. Its own struct may be static, so we never free that: the handler
/// runs in a scratch context, which we reset instead.
///
/// With `recall`, its code may be found from memory. That is not for the relcache, which is rebuilt
/// after a cache reset before our invalidation callback has run.
pub fn call(Handler(handler): Handler, recall: bool) -> Routine {
    if is_running() {
        // SAFETY: The handler's invariant, and fmgr checks the OID. The outermost call cleans up.
        return unsafe { read_answer(handler, sys::OidFunctionCall0Coll(handler, 0)) };
    }

    let (callers, scratch) = (memory::current(), scratch());
    let mut info = if recall { function::recall(handler) } else { function::read(handler) };
    info.fn_mcxt = scratch;
    // SAFETY: As above, and the answer is copied before tidying. After an error, whoever catches
    // it restores the current context, and the next call tidies up.
    unsafe {
        tidy(scratch);
        sys::CurrentMemoryContext = scratch;
        let answer = sys::amapi_shim_call_flagged(&raw mut info, RUNNING.as_ptr());
        sys::CurrentMemoryContext = callers;
        let routine = read_answer(handler, answer);
        tidy(scratch);
        routine
    }
}

fn scratch() -> MemoryContext {
    if SCRATCH.get().is_null() {
        // SAFETY: One thread.
        SCRATCH.set(unsafe { sys::amapi_shim_create_context() });
    }
    SCRATCH.get()
}

/// Resets the scratch context, unless it holds nothing but chunks in its first block. A reset on
/// every call would be a tenth of a lookup's time.
///
/// # Safety
///
/// `scratch` is the scratch context, and no handler is running.
unsafe fn tidy(scratch: MemoryContext) {
    // SAFETY: The context is never deleted, and nothing in it is needed.
    unsafe {
        let MemoryContextData { mem_allocated, firstchild, reset_cbs, .. } = *scratch;
        if mem_allocated > sys::ALLOCSET_DEFAULT_INITSIZE as usize
            || !firstchild.is_null()
            || !reset_cbs.is_null()
        {
            sys::MemoryContextReset(scratch);
        }
    }
}

/// # Safety
///
/// `answer` is null or points to a node.
unsafe fn read_answer(handler: Oid, answer: Datum) -> Routine {
    let node = ptr::with_exposed_provenance::<IndexAmRoutine>(answer);
    // SAFETY: Every node starts with its tag.
    unsafe {
        if node.is_null() || node.cast::<sys::NodeTag>().read() != sys::T_IndexAmRoutine {
            let format =
                c"index access method handler function %u did not return an IndexAmRoutine struct";
            error!(c"GetIndexAmRoutine").raise(format, (handler,));
        }
        Routine::read(node)
    }
}
