//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::{c_int, c_uint};
use core::ptr::null_mut;

use pg::explain::Explain;
use pg::sys::{
    self, CachedPlan, CachedPlanSource, EState, List, ParamListInfo, PlannerInfo, Portal,
    RelOptInfo,
};
use settings::PRUNE_EARLY;

use super::planning::{self, Leave, Record};
use super::server::{self, Bound, Plan, PortalId, Queries, Source, Statement, Table};
use super::start::Caller;
use super::{binding, locking};

/// The caller of `GetCachedPlanExtended`, if its plan may be pruned early.
fn caller(plan_use: sys::CachedPlanUse) -> Option<Caller> {
    match plan_use {
        _ if !PRUNE_EARLY.is_on() => None,
        sys::CACHED_PLAN_RUN_AT_ONCE => Some(Caller::AtOnce),
        sys::CACHED_PLAN_OPEN_CURSOR => Some(Caller::Cursor),
        sys::CACHED_PLAN_BIND_PORTAL => Some(Caller::Bind),
        _ => None,
    }
}

/// For the patches: further cursor options for planning these queries, which then run at once.
///
/// # Safety
///
/// `queries` is a list of `Query`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_once(queries: *mut List) -> c_int {
    if !PRUNE_EARLY.is_on() {
        return 0;
    }
    // SAFETY: The caller's promise.
    Leave(Caller::AtOnce.start(unsafe { Queries::from_raw(queries) })).to_options()
}

/// For the patches: further cursor options for a custom or a generic plan of `source`.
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
    caller(plan_use).map_or(0, |caller| Leave::of(source, caller, custom).to_options())
}

/// For the patches: the list of dependencies that the planner begins with, given its cursor options.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_prune_early_begin(options: c_int) -> *mut List {
    if !PRUNE_EARLY.is_on() {
        return null_mut();
    }
    server::new_mark(Record::new(Leave::from_options(options)).pack())
}

/// For the patches: takes from `rel->live_parts` what the executor would prune as it starts.
///
/// # Safety
///
/// The planner has just set `live_parts`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_partitions(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
) {
    // SAFETY: The caller's promise.
    planning::prune(unsafe { Table::new(root, rel) });
}

/// For the patches: whether `plan` lacks partitions, and so must not be chosen a second time.
///
/// # Safety
///
/// `plan` has its statements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_single_use(plan: *mut CachedPlan) -> bool {
    // SAFETY: The caller's promise.
    planning::pruned_for(unsafe { Plan::from_raw(plan) }).is_some()
}

/// For the patches: what a custom plan of this cost adds to its source's total.
///
/// # Safety
///
/// `plan` has just been made for `source`, and is yet to be counted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_cost(
    source: *mut CachedPlanSource,
    plan: *mut CachedPlan,
    cost: f64,
) -> f64 {
    // SAFETY: The caller's promise.
    unsafe {
        planning::cost_to_add(Source::from_raw(source, null_mut()), Plan::from_raw(plan), cost)
    }
}

/// For the patches: does the work of CheckCachedPlan with fewer locks and returns true, or does nothing.
/// The generic plan is then to be used, even if the server had chosen a `custom` one.
///
/// # Safety
///
/// As for pg_amapi_prune_early_options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_lock(
    source: *mut CachedPlanSource,
    parameters: ParamListInfo,
    plan_use: c_uint,
    custom: bool,
) -> bool {
    // SAFETY: The caller's promise.
    let source = unsafe { Source::from_raw(source, parameters) };
    caller(plan_use).is_some_and(|caller| locking::lock(source, caller, custom))
}

/// For the patches: takes any lock that a pruned plan still lacks, and fails if that makes it invalid.
///
/// # Safety
///
/// ExecDoInitialPruning has just pruned `estate`, and nothing prunable is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_check(estate: *mut EState) {
    // SAFETY: The caller's promise.
    unsafe {
        let statement = Statement::from_raw((*estate).es_plannedstmt);
        locking::check(statement, || server::lock_missing(statement, estate));
    }
}

/// For the patches: a Bind message has started `portal` with a plan of `source`.
///
/// # Safety
///
/// That is so, and every later message goes to pg_amapi_prune_early_message first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_early_bound(portal: Portal, source: *mut CachedPlanSource) {
    if PRUNE_EARLY.is_on() {
        // SAFETY: The caller's promise. Each message that could drop `source` settles the portal first.
        unsafe { Bound::remember(portal, source, |plan| binding::pruned_for(plan).is_some()) }
    }
}

/// For the patches: the server is about to process a message of this type, or EOF.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_prune_early_message(type_: c_int) {
    // Describe, Flush, Sync and Terminate change nothing, and Execute has a call of its own.
    if u8::try_from(type_).is_ok_and(|it| !b"DHSXE".contains(&it)) {
        binding::settle(None);
    }
}

/// For the patches: an Execute message is about to run `portal`.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_prune_early_execute(portal: Portal) {
    binding::settle(Some(PortalId(portal.addr())));
}

/// Adds the lines of `EXPLAIN (PG_AMAPI)`.
///
/// # Safety
///
/// `statement` is being explained.
pub unsafe fn explain(statement: *mut sys::PlannedStmt, output: Explain) {
    // SAFETY: The caller's promise.
    super::explain::describe(unsafe { Statement::from_raw(statement) }, output);
}
