//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;
use core::ptr::{self, null_mut};

use pg::explain::Explain;
use pg::sys::{self, List, MemoryContext, Plan, PlanState};
use settings::LAZY_SCANS;

use super::server::{self, Query};
use super::siblings::Siblings;

/// What the children of one Append or MergeAppend have in common. It is in their query's memory.
pub struct PgAmapiSiblings<'q> {
    /// This is lent out only while their parent is being started.
    query: Query<'q>,
    siblings: Siblings<'q>,
}

/// For the patches: an Append or a MergeAppend is about to start its children. Returns NULL if lazy
/// scans are off.
///
/// # Safety
///
/// `parent` is being started with `eflags`, and has its plan and its EState. `outer` is NULL, or
/// the siblings of which it is itself one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_lazy_scans_siblings<'q>(
    parent: *mut PlanState,
    eflags: c_int,
    outer: *mut PgAmapiSiblings<'q>,
) -> *mut PgAmapiSiblings<'q> {
    if !LAZY_SCANS.is_on() {
        return null_mut();
    }
    // SAFETY: The caller's promise.
    let (query, again, outer) = unsafe {
        let outer = outer.as_ref();
        let merged = (*parent).type_ == sys::T_MergeAppendState
            || outer.is_some_and(|outer| outer.query.is_merged());
        let query = || Query::new((*parent).state, eflags, merged);
        (query(), query(), outer)
    };
    let siblings = Siblings::new(&query, outer.map(|outer| &outer.siblings));
    ptr::from_ref(query.keep(PgAmapiSiblings { query: again, siblings })).cast_mut()
}

/// For the patches: ExecInitNode for one of those children.
///
/// # Safety
///
/// Their parent is still being started, and `plan` is one of its children.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_lazy_scans_start(
    siblings: *mut PgAmapiSiblings,
    plan: *mut Plan,
) -> *mut PlanState {
    // SAFETY: The caller's promise.
    let (all, plan) = unsafe { (&*siblings, server::Plan::from_raw(plan)) };
    all.siblings.start(&all.query, plan).as_ptr()
}

/// For the patches: a generic plan has been made, which has these statements.
///
/// # Safety
///
/// `context` is the plan's own, and the statements are in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_lazy_scans_generic_plan(
    statements: *mut List,
    context: MemoryContext,
) {
    // SAFETY: The caller's promise.
    unsafe { server::remember_twins(statements, context) }
}

/// Adds the lines of `EXPLAIN (PG_AMAPI)`, and says whether lazy scans were on as the node started.
///
/// # Safety
///
/// `node` is an Append or a MergeAppend that has been started.
pub unsafe fn explain(node: *mut PlanState, output: Explain) -> bool {
    // SAFETY: The caller's promise. The server keeps what `pg_amapi_lazy_scans_siblings` has given it.
    let all = unsafe {
        let siblings = match (*node).type_ {
            sys::T_AppendState => (*node.cast::<sys::AppendState>()).as_siblings,
            _ => (*node.cast::<sys::MergeAppendState>()).ms_siblings,
        };
        siblings.cast::<PgAmapiSiblings>().as_ref()
    };
    all.inspect(|all| all.siblings.tally.explain(output)).is_some()
}
