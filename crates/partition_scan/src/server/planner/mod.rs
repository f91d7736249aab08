//! The planner's hooks, and what one statement's planning has done so far.

mod locks;
mod paths;
mod plan;
mod ranges;
mod steps;
mod table;
mod tree;

use core::cell::Cell;
use core::ffi::{CStr, c_char, c_int};
use core::iter::successors;
use core::ptr::{self, null, null_mut};

use pg::executor::Executor;
use pg::explain::{self, Explain};
use pg::memory::Context;
use pg::node::{self, List};
use pg::sys::{self, ParamListInfo, PlannedStmt, PlannerInfo, Query, RangeTblEntry, RelOptInfo};
use pg::{Local, partition};
use registry::settings::PARTITION_SCAN;
use table::Table;

use super::cache::{self, Cache};
use crate::counters::{PLANNED, PLANNED_AGAIN};
use crate::reason::Reason;
use crate::rule;

/// What locking a partition costs each run, in operators. The plan cache charges 1,000 for planning a relation, and must not
/// prefer a generic plan that locks many partitions to a custom one that plans a few.
const LOCKING: f64 = 80.0;
/// The cache of a plan's dependency that no invalidation can match. Its hash value is a [`Reason`].
const REASON_CACHE: c_int = -0x616d;
/// The label of that reason in `EXPLAIN`.
const NO_SCAN: &CStr = c"No Partition Scan";

static NEXT_PLANNER: Local<sys::planner_hook_type> = Local::new(None);
static NEXT_RELATION_INFO: Local<sys::get_relation_info_hook_type> = Local::new(None);
static NEXT_STATISTICS: Local<sys::get_relation_stats_hook_type> = Local::new(None);
static NEXT_PATHS: Local<sys::set_rel_pathlist_hook_type> = Local::new(None);
static HAS_INNER_HOOKS: Local<bool> = Local::new(false);
/// The innermost planning that may use the node, or null.
static PLANNING: Local<*const Planning<'static>> = Local::new(null());

/// One call of the planner. All that it has lies in the planner's memory, or in the cache.
struct Planning<'p> {
    context: Context<'p>,
    cache: &'p Cache<'p>,
    /// Tells this call's hooks from those of any call within it.
    global: Cell<*mut sys::PlannerGlobal>,
    /// The partitioned table that is being expanded, once it has been looked at.
    last_seen: Cell<*mut RelOptInfo>,
    /// The last of the tables that are planned once.
    tables: Cell<Option<&'p Table<'p>>>,
    /// Why another was not.
    reason: Cell<Option<Reason>>,
    /// Why the plan must not be used.
    rejection: Cell<Option<Reason>>,
}

impl<'p> Planning<'p> {
    /// # Safety
    ///
    /// The planner is at work on `root` during `'p`.
    unsafe fn of(root: *mut PlannerInfo) -> Option<&'p Self> {
        // SAFETY: The variable is set only while `try_node` has the planning on its stack.
        let (planning, global) = unsafe { (PLANNING.get().cast::<Self>().as_ref()?, (*root).glob) };
        // SAFETY: The planner is at work on `root`.
        let is_in_our_memory = unsafe { (*root).planner_cxt } == planning.context.as_ptr();
        // A function that the planner folds may plan any statement before ours has come to a table. It does so in its own memory.
        if planning.global.get().is_null() && is_in_our_memory {
            planning.global.set(global);
        }
        (planning.global.get() == global).then_some(planning)
    }

    fn tables(&self) -> impl Iterator<Item = &'p Table<'p>> {
        successors(self.tables.get(), |table| table.previous)
    }

    fn reject(&self, reason: Reason) {
        self.rejection.set(self.rejection.get().or(Some(reason)));
    }
}

pub fn hook() {
    // SAFETY: Only this thread uses the hook's variable.
    NEXT_PLANNER.set(unsafe { (&raw mut sys::planner_hook).replace(Some(planner)) });
}

/// These are set this late so that they cost nothing until then, and so that an extension cannot have replaced them unchained.
fn set_inner_hooks() {
    if !HAS_INNER_HOOKS.get() {
        HAS_INNER_HOOKS.set(true);
        // SAFETY: Only this thread uses the hooks' variables.
        unsafe {
            NEXT_RELATION_INFO
                .set((&raw mut sys::get_relation_info_hook).replace(Some(relation_info)));
            NEXT_STATISTICS.set((&raw mut sys::get_relation_stats_hook).replace(Some(statistics)));
            NEXT_PATHS.set((&raw mut sys::set_rel_pathlist_hook).replace(Some(paths)));
        }
    }
}

