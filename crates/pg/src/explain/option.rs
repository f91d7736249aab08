//! `EXPLAIN (PG_AMAPI)`. PostgreSQL 18 is the first to let an extension add an option.

use core::ffi::{CStr, c_char, c_int};
use core::ptr::{dangling_mut, null_mut};

use super::{Explain, Lines};
use crate::Local;
use crate::executor::{Executor, PlanState};
use crate::node::List;
use crate::sys::{self, ExplainState};

const OPTION: &CStr = c"pg_amapi";

static LINES: Local<Option<&Lines>> = Local::new(None);
static IS_HOOKED: Local<bool> = Local::new(false);
static NEXT_FOR_NODE: Local<sys::explain_per_node_hook_type> = Local::new(None);
static NEXT_FOR_PLAN: Local<sys::explain_per_plan_hook_type> = Local::new(None);

/// Has `EXPLAIN` accept the option, and then add these lines.
pub fn add_option(lines: &'static Lines) {
    LINES.set(Some(lines));
    // SAFETY: The name is static, and `parse` is such a handler.
    unsafe { sys::RegisterExtensionExplainOption(OPTION.as_ptr(), Some(parse)) }
}

/// Our state in an `EXPLAIN` is null without the option. With it, the state is the `EState` whose nodes are being
/// explained, or a dangling pointer between two plans.
fn id() -> c_int {
    // SAFETY: The name is static.
    unsafe { sys::GetExplainExtensionId(OPTION.as_ptr()) }
}

/// Whether the option was given.
///
/// # Safety
///
/// `output` is that of an `EXPLAIN` whose options have been parsed.
pub unsafe fn has_option(output: *mut ExplainState) -> bool {
    // SAFETY: It takes any ID, and returns null if nothing was set.
    !unsafe { sys::GetExplainExtensionState(output, id()) }.is_null()
}

/// # Safety
///
/// As for an `ExplainOptionHandler`.
unsafe extern "C" fn parse(
    output: *mut ExplainState,
    value: *mut sys::DefElem,
    _: *mut sys::ParseState,
) {
    // SAFETY: The server passes the option's `DefElem`, and only this thread uses the hooks' variables.
    unsafe {
        let state = if sys::defGetBoolean(value) { dangling_mut() } else { null_mut() };
        sys::SetExplainExtensionState(output, id(), state);
        // The hooks are set this late so that an extension cannot have replaced them unchained.
        if !IS_HOOKED.get() {
            IS_HOOKED.set(true);
            NEXT_FOR_NODE.set((&raw mut sys::explain_per_node_hook).replace(Some(for_node)));
            NEXT_FOR_PLAN.set((&raw mut sys::explain_per_plan_hook).replace(Some(for_plan)));
        }
    }
}

/// # Safety
///
/// As for an `explain_per_node_hook_type`.
unsafe extern "C" fn for_node(
    node: *mut sys::PlanState,
    ancestors: *mut sys::List,
    relationship: *const c_char,
    name: *const c_char,
    output: *mut ExplainState,
) {
    // SAFETY: The server passes a node that has been started, while it prints that node's properties.
    unsafe {
        if let Some(next) = NEXT_FOR_NODE.get() {
            next(node, ancestors, relationship, name, output);
        }
        if let Some(lines) = LINES.get().filter(|_| has_option(output)) {
            // The hook for the whole plan comes next, and is not given the executor's state.
            sys::SetExplainExtensionState(output, id(), (*node).state.cast());
            (lines.for_node)(
                PlanState::from_raw(node),
                List::from_raw(ancestors),
                Explain::from_raw(output),
            );
        }
    }
}

/// # Safety
///
/// As for an `explain_per_plan_hook_type`.
unsafe extern "C" fn for_plan(
    statement: *mut sys::PlannedStmt,
    into: *mut sys::IntoClause,
    output: *mut ExplainState,
    text: *const c_char,
    parameters: sys::ParamListInfo,
    environment: *mut sys::QueryEnvironment,
) {
    // SAFETY: The server calls this after `for_node`, and before it ends the executor which that has noted.
    unsafe {
        if let Some(next) = NEXT_FOR_PLAN.get() {
            next(statement, into, output, text, parameters, environment);
        }
        let state = sys::GetExplainExtensionState(output, id());
        // Another extension may have kept `for_node` from running.
        if let Some(lines) = LINES.get().filter(|_| !state.is_null() && state != dangling_mut()) {
            sys::SetExplainExtensionState(output, id(), dangling_mut());
            (lines.for_plan)(Executor::from_raw(state.cast()), Explain::from_raw(output));
        }
    }
}
