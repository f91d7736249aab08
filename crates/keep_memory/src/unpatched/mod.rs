//! Connects `pg_amapi.keep_memory` to a server that lacks the patch, through its ordinary hooks.
//!
//! No hook runs while a backend waits for a command, so a timer covers that wait. It runs only from
//! ReadyForQuery to the next statement, where its signal cannot cut an extension's sleep short.

mod timer;

use core::ffi::{c_char, c_int};

use pg::sys::{self, ParamListInfo, PlannedStmt, QueryDesc};
use pg::{Exclusive, Local};
use registry::Feature;

/// The feature as the module drives it.
pub static FEATURE: Feature = Feature { start, ..crate::FEATURE };

static NEXT_PLANNER: Local<sys::planner_hook_type> = Local::new(None);
static NEXT_START: Local<sys::ExecutorStart_hook_type> = Local::new(None);
static NEXT_END: Local<sys::ExecutorEnd_hook_type> = Local::new(None);
static NEXT_UTILITY: Local<sys::ProcessUtility_hook_type> = Local::new(None);
/// The connection's methods as they were, and the same with our `put_message`.
static NEXT_METHODS: Local<*const sys::PQcommMethods> = Local::new(core::ptr::null());
static METHODS: Exclusive<Option<sys::PQcommMethods>> = Exclusive::new(None);

fn start() {
    crate::start();
    // SAFETY: Only this thread uses the hooks' variables.
    unsafe {
        NEXT_PLANNER.set((&raw mut sys::planner_hook).replace(Some(planner)));
        NEXT_START.set((&raw mut sys::ExecutorStart_hook).replace(Some(executor_start)));
        NEXT_END.set((&raw mut sys::ExecutorEnd_hook).replace(Some(executor_end)));
        NEXT_UTILITY.set((&raw mut sys::ProcessUtility_hook).replace(Some(utility)));
    }
}

fn begin() {
    timer::stop();
    // SAFETY: The variable is set once, as the process starts.
    if unsafe { sys::MyBackendType } != sys::B_BACKEND {
        return crate::disable(c"without the patch, only client backends keep memory");
    }
    crate::begin(crate::limit());
    if crate::is_keeping() && NEXT_METHODS.get().is_null() {
        // SAFETY: A client backend has methods, which only this thread uses. Ours never change again.
        METHODS.with(|ours| unsafe {
            NEXT_METHODS.set(sys::PqCommMethods);
            let methods =
                sys::PQcommMethods { putmessage: Some(put_message), ..*sys::PqCommMethods };
            sys::PqCommMethods = ours.insert(methods);
        });
    }
}

/// # Safety
///
/// As for `PqCommMethods`' own.
unsafe extern "C" fn put_message(kind: c_char, body: *const c_char, size: usize) -> c_int {
    const READY_FOR_QUERY: c_char = b'Z' as c_char;
    if kind == READY_FOR_QUERY {
        if let Some(delay) = crate::release_if_due() {
            timer::start(delay);
        }
    }
    // SAFETY: `begin` has saved the methods that were there before, which take the same arguments.
    unsafe { (*NEXT_METHODS.get()).putmessage.expect("every connection has it")(kind, body, size) }
}

/// # Safety
///
/// As for `planner_hook`.
unsafe extern "C" fn planner(
    query: *mut sys::Query,
    text: *const c_char,
    options: c_int,
    parameters: ParamListInfo,
) -> *mut PlannedStmt {
    begin();
    // SAFETY: The next hook takes the arguments that ours was given.
    unsafe { NEXT_PLANNER.get().unwrap_or(sys::standard_planner)(query, text, options, parameters) }
}

/// # Safety
///
/// As for `ExecutorStart_hook`.
unsafe extern "C" fn executor_start(query: *mut QueryDesc, flags: c_int) {
    begin();
    // SAFETY: The next hook takes the arguments that ours was given.
    unsafe { NEXT_START.get().unwrap_or(sys::standard_ExecutorStart)(query, flags) }
}

/// # Safety
///
/// As for `ExecutorEnd_hook`.
unsafe extern "C" fn executor_end(query: *mut QueryDesc) {
    // SAFETY: The executor passes a query that it has started.
    unsafe {
        crate::peak(sys::MemoryContextMemAllocated((*(*query).estate).es_query_cxt, true));
        NEXT_END.get().unwrap_or(sys::standard_ExecutorEnd)(query);
    }
}

/// # Safety
///
/// As for `ProcessUtility_hook`.
unsafe extern "C" fn utility(
    statement: *mut PlannedStmt,
    text: *const c_char,
    read_only: bool,
    context: sys::ProcessUtilityContext,
    parameters: ParamListInfo,
    environment: *mut sys::QueryEnvironment,
    receiver: *mut sys::DestReceiver,
    completion: *mut sys::QueryCompletion,
) {
    begin();
    let next = NEXT_UTILITY.get().unwrap_or(sys::standard_ProcessUtility);
    // SAFETY: The next hook takes the arguments that ours was given.
    unsafe {
        next(statement, text, read_only, context, parameters, environment, receiver, completion)
    }
}
