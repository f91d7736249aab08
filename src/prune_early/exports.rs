//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::{c_int, c_uint};
use core::ptr::null_mut;

use pg::executor::Executor;
use pg::explain::Explain;
use pg::sys::{
    self, Bitmapset, CachedPlan, CachedPlanSource, EState, ExplainState, Index, List, Oid,
    ParamListInfo, PlannerGlobal, PlannerInfo, Query, RelOptInfo,
};
use settings::PRUNE_EARLY;

use super::leave::{Caller, Leave, Start};
use super::server::{
    self, Note, Notes, Owner, Parameters, Plan, Queries, Run, Source, Statement, Statements, Table,
};
use super::{by_ranges, check, generic, planning};

/// The caller that has this use for a plan, if that may be pruned early.
#[inline]
fn caller(plan_use: sys::CachedPlanUse) -> Option<Caller> {
    match plan_use {
        _ if !PRUNE_EARLY.is_on() => None,
        sys::CACHED_PLAN_RUN_AT_ONCE => Some(Caller::AtOnce),
        sys::CACHED_PLAN_OPEN_PORTAL => Some(Caller::Portal),
        _ => None,
    }
}

/// For the patches: further cursor options for planning these queries, which then run once.
///
/// # Safety
///
/// `queries` is a list of `Query`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_once(queries: *mut List, plan_use: c_uint) -> c_int {
    // SAFETY: The caller's promise.
    let queries = unsafe { Queries::from_raw(queries) };
    caller(plan_use).map_or(0, |caller| Leave::once(queries, caller).to_options())
}

/// For the patches: the same for a query that is to be explained.
///
/// # Safety
///
/// The arguments are those of standard_ExplainOneQuery.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_explain(
    query: *mut Query,
    output: *mut ExplainState,
) -> c_int {
    // SAFETY: The caller's promise.
    unsafe {
        if !PRUNE_EARLY.is_on() && !crate::explain::is_asked(output) {
            return 0;
        }
        let queries = Queries::from_raw(sys::lappend(null_mut(), query.cast()));
        Leave::once(queries, Caller::AtOnce).to_options()
    }
}

/// For the patches: the cursor options for a custom or a generic plan of `source`.
///
/// # Safety
///
/// The arguments are those of GetCachedPlanExtended, which has made `source` valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_options(
    source: *mut CachedPlanSource,
    parameters: ParamListInfo,
    plan_use: c_uint,
    custom: bool,
) -> c_int {
    // SAFETY: The caller's promise.
    let source = unsafe { Source::from_raw(source, parameters) };
    let leave = caller(plan_use).map_or(Leave::NONE, |caller| Leave::of(source, caller, custom));
    source.options() | leave.to_options()
}

/// For the patches: notes the cursor options of a plan that runs once.
///
/// # Safety
///
/// The planner has just filled `glob` in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_begin(glob: *mut PlannerGlobal, options: c_int) {
    // SAFETY: The caller's promise.
    unsafe { Notes::begin(glob) }.add(Note::Leave(options, Owner::current()));
    check::begin();
}

/// For the patches: takes from `rel->live_parts` what this execution will not need. Those that must still be
/// locked stay, and are returned.
///
/// # Safety
///
/// The planner has just set `live_parts`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_partitions(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
) -> *mut Bitmapset {
    // SAFETY: The caller's promise.
    let table = unsafe { Table::new(root, rel) };
    if PRUNE_EARLY.is_on() || table.notes().is_some() {
        planning::prune(table).into_raw()
    } else {
        null_mut()
    }
}

/// For the patches: whether every table of this plan has been pruned by all that the executor would start with.
///
/// # Safety
///
/// The planner is at work on `root`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_is_complete(root: *mut PlannerInfo) -> bool {
    // SAFETY: The caller's promise.
    PRUNE_EARLY.is_on()
        && unsafe { Notes::among((*(*root).glob).invalItems) }.is_some_and(planning::is_complete)
}

