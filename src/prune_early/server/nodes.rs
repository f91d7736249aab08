//! What the nodes of a plan cost, and which indexes they scan.

use core::iter::{once, repeat};

use pg::list::{List, tag};
use pg::sys::{self, Index, Oid, Plan};

use super::collect;
use super::expression::Expression;
use super::statement::Statement;

/// The top node of a plan, if that is a Limit whose rows were not known to the planner.
pub struct Limit<'a> {
    pub count: Expression<'a>,
    pub offset: Option<Expression<'a>>,
    /// The cost of its InitPlans, and that of its child until the first row.
    pub startup: f64,
    /// The further cost of all that child's rows.
    pub run: f64,
    pub rows: f64,
}

impl<'a> Statement<'a> {
    pub fn cost(self) -> f64 {
        // SAFETY: The statement's invariant, as in all that follow. A utility command has no plan.
        unsafe { self.get().planTree.as_ref() }.map_or(0.0, |top| top.total_cost)
    }

    #[inline]
    pub fn unknown_limit(self) -> Option<Limit<'a>> {
        let top = self.get().planTree;
        // SAFETY: The invariant, and the cast follows the tag.
        unsafe {
            let it =
                (!top.is_null() && tag(top) == sys::T_Limit).then(|| &*top.cast::<sys::Limit>())?;
            let [count, offset] = [it.limitCount, it.limitOffset]
                .map(|node| (!node.is_null()).then(|| Expression::from_raw(node)));
            let (count, child) = (count?, &*it.plan.lefttree);
            once(count).chain(offset).any(|value| value.constant().is_none()).then(|| Limit {
                count,
                offset,
                startup: init_cost(&it.plan) + child.startup_cost,
                run: child.total_cost - child.startup_cost,
                rows: child.plan_rows,
            })
        }
    }
}

/// The cost of each relation's scans by its position. At 0 is that of all others.
pub(super) fn scan_costs<'a>(statement: Statement<'a>) -> &'a [f64] {
    // SAFETY: The invariant.
    let relations = unsafe { List::from_raw(statement.get().rtable) }.cells().len();
    let costs = collect(relations + 1, repeat(0.0));
    // SAFETY: It is a node of the plan, and each cast follows the tag.
    for_each_node(statement, |plan| unsafe {
        let position = match tag(plan) {
            sys::T_SeqScan | sys::T_IndexScan | sys::T_IndexOnlyScan | sys::T_BitmapHeapScan => {
                (*plan.cast::<sys::Scan>()).scanrelid as usize
            }
            // That is part of its heap scan's cost.
            sys::T_BitmapIndexScan => return,
            _ if children(plan).next().is_none() => 0,
            _ => return,
        };
        // A node's cost includes that of its InitPlans, whose own scans are counted by themselves.
        costs[position] += ((*plan).total_cost - init_cost(plan)).max(0.0);
    });
    costs
}

/// Each index that is scanned, with the position of its table and in that order.
pub(super) fn indexes<'a>(statement: Statement<'a>) -> &'a [(Index, Oid)] {
    let mut count = 0;
    for_each_index(statement, |_| count += 1);
    let indexes = collect(count, repeat((0, 0)));
    for_each_index(statement, |index| {
        count -= 1;
        indexes[count] = index;
    });
    indexes.sort_unstable_by_key(|it| it.0);
    indexes
}

fn for_each_index(statement: Statement, mut visit: impl FnMut((Index, Oid))) {
    // SAFETY: It is a node of the plan, and each cast follows the tag.
    for_each_node(statement, |plan| unsafe {
        let index = match tag(plan) {
            sys::T_IndexScan => (*plan.cast::<sys::IndexScan>()).indexid,
            sys::T_IndexOnlyScan => (*plan.cast::<sys::IndexOnlyScan>()).indexid,
            sys::T_BitmapIndexScan => (*plan.cast::<sys::BitmapIndexScan>()).indexid,
            _ => return,
        };
        visit(((*plan.cast::<sys::Scan>()).scanrelid, index));
    });
}

fn for_each_node(statement: Statement, mut visit: impl FnMut(*mut Plan)) {
    /// # Safety
    ///
    /// `plan` is a node of a plan.
    unsafe fn walk(plan: *mut Plan, visit: &mut impl FnMut(*mut Plan)) {
        visit(plan);
        // SAFETY: The caller's promise, which holds for the children too.
        unsafe {
            sys::check_stack_depth();
            children(plan).for_each(|child| walk(child, visit));
        }
    }
    let it = statement.get();
    // SAFETY: The invariant. A subplan that is not used is null.
    unsafe {
        let tops = once(it.planTree).chain(List::from_raw(it.subplans).items());
        tops.filter(|top| !top.is_null()).for_each(|top| walk(top, &mut visit));
    }
}

/// # Safety
///
/// `plan` is a node of a plan, which outlasts the result.
unsafe fn children(plan: *mut Plan) -> impl Iterator<Item = *mut Plan> {
    // SAFETY: The caller's promise, and each cast follows the tag.
    unsafe {
        let (mut pair, mut list) = ([(*plan).lefttree, (*plan).righttree], core::ptr::null_mut());
        match tag(plan) {
            sys::T_Append => list = (*plan.cast::<sys::Append>()).appendplans,
            sys::T_MergeAppend => list = (*plan.cast::<sys::MergeAppend>()).mergeplans,
            sys::T_BitmapAnd => list = (*plan.cast::<sys::BitmapAnd>()).bitmapplans,
            sys::T_BitmapOr => list = (*plan.cast::<sys::BitmapOr>()).bitmapplans,
            sys::T_SubqueryScan => pair[0] = (*plan.cast::<sys::SubqueryScan>()).subplan,
            _ => {}
        }
        pair.into_iter().filter(|child| !child.is_null()).chain(List::from_raw(list).items())
    }
}

/// # Safety
///
/// `plan` is a node of a plan.
unsafe fn init_cost(plan: *const Plan) -> f64 {
    // SAFETY: The caller's promise.
    unsafe {
        let plans = List::from_raw((*plan).initPlan).items::<sys::SubPlan>();
        plans.map(|it| (*it).startup_cost + (*it).per_call_cost).sum()
    }
}
