//! `EXPLAIN (PG_AMAPI)`, to which features add their lines.

use core::ffi::{CStr, c_char, c_int};
use core::ptr::{dangling_mut, null_mut};

use pg::Local;
use pg::explain::Explain;
use pg::sys::{self, ExplainState};

const OPTION: &CStr = c"pg_amapi";

static HOOKED: Local<bool> = Local::new(false);
static NEXT_FOR_NODE: Local<sys::explain_per_node_hook_type> = Local::new(None);
static NEXT_FOR_PLAN: Local<sys::explain_per_plan_hook_type> = Local::new(None);

/// Has `EXPLAIN` accept the option.
pub fn register() {
    // SAFETY: The name is static.
    unsafe { sys::RegisterExtensionExplainOption(OPTION.as_ptr(), Some(parse)) }
}

fn id() -> c_int {
    // SAFETY: The name is static.
    unsafe { sys::GetExplainExtensionId(OPTION.as_ptr()) }
}

/// Whether the option was given.
///
/// # Safety
///
/// `output` is that of an `EXPLAIN` whose options have been parsed.
pub unsafe fn is_asked(output: *mut ExplainState) -> bool {
    // SAFETY: The caller's promise.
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
    // SAFETY: The caller's promise, and one thread. Our state is not read before `for_node` has replaced it.
    unsafe {
        let on = if sys::defGetBoolean(value) { dangling_mut() } else { null_mut() };
        sys::SetExplainExtensionState(output, id(), on);
        // The hooks are set this late so that an extension cannot have replaced them unchained.
        if !HOOKED.get() {
            HOOKED.set(true);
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
    // SAFETY: The caller's promise.
    unsafe {
        NEXT_FOR_NODE.get().inspect(|next| next(node, ancestors, relationship, name, output));
        if !is_asked(output) {
            return;
        }
        // The hook for the whole plan comes next, and is not given the executor's state.
        sys::SetExplainExtensionState(output, id(), (*node).state.cast());
        let output = Explain::from_raw(output);
        #[cfg(feature = "key_ranges")]
        crate::key_ranges::explain(node, ancestors.is_null(), output);
        if !matches!((*node).type_, sys::T_AppendState | sys::T_MergeAppendState) {
            return;
        }
        #[cfg(feature = "lazy_scans")]
        if crate::lazy_scans::explain(node, output) {
            return;
        }
        crate::reason(c"lazy_scans").inspect(|reason| output.text(c"Lazy Scans Inactive", reason));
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
    // SAFETY: The caller's promise.
    unsafe {
        NEXT_FOR_PLAN
            .get()
            .inspect(|next| next(statement, into, output, text, parameters, environment));
        if !is_asked(output) {
            return;
        }
        #[cfg(feature = "prune_early")]
        if let Some(executor) = take_executor(output) {
            crate::prune_early::explain(executor, Explain::from_raw(output));
        }
        #[cfg(not(feature = "prune_early"))]
        if !(*statement).partPruneInfos.is_null() {
            Explain::from_raw(output).text(c"Not Pruned Early", settings::NO_PATCH);
        }
    }
}

/// The executor that `for_node` has noted, unless another extension has kept that hook from running.
///
/// # Safety
///
/// The plan whose nodes were just explained has not been ended.
#[cfg(feature = "prune_early")]
unsafe fn take_executor<'q>(output: *mut ExplainState) -> Option<pg::executor::Executor<'q>> {
    // SAFETY: Our state is either the mark that `parse` has set, or that plan's executor.
    unsafe {
        let state = sys::GetExplainExtensionState(output, id());
        sys::SetExplainExtensionState(output, id(), dangling_mut());
        (state != dangling_mut()).then(|| pg::executor::Executor::from_raw(state.cast()))
    }
}
