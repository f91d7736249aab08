//! The C ABI. cbindgen copies these comments into the header. A `mode` is a PruneMode.

use core::ffi::{c_int, c_uint};
use core::ptr::null_mut;

use pg::executor::Executor;
use pg::expression::ParamList;
use pg::sys::{
    Bitmapset, CachedPlanSource, EState, ExplainState, Index, List, Oid, ParamListInfo,
    PlannerGlobal, PlannerInfo, Query, RelOptInfo,
};
use pg::{memory, node};
use registry::settings::PRUNE_EARLY;

use super::mode::PruneMode;
use super::server::{
    self, Condition, GenericRun, PlanSource, PlannerTable, PruneAssumptions, Queries, Statement,
};
use super::{by_ranges, check, generic, planning};

/// The caller's mode, if that allows pruning and the setting is on.
fn offered(mode: c_uint) -> Option<PruneMode> {
    Some(PruneMode::from_options(mode as c_int))
        .filter(|&mode| PRUNE_EARLY.is_on() && mode != PruneMode::Reused)
}

/// For the patches: the mode in which to plan these queries, which run once in at best `mode`.
///
/// # Safety
///
/// `queries` is a list of `Query`s, whose tables are locked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_once(queries: *mut List, mode: c_uint) -> c_uint {
    // SAFETY: The rewriter has made the list, and has locked its tables.
    let queries = unsafe { Queries::from_raw(queries) };
    offered(mode).map_or(PruneMode::Reused, |mode| planning::mode_for_one_run(queries, mode))
        as c_uint
}

/// For the patches: the mode in which to plan a query that is to be explained.
///
/// # Safety
///
/// The arguments are those of standard_ExplainOneQuery.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_explain(
    query: *mut Query,
    output: *mut ExplainState,
) -> c_uint {
    // SAFETY: EXPLAIN has parsed its options.
    if !PRUNE_EARLY.is_on() && !unsafe { pg::explain::has_option(output) } {
        return PruneMode::Reused as c_uint;
    }
    // SAFETY: The rewriter has made the query, and has locked its tables.
    let queries = unsafe { Queries::from_raw(node::list_of([query])) };
    planning::mode_for_one_run(queries, PruneMode::AtOnce) as c_uint
}

/// For the patches: the mode in which to make a custom or a generic plan of `source`.
///
/// # Safety
///
/// The arguments are those of GetCachedPlanExtended, which has made `source` valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_prepared(
    source: *mut CachedPlanSource,
    parameters: ParamListInfo,
    mode: c_uint,
    custom: bool,
) -> c_uint {
    // SAFETY: The plan cache has revalidated the statement, and keeps it and its parameters during this call.
    let source = unsafe { PlanSource::from_raw(source, parameters) };
    offered(mode)
        .map_or(PruneMode::Reused, |mode| planning::mode_for_prepared(source, mode, custom))
        as c_uint
}

/// For the patches: gives a plan that runs once its assumptions, with the mode from these cursor options.
///
/// # Safety
///
/// The planner has just filled `glob` in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_begin(glob: *mut PlannerGlobal, options: c_int) {
    // SAFETY: The planner is at work on `glob`, which has no assumptions yet.
    unsafe { PruneAssumptions::add_to_plan(glob, PruneMode::from_options(options)) };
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
    // SAFETY: The planner has locked the partitioned table, and has pruned it by constants.
    let table = unsafe { PlannerTable::new(root, rel) };
    if !PRUNE_EARLY.is_on() && table.assumptions().is_none() {
        return null_mut();
    }
    planning::prune(table).map_or(null_mut(), |lock_only| lock_only.into_raw())
}

/// For the patches: whether every table of this plan has been pruned by all that the executor would start with.
///
/// # Safety
///
/// The planner is at work on `root`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_is_complete(root: *mut PlannerInfo) -> bool {
    // SAFETY: The list is the plan's dependencies so far, which the planner keeps.
    PRUNE_EARLY.is_on()
        && unsafe { PruneAssumptions::among((*(*root).glob).invalItems) }
            .is_some_and(planning::is_complete)
}

