//! Connects `pg_amapi.keep_memory` to a server that lacks the patch for it.
//!
//! No hook runs while a backend waits for a command. But a backend that is told to catch up on
//! invalidations runs an empty transaction for that, and our callback sees it end. Inside a
//! transaction it runs none, so a backend idle in a transaction keeps its memory.

use core::ffi::c_void;
use core::ptr;

use pg::Local;
use pg::sys::{self, QueryDesc, XactEvent};
use pg_amapi_keep as keep;

static NEXT_EXECUTOR_END: Local<sys::ExecutorEnd_hook_type> = Local::new(None);

pub fn install() {
    // SAFETY: One thread. HandleCatchupInterrupt is made for signal handlers: it sets a flag.
    unsafe {
        keep::connect(sys::HandleCatchupInterrupt);
        NEXT_EXECUTOR_END.set(sys::ExecutorEnd_hook);
        sys::ExecutorEnd_hook = Some(executor_end);
        sys::RegisterXactCallback(Some(transaction_event), ptr::null_mut());
    }
}

unsafe extern "C" fn executor_end(query: *mut QueryDesc) {
    // SAFETY: One thread, and the executor passes a query that it has started.
    unsafe {
        keep::query_ends((*(*query).estate).es_query_cxt);
        NEXT_EXECUTOR_END.get().unwrap_or(sys::standard_ExecutorEnd)(query);
        keep::poll(true);
    }
}

unsafe extern "C" fn transaction_event(event: XactEvent, _arg: *mut c_void) {
    // SAFETY: One thread.
    unsafe {
        match event {
            sys::XACT_EVENT_COMMIT | sys::XACT_EVENT_PREPARE => {
                keep::poll(!sys::debug_query_string.is_null())
            }
            sys::XACT_EVENT_ABORT => keep::poll(true),
            _ => {}
        }
    }
}
