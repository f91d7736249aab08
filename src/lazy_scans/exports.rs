//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;
use core::ptr::{self, null_mut};

use pg::executor;
use pg::explain::Explain;
use pg::memory::Context;
use pg::sys::{self, List, MemoryContext, Plan, PlanState};
use registry::settings::LAZY_SCANS;

use super::server::{self, StartingQuery};
use super::siblings::Siblings;

/// What the children of one Append or MergeAppend have in common. It is in their query's memory.
pub struct PgAmapiSiblings<'q> {
    /// This is lent out only while their parent is being started.
    query: StartingQuery<'q>,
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
    // SAFETY: The executor is starting `parent`, in the query's memory context, and `outer` is null or from this
    // function.
    let (query, again, outer) = unsafe {
        let outer = outer.as_ref();
        let merged = (*parent).type_ == sys::T_MergeAppendState
            || outer.is_some_and(|outer| outer.query.is_merged());
        let query = || StartingQuery::new((*parent).state, eflags, merged);
        (query(), query(), outer)
    };
    let siblings = Siblings::new(&query, outer.map(|outer| &outer.siblings));
    ptr::from_mut(query.context().alloc(PgAmapiSiblings { query: again, siblings }))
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
    // SAFETY: The siblings are from `pg_amapi_lazy_scans_siblings`, and `plan` is part of their query's plan.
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
    // SAFETY: The list is of `PlannedStmt`s, and the plan cache keeps their context during this call.
    unsafe { server::add_match_cache(statements, Context::from_raw(context)) }
}

/// Adds an Append's or a MergeAppend's lines of `EXPLAIN (PG_AMAPI)`.
pub fn explain(node: executor::PlanState, _: pg::node::List, output: Explain) {
    // SAFETY: Each cast follows the tag, and the server keeps what `pg_amapi_lazy_scans_siblings` has given it.
    let all = unsafe {
        let siblings = match (*node.as_ptr()).type_ {
            sys::T_AppendState => (*node.as_ptr().cast::<sys::AppendState>()).as_siblings,
            sys::T_MergeAppendState => (*node.as_ptr().cast::<sys::MergeAppendState>()).ms_siblings,
            _ => return,
        };
        siblings.cast::<PgAmapiSiblings>().as_ref()
    };
    match (all, LAZY_SCANS.obstacle()) {
        (Some(all), _) => all.siblings.counts.explain(output),
        (None, Some(off)) => output.text(c"Lazy Scans Inactive", off),
        (None, None) => {}
    }
}