/// For the patches: whether a cached plan must not be chosen a second time.
///
/// # Safety
///
/// `statements` is its list of `PlannedStmt`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_single_use(
    statements: *mut List,
    custom: bool,
) -> bool {
    // SAFETY: The plan cache keeps the statements during this call.
    unsafe { Statement::only(statements) }.is_some_and(|it| planning::is_single_use(it, custom))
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
    // SAFETY: The planner keeps `root`. The one by which `partition_scan` asks for the steps alone has no query.
    if PRUNE_EARLY.is_on() && !unsafe { (*root).parse }.is_null() {
        // SAFETY: The planner has locked the partitioned table, and has pruned it by constants.
        planning::conditions(unsafe { PlannerTable::new(root, rel) }, |_| has_any = true);
    }
    has_any
}

/// For the patches: records those conditions, for a table whose index in the plan's range table is `rti + rtoffset`.
///
/// # Safety
///
/// The relation `rti` is a partitioned table of `root` whose partitions have been planned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_conditions(
    root: *mut PlannerInfo,
    rti: Index,
    rtoffset: c_int,
) {
    if PRUNE_EARLY.is_on() {
        // SAFETY: The planner has a relation for `rti`, which it has locked and has pruned by constants.
        let table = unsafe { PlannerTable::new(root, *(*root).simple_rel_array.add(rti as usize)) };
        let rt_index = rti + rtoffset as Index;
        let add = |it| table.begin_assumptions().add_condition(Condition { rt_index, ..it });
        planning::conditions(table, add);
    }
}

/// For the patches: removes from the results of initial pruning the subplans that key ranges rule out.
///
/// # Safety
///
/// ExecDoInitialPruning has just filled those results in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_start(estate: *mut EState) {
    if !PRUNE_EARLY.is_on() {
        return;
    }
    // SAFETY: The executor has its plan and the results of pruning, and has started no node.
    if let Some(run) = unsafe { GenericRun::begin(Executor::from_raw(estate)) } {
        generic::prune(run);
    }
}

/// For the patches: whether pg_amapi_prune_early_start has removed any, which parallel workers would not know.
///
/// # Safety
///
/// The executor has been started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_has_pruned(estate: *mut EState) -> bool {
    // SAFETY: The executor has been started, and lasts for this call.
    generic::is_pruned(unsafe { Executor::from_raw(estate) })
}

/// For the patches: whether pg_amapi_prune_early_holds could say no.
///
/// # Safety
///
/// `statements` is a list of `PlannedStmt`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_needs_check(statements: *mut List) -> bool {
    // SAFETY: The portal keeps the statements during this call.
    unsafe { Statement::only(statements) }.and_then(check::to_check).is_some()
}

/// For the patches: whether all that the plan's pruning has assumed is still so. If not, the plan must not be run.
///
/// # Safety
///
/// `statements` is a list of `PlannedStmt`s. The snapshot that they would run with is active, and `parameters` is
/// null or has their values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_holds(
    statements: *mut List,
    parameters: ParamListInfo,
) -> bool {
    // SAFETY: The caller keeps the statements and their parameters during this call.
    let (statement, parameters) =
        unsafe { (Statement::only(statements), ParamList::from_raw(parameters)) };
    let Some((statement, assumptions)) = statement.zip(statement.and_then(check::to_check)) else {
        return true;
    };
    let holds = memory::with_current(|scratch| check::holds(assumptions, parameters, scratch));
    if !holds && assumptions.mode() == PruneMode::AtOnce {
        // SAFETY: Such a plan is checked as soon as it is made, and the caller now drops it.
        unsafe { server::unlock_partitions(statement, assumptions) }
    }
    holds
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
