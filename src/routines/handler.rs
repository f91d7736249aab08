//! Running an access method's handler function.

use core::ptr;

use pg::memory::Context;
use pg::sys::{self, Datum, IndexAmRoutine, MemoryContext, MemoryContextData, Oid};
use pg::{Local, error};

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
    /// The OID is no function, or one that returns `index_am_handler`.
    pub unsafe fn new(oid: Oid) -> Self {
        Self(oid)
    }

    pub fn oid(self) -> Oid {
        self.0
    }
}

/// Whether a handler is on the stack.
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
        // SAFETY: A handler reads no argument, and returns null or a node. fmgr checks the OID, and the outermost call
        // frees the answer.
        return unsafe { read_answer(handler, sys::OidFunctionCall0Coll(handler, 0)) };
    }

    let scratch = scratch();
    let mut info = if recall { function::recall(handler) } else { function::read(handler) };
    info.fn_mcxt = scratch;
    // SAFETY: A handler reads no argument, and returns null or a node. That is copied before the scratch context is
    // reset. After an error, the next call resets it.
    unsafe {
        reset_if_large(scratch);
        let run = || sys::amapi_shim_call_flagged(&raw mut info, RUNNING.as_ptr());
        let routine = read_answer(handler, Context::from_raw(scratch).make_current(run));
        reset_if_large(scratch);
        routine
    }
}

fn scratch() -> MemoryContext {
    if SCRATCH.get().is_null() {
        let sizes =
            [sys::ALLOCSET_DEFAULT_INITSIZE, sys::ALLOCSET_DEFAULT_MAXSIZE].map(|it| it as usize);
        SCRATCH.set(Context::top().child(c"pg_amapi handler", sizes[0], sizes[1]).as_ptr());
    }
    SCRATCH.get()
}

/// Resets the scratch context, unless it holds nothing but chunks in its first block. A reset on
/// every call would be a tenth of a lookup's time.
///
/// # Safety
///
/// `scratch` is the scratch context, and no handler is running.
unsafe fn reset_if_large(scratch: MemoryContext) {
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