/// For the patches: whether `plan` must not be chosen a second time.
///
/// # Safety
///
/// `plan` has its statements, and was made for these parameters if it is a custom plan.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_single_use(
    plan: *mut CachedPlan,
    parameters: ParamListInfo,
) -> bool {
    // SAFETY: The caller's promise.
    let statement = unsafe { Plan::from_raw(plan) }.statements().only();
    statement.is_some_and(|it| planning::is_single_use(it, !parameters.is_null()))
}

/// For the patches: whether the runs of this plan may prune `rel` by key ranges.
///
/// # Safety
///
/// `rel` is a partitioned table of `root` whose partitions have been planned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_has_conditions(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
) -> bool {
    let mut has_any = false;
    if PRUNE_EARLY.is_on() {
        // SAFETY: The caller's promise.
        planning::conditions(unsafe { Table::new(root, rel) }, |_| has_any = true);
    }
    has_any
}

/// For the patches: notes by which conditions, for a table whose position in the plan is `rti + rtoffset`.
///
/// # Safety
///
/// The same, for the relation `rti`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_conditions(
    root: *mut PlannerInfo,
    rti: Index,
    rtoffset: c_int,
) {
    if PRUNE_EARLY.is_on() {
        // SAFETY: The caller's promise.
        let table = unsafe { Table::new(root, *(*root).simple_rel_array.add(rti as usize)) };
        let position = rti + rtoffset as Index;
        planning::conditions(table, |it| table.begin_notes().add(Note::Condition(position, it)));
    }
}

/// For the patches: removes from the results of initial pruning the subplans that key ranges rule out.
///
/// # Safety
///
/// ExecDoInitialPruning has just filled those results in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_start(estate: *mut EState) {
    if PRUNE_EARLY.is_on() {
        // SAFETY: The executor's state has its plan and the results of pruning by now.
        generic::prune(unsafe { Executor::from_raw(estate) });
    }
}

/// For the patches: whether pg_amapi_prune_early_holds could say no.
///
/// # Safety
///
/// `statements` is a list of `PlannedStmt`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_needs_check(statements: *mut List) -> bool {
    // SAFETY: The caller's promise.
    check::relied_on(unsafe { Statements::from_raw(statements) }).is_some()
}

/// For the patches: whether all that the plan's pruning relied on is still so. If not, it must not be run.
///
/// # Safety
///
/// The same. The snapshot that they would run with is active, and `parameters` is null or has their values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_holds(
    statements: *mut List,
    parameters: ParamListInfo,
) -> bool {
    // SAFETY: The caller's promise.
    let (statements, parameters) =
        unsafe { (Statements::from_raw(statements), Parameters::from_raw(parameters)) };
    if check::holds(statements, parameters) {
        return true;
    }
    for statement in statements.iter() {
        if planning::leave(statement.notes()).0 == Ok(Start::AtOnce) {
            // SAFETY: Such a plan is checked as soon as it is made, and the caller now drops it.
            unsafe { statement.unlock_partitions() }
        }
    }
    false
}

/// For the patches: this relation's entry in the relcache is invalid, or every one if it is 0.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_prune_early_invalidate(relation: Oid) {
    by_ranges::invalidate(relation);
}

/// For the patches: whether a query lacks this partition, and has pruned one of its ancestors by key ranges.
///
/// # Safety
///
/// `estate` has been started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_ruled_out(
    estate: *mut EState,
    partition: Oid,
) -> bool {
    // SAFETY: An executor that has started has done initial pruning.
    server::is_ruled_out(unsafe { Executor::from_raw(estate) }, partition)
}

/// Adds the lines of `EXPLAIN (PG_AMAPI)` for the plan that `executor` has started.
pub fn explain(executor: Executor, output: Explain) {
    super::explain::describe(Statement::of(executor), Run::notes_of(executor), output);
}
