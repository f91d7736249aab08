//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;
use core::ptr::null_mut;

use pg::Local;
use pg::pruning::{self, Bound, Parameters, Plan, Queries, Source, Statement, Table};
use pg::sys::{
    CachedPlan, CachedPlanSource, EState, List, ParamListInfo, PlannerInfo, Portal, RelOptInfo,
};

use super::feature::PRUNE_EARLY;
use super::planning::{self, Leave, Record};
use super::start::Caller;
use super::{binding, locking};

/// A caller of GetCachedPlan that runs the plan within this statement.
pub const PG_AMAPI_AT_ONCE: c_int = 1;
/// One that opens a cursor on it.
pub const PG_AMAPI_CURSOR: c_int = 2;
/// One that binds a portal, and then calls pg_amapi_prune_bound.
pub const PG_AMAPI_BIND: c_int = 3;

/// Who is about to call `GetCachedPlan`, or 0.
static CALLER: Local<c_int> = Local::new(0);

fn known(caller: c_int) -> Option<Caller> {
    match caller {
        PG_AMAPI_AT_ONCE => Some(Caller::AtOnce),
        PG_AMAPI_CURSOR => Some(Caller::Cursor),
        PG_AMAPI_BIND => Some(Caller::Bind),
        _ => None,
    }
}

/// For the patches: says who calls GetCachedPlan, which must be the very next thing to happen.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_prune_announce(caller: c_int) {
    CALLER.set(if PRUNE_EARLY.is_on() { caller } else { 0 });
}

/// For the patches: who has called GetCachedPlan, or 0 if its plan is not to be pruned early.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_prune_caller() -> c_int {
    let caller = CALLER.get();
    CALLER.set(0);
    caller
}

/// For the patches: further cursor options for planning these queries, which then run at once.
///
/// # Safety
///
/// `queries` is a list of `Query`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_once(queries: *mut List) -> c_int {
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
/// The arguments are those of GetCachedPlan, which has made `source` valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_options(
    source: *mut CachedPlanSource,
    parameters: ParamListInfo,
    caller: c_int,
    custom: bool,
) -> c_int {
    // SAFETY: The caller's promise.
    let (source, parameters) =
        unsafe { (Source::from_raw(source), Parameters::from_raw(parameters)) };
    known(caller).map_or(0, |caller| Leave::of(source, parameters, caller, custom).to_options())
}

/// For the patches: the list of dependencies that the planner begins with, given its cursor options.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_prune_begin(options: c_int) -> *mut List {
    if !PRUNE_EARLY.is_on() {
        return null_mut();
    }
    pruning::new_mark(Record::new(Leave::from_options(options)).pack())
}

/// For the patches: takes from `rel->live_parts` what the executor would prune as it starts.
///
/// # Safety
///
/// The planner has just set `live_parts`. `steps` makes the steps by which the executor would prune.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_partitions(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    steps: unsafe extern "C" fn(*mut RelOptInfo) -> *mut List,
) {
    // SAFETY: The caller's promise.
    planning::prune(unsafe { Table::new(root, rel, steps) });
}

/// For the patches: whether `plan` lacks partitions, and so must not be chosen a second time.
///
/// # Safety
///
/// `plan` has its statements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_single_use(plan: *mut CachedPlan) -> bool {
    // SAFETY: The caller's promise.
    planning::pruned_for(unsafe { Plan::from_raw(plan) }).is_some()
}

/// For the patches: what a custom plan of this cost adds to its source's total.
///
/// # Safety
///
/// `plan` has just been made for `source`, and is yet to be counted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_cost(
    source: *mut CachedPlanSource,
    plan: *mut CachedPlan,
    cost: f64,
) -> f64 {
    // SAFETY: The caller's promise.
    unsafe { planning::cost_to_add(Source::from_raw(source), Plan::from_raw(plan), cost) }
}

/// For the patches: does the work of CheckCachedPlan with fewer locks and returns true, or does nothing.
/// The generic plan is then to be used, even if the server had chosen a `custom` one.
///
/// # Safety
///
/// As for pg_amapi_prune_options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_lock(
    source: *mut CachedPlanSource,
    parameters: ParamListInfo,
    caller: c_int,
    custom: bool,
) -> bool {
    // SAFETY: The caller's promise.
    let (source, parameters) =
        unsafe { (Source::from_raw(source), Parameters::from_raw(parameters)) };
    known(caller).is_some_and(|caller| locking::lock(source, parameters, caller, custom))
}

/// For the patches: takes any lock that a pruned plan still lacks, and fails if that makes it invalid.
///
/// # Safety
///
/// ExecDoInitialPruning has just pruned `estate`, and nothing prunable is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_check(estate: *mut EState) {
    // SAFETY: The caller's promise.
    unsafe {
        let statement = Statement::from_raw((*estate).es_plannedstmt);
        locking::check(statement, || statement.unpruned_in(estate));
    }
}

/// For the patches: a Bind message has started `portal` with a plan of `source`.
///
/// # Safety
///
/// That is so, and every later message goes to pg_amapi_prune_message first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_bound(portal: Portal, source: *mut CachedPlanSource) {
    // SAFETY: The caller's promise. Each message that could drop `source` settles the portal first.
    unsafe {
        let portal = pruning::Portal::from_raw(portal);
        if PRUNE_EARLY.is_on() && portal.waiting_plan().and_then(binding::pruned_for).is_some() {
            Bound::remember(portal, source);
        }
    }
}

/// For the patches: the server is about to process a message of this type, or EOF.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_prune_message(type_: c_int) {
    // Describe, Flush, Sync and Terminate change nothing, and Execute has a call of its own.
    if u8::try_from(type_).is_ok_and(|it| !b"DHSXE".contains(&it)) {
        binding::settle(None, || ());
    }
}

/// For the patches: an Execute message is about to run `portal`.
///
/// # Safety
///
/// The pointer is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_prune_execute(portal: Portal) {
    // SAFETY: The caller's promise.
    let portal = unsafe { pruning::Portal::from_raw(portal) };
    binding::settle(Some(portal), || pg_amapi_prune_announce(PG_AMAPI_AT_ONCE));
}