/// # Safety
///
/// As for `planner_hook`.
unsafe extern "C" fn planner(
    query: *mut Query,
    text: *const c_char,
    options: c_int,
    parameters: ParamListInfo,
) -> *mut PlannedStmt {
    // SAFETY: The next hook takes the arguments that ours was given, and any copy of the query.
    unsafe {
        let plan = move |query| {
            NEXT_PLANNER.get().unwrap_or(sys::standard_planner)(query, text, options, parameters)
        };
        if !PARTITION_SCAN.is_on() || !partition::may_be_in(query.cast()) {
            return plan(query);
        }
        match check_statement(&*query, text, options as u32) {
            Ok(()) => try_node(query, plan),
            Err(reason) => with_reason(plan(query), reason),
        }
    }
}

/// # Safety
///
/// The planner has been given `query`, and `text` is null or a C string.
unsafe fn check_statement(query: &Query, text: *const c_char, options: u32) -> Result<(), Reason> {
    if query.commandType != sys::CMD_SELECT || query.hasModifyingCTE || !query.rowMarks.is_null() {
        return Err(Reason::Writes);
    }
    // A cursor that does not say so can be moved backwards if its plan can, as stock's often does.
    let is_cursor = options & (sys::CURSOR_OPT_FAST_PLAN | sys::CURSOR_OPT_SCROLL) != 0;
    if is_cursor && options & sys::CURSOR_OPT_NO_SCROLL == 0 {
        return Err(Reason::Cursor);
    }
    // SAFETY: Both are C strings.
    if !text.is_null() && !unsafe { libc::strstr(text, c"/*+".as_ptr()) }.is_null() {
        return Err(Reason::Hinted);
    }
    // Seeing this now saves copying the query.
    // SAFETY: The planner's caller has locked the query's tables.
    rule::unless(unsafe { partition::is_named_by(query) }, Reason::Few)
}

/// Whether another extension's boolean setting exists, and is on.
fn is_on(setting: &CStr) -> bool {
    // SAFETY: The result is null or a C string.
    unsafe {
        let value = sys::GetConfigOption(setting.as_ptr(), true, false);
        !value.is_null() && CStr::from_ptr(value) == c"on"
    }
}

/// Plans the query with the node allowed, and again without if that plan is rejected.
///
/// # Safety
///
/// `plan` plans `query` or a copy of it, in the current memory context.
unsafe fn try_node(
    query: *mut Query,
    plan: impl Fn(*mut Query) -> *mut PlannedStmt + Copy,
) -> *mut PlannedStmt {
    set_inner_hooks();
    // SAFETY: Only a planning has references into the cache, and `PLANNING` is null unless there is one further up the stack. The
    // current context belongs to the planner's caller.
    unsafe {
        if PLANNING.get().is_null() {
            cache::drop_if_wasteful();
        }
        let planning = Planning {
            context: Context::current(),
            cache: Cache::get(),
            global: Cell::new(null_mut()),
            last_seen: Cell::new(null_mut()),
            tables: Cell::new(None),
            reason: Cell::new(None),
            rejection: Cell::new(None),
        };
        // The planner scribbles on its input.
        let copy = sys::copyObjectImpl(query.cast()).cast::<Query>();
        let (variable, value) =
            (PLANNING.as_ptr().cast(), ptr::from_ref(&planning).cast_mut().cast());
        let call =
            |function, argument| sys::amapi_shim_call_with(variable, value, function, argument);
        let statement = pg::error::catching(move || plan(query), call).expect("no error is caught");

        // Without our paths, a plan would read only the stand-in.
        if planning.tables().any(|table| !table.has_paths.get()) {
            planning.reject(Reason::NoPath);
        }
        if let Some(reason) = planning.rejection.get() {
            PLANNED_AGAIN.add(1);
            planning.tables().for_each(|table| table.tree.prepare_for_stock());
            return with_reason(plan_again(copy, plan), reason);
        }
        let mut added = &[][..];
        for table in planning.tables() {
            PLANNED.add(1);
            // A query for `min` and `max` plans the same table several times.
            if table.is_alone && table.tree.locked != added {
                table.tree.add_to_plan(&mut *statement, planning.context);
                added = table.tree.locked;
            }
            (*(*statement).planTree).total_cost +=
                table.tree.leaves.len() as f64 * LOCKING * sys::cpu_operator_cost;
        }
        planning.reason.get().map_or(statement, |reason| with_reason(statement, reason))
    }
}

