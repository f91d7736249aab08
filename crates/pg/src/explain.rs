//! An option of `EXPLAIN` that adds lines to a plan and to its nodes.

use core::ffi::{CStr, c_char};
use core::marker::PhantomData;
use core::ptr::{self, null_mut};

use crate::{Local, sys};

/// The library's one option, which takes a boolean.
pub struct ExplainOption {
    /// In lower case.
    pub name: &'static CStr,
    /// Called for each node of a plan, if the option is on.
    pub node: unsafe fn(*mut sys::PlanState, Explain),
    /// Likewise for each plan, after its nodes.
    pub statement: unsafe fn(*mut sys::PlannedStmt, Explain),
}

static OPTION: Local<Option<&ExplainOption>> = Local::new(None);
static HOOKED: Local<bool> = Local::new(false);
static NEXT_FOR_NODE: Local<sys::explain_per_node_hook_type> = Local::new(None);
static NEXT_FOR_PLAN: Local<sys::explain_per_plan_hook_type> = Local::new(None);

impl ExplainOption {
    /// Has `EXPLAIN` accept it. Call this once.
    pub fn register(&'static self) {
        debug_assert!(OPTION.get().is_none());
        OPTION.set(Some(self));
        // SAFETY: The name is static.
        unsafe { sys::RegisterExtensionExplainOption(self.name.as_ptr(), Some(parse)) }
    }

    fn id(&self) -> core::ffi::c_int {
        // SAFETY: The name is static.
        unsafe { sys::GetExplainExtensionId(self.name.as_ptr()) }
    }
}

/// # Safety
///
/// As for an `ExplainOptionHandler`.
unsafe extern "C" fn parse(
    output: *mut sys::ExplainState,
    value: *mut sys::DefElem,
    _: *mut sys::ParseState,
) {
    let Some(option) = OPTION.get() else { return };
    // SAFETY: The caller's promise, and one thread. Our state is only ever compared with null.
    unsafe {
        let on = if sys::defGetBoolean(value) { ptr::dangling_mut() } else { null_mut() };
        sys::SetExplainExtensionState(output, option.id(), on);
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
    output: *mut sys::ExplainState,
) {
    // SAFETY: The caller's promise.
    unsafe {
        if let Some(next) = NEXT_FOR_NODE.get() {
            next(node, ancestors, relationship, name, output);
        }
        if let Some(option) = chosen(output) {
            (option.node)(node, Explain(output, PhantomData));
        }
    }
}

/// # Safety
///
/// As for an `explain_per_plan_hook_type`.
unsafe extern "C" fn for_plan(
    statement: *mut sys::PlannedStmt,
    into: *mut sys::IntoClause,
    output: *mut sys::ExplainState,
    text: *const c_char,
    parameters: sys::ParamListInfo,
    environment: *mut sys::QueryEnvironment,
) {
    // SAFETY: The caller's promise.
    unsafe {
        if let Some(next) = NEXT_FOR_PLAN.get() {
            next(statement, into, output, text, parameters, environment);
        }
        if let Some(option) = chosen(output) {
            (option.statement)(statement, Explain(output, PhantomData));
        }
    }
}

/// The option, if it is on.
///
/// # Safety
///
/// The pointer is valid.
unsafe fn chosen(output: *mut sys::ExplainState) -> Option<&'static ExplainOption> {
    // SAFETY: The caller's promise.
    OPTION.get().filter(|it| !unsafe { sys::GetExplainExtensionState(output, it.id()) }.is_null())
}

/// The output of `EXPLAIN`, in any format.
///
/// # Invariants
///
/// It is within a node's or a plan's properties for `'a`.
#[derive(Clone, Copy)]
pub struct Explain<'a>(*mut sys::ExplainState, PhantomData<&'a ()>);

impl Explain<'_> {
    /// Adds a property that is text.
    pub fn text(self, label: &CStr, value: &CStr) {
        // SAFETY: The invariant.
        unsafe { sys::ExplainPropertyText(label.as_ptr(), value.as_ptr(), self.0) }
    }

    /// Adds a property that is a number.
    pub fn count(self, label: &CStr, value: u32) {
        // SAFETY: The invariant.
        unsafe { sys::ExplainPropertyUInteger(label.as_ptr(), ptr::null(), value.into(), self.0) }
    }
}