/// # Safety
///
/// `plan` plans `query`.
unsafe fn plan_again(
    query: *mut Query,
    plan: impl Fn(*mut Query) -> *mut PlannedStmt,
) -> *mut PlannedStmt {
    // SAFETY: The query and its plan are ours alone.
    unsafe {
        let id = (*query).queryId;
        // If its hook comes after ours, it has counted the first planning. It counts no query that has no ID.
        if is_on(c"pg_stat_statements.track_planning") {
            (*query).queryId = 0;
        }
        let statement = plan(query);
        (*statement).queryId = id;
        statement
    }
}

/// Counts the reason, and leaves it with the plan for `EXPLAIN`. No field of a plan's is free for that, and its dependencies are
/// copied with it.
///
/// # Safety
///
/// `statement` is a new plan in the current memory context.
unsafe fn with_reason(statement: *mut PlannedStmt, reason: Reason) -> *mut PlannedStmt {
    reason.count();
    explain::notice_in_place_of_option(NO_SCAN, Reason::WORDS[reason as usize]);
    let item =
        sys::PlanInvalItem { cacheId: REASON_CACHE, hashValue: reason as u32, ..node::blank() };
    // SAFETY: The item lasts as long as the plan.
    unsafe {
        let item = ptr::from_mut(Context::current().alloc(item));
        (*statement).invalItems = sys::lappend((*statement).invalItems, item.cast());
    }
    statement
}

/// Says why a table of this plan was left to stock.
pub fn explain_reason(executor: Executor, output: Explain) {
    // SAFETY: A plan's dependencies are nodes, which last as long as it does.
    let reason = unsafe {
        let items = List::from_raw(executor.statement().invalItems).items::<sys::Node>();
        items
            .filter_map(|it| node::cast::<sys::PlanInvalItem>(it))
            .find(|it| it.cacheId == REASON_CACHE)
    };
    if let Some(reason) = reason {
        output.text(NO_SCAN, Reason::WORDS[reason.hashValue as usize]);
    }
}

/// # Safety
///
/// As for `get_relation_info_hook`.
unsafe extern "C" fn relation_info(
    root: *mut PlannerInfo,
    oid: sys::Oid,
    is_parent: bool,
    rel: *mut RelOptInfo,
) {
    // SAFETY: The planner is building `rel`, and has built each relation above it.
    unsafe {
        if let Some(next) = NEXT_RELATION_INFO.get() {
            next(root, oid, is_parent, rel);
        }
        let Some(planning) = Planning::of(root) else { return };
        let partitioned =
            table::ancestors(root, rel).take_while(|&it| !(*it).part_scheme.is_null());
        let Some(top) = partitioned.last() else { return };
        if is_parent || planning.last_seen.replace(top) == top {
            return;
        }
        match Table::take_over(planning, root, top, rel) {
            Ok(table) => planning.tables.set(Some(table)),
            Err(reason) => planning.reason.set(planning.reason.get().or(Some(reason))),
        }
    }
}

/// # Safety
///
/// As for `get_relation_stats_hook`.
unsafe extern "C" fn statistics(
    root: *mut PlannerInfo,
    entry: *mut RangeTblEntry,
    column: sys::AttrNumber,
    result: *mut sys::VariableStatData,
) -> bool {
    // SAFETY: The planner is at work on `root`, and has `result` for us to fill in.
    unsafe {
        let table = Planning::of(root)
            .and_then(|it| it.tables().find(|table| table.stand_in_entry == entry));
        table.is_some_and(|table| table.give_statistics(column, &mut *result))
            || NEXT_STATISTICS.get().is_some_and(|next| next(root, entry, column, result))
    }
}

/// # Safety
///
/// As for `set_rel_pathlist_hook`.
unsafe extern "C" fn paths(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    index: sys::Index,
    entry: *mut RangeTblEntry,
) {
    // SAFETY: The planner has just made the paths of `rel`, and before those the paths of its children.
    unsafe {
        if let Some(next) = NEXT_PATHS.get() {
            next(root, rel, index, entry);
        }
        let Some(planning) = Planning::of(root) else { return };
        for table in planning.tables() {
            if rel == table.stand_in {
                paths::take_from_stand_in(table);
            } else if rel == table.rel {
                paths::give_to_table(table);
            }
        }
    }
}
