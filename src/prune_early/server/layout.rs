//! What is the same for every run of a generic plan: which relations can be pruned, by what, and their costs.

use core::iter::once;
use core::slice;

use pg::list::{List, tag};
use pg::sys::{self, PartitionPruneInfo, PartitionedRelPruneInfo};

use super::cached::Plan;
use super::condition::Condition;
use super::notes::Note;
use super::set::Set;
use super::statement::Statement;

/// A statement whose Appends can be pruned.
///
/// # Invariants
///
/// `statement` is part of any `plan`. `fixed` has the position of each of its relations that is opened
/// however they are pruned.
pub struct Layout<'a> {
    pub(super) statement: Statement<'a>,
    /// Without one, the statement has all its locks already.
    pub(super) plan: Option<Plan<'a>>,
    pub(super) fixed: Set,
    /// With the position of each one's table, and in that order.
    conditions: &'a [(sys::Index, Condition<'a>)],
    /// The cost of each relation's scans by its position. At 0 is that of all others.
    costs: &'a [f64],
    total: f64,
}

impl<'a> Layout<'a> {
    /// That of a statement which has all its locks.
    pub fn of(statement: Statement<'a>) -> Self {
        Self::new(statement, None)
    }

    pub(super) fn new(statement: Statement<'a>, plan: Option<Plan<'a>>) -> Self {
        let costs = scan_costs(statement);
        let (fixed, conditions) = (fixed(statement), conditions(statement));
        Self { statement, plan, fixed, conditions, costs, total: costs.iter().sum() }
    }

    pub fn statement(&self) -> Statement<'a> {
        self.statement
    }

    /// Those of the table at this position.
    pub(super) fn conditions(&self, position: sys::Index) -> Conditions<'a> {
        let [start, end] =
            [position, position + 1].map(|at| self.conditions.partition_point(|it| it.0 < at));
        self.conditions[start..end].iter().map(|it| it.1)
    }

    /// The plan's cost if only the relations at these positions are scanned. All that lies above the scans is
    /// taken to shrink as they do.
    pub(super) fn cost(&self, positions: &Set) -> f64 {
        if self.total == 0.0 {
            return f64::INFINITY;
        }
        let left: f64 =
            once(0).chain(positions.members()).map(|position| self.costs[position]).sum();
        // SAFETY: The statement's invariant.
        unsafe { (*self.statement.get().planTree).total_cost * left / self.total }
    }
}

pub type Conditions<'a> = core::iter::Map<
    slice::Iter<'a, (sys::Index, Condition<'a>)>,
    fn(&(sys::Index, Condition<'a>)) -> Condition<'a>,
>;

/// One for each Append or MergeAppend that can be pruned.
pub(super) fn appends<'a>(
    statement: Statement<'a>,
) -> impl Iterator<Item = &'a PartitionPruneInfo> {
    // SAFETY: The statement's invariant, as in all that follow.
    unsafe { List::from_raw(statement.get().partPruneInfos).items().map(|it| &*it) }
}

/// The partitioned tables under it. Each tree is a list of one that comes first, and of its descendants.
pub(super) fn trees(append: &PartitionPruneInfo) -> impl Iterator<Item = List<'_>> {
    // SAFETY: The invariant.
    unsafe { List::from_raw(append.prune_infos).items().map(|it| List::from_raw(it)) }
}

fn tables(append: &PartitionPruneInfo) -> impl Iterator<Item = (usize, &PartitionedRelPruneInfo)> {
    // SAFETY: The invariant.
    trees(append).flat_map(|tree| tree.items().map(|it| unsafe { &*it }).enumerate())
}

/// Whether the executor prunes it again while it runs, and so opens each of those tables.
pub(super) fn is_pruned_later(append: &PartitionPruneInfo) -> bool {
    tables(append).any(|(_, table)| !table.exec_pruning_steps.is_null())
}

fn fixed(statement: Statement) -> Set {
    let (mut prunable, mut opened) = (Set::new(), Set::new());
    for append in appends(statement) {
        let is_pruned_later = is_pruned_later(append);
        for (index, table) in tables(append) {
            let set = if index == 0 || is_pruned_later { &mut opened } else { &mut prunable };
            set.insert(table.rtindex as usize);
            // SAFETY: The invariant.
            let leaves =
                unsafe { slice::from_raw_parts(table.leafpart_rti_map, table.nparts as usize) };
            leaves
                .iter()
                .filter(|&&leaf| leaf != 0)
                .for_each(|&leaf| prunable.insert(leaf as usize));
        }
    }
    // SAFETY: The invariant.
    let mut fixed = unsafe { Set::copy_of(statement.get().unprunableRelids) };
    fixed.remove(&prunable);
    fixed.add(&opened);
    fixed
}

fn conditions<'a>(statement: Statement<'a>) -> &'a [(sys::Index, Condition<'a>)] {
    let notes = || statement.notes().into_iter().flat_map(|notes| notes.iter());
    let all = || {
        notes()
            .filter_map(|it| if let Note::Condition(at, it) = it { Some((at, it)) } else { None })
    };
    let conditions = super::collect(all().count(), all());
    conditions.sort_unstable_by_key(|it| it.0);
    conditions
}

fn scan_costs<'a>(statement: Statement<'a>) -> &'a [f64] {
    let it = statement.get();
    // SAFETY: The invariant.
    unsafe {
        let costs =
            super::collect(List::from_raw(it.rtable).cells().len() + 1, core::iter::repeat(0.0));
        once(it.planTree)
            .chain(List::from_raw(it.subplans).items())
            .for_each(|plan| add_costs(plan, costs));
        costs
    }
}

/// # Safety
///
/// `plan` is null, or a node of the plan whose range table `costs` is for.
unsafe fn add_costs(plan: *mut sys::Plan, costs: &mut [f64]) {
    // SAFETY: The caller's promise, and each cast follows the tag.
    unsafe {
        let Some(it) = plan.as_ref() else { return };
        sys::check_stack_depth();
        // A node's cost includes that of its InitPlans, whose own scans are counted by themselves.
        let before = List::from_raw(it.initPlan).items::<sys::SubPlan>();
        let own = (it.total_cost
            - before.map(|it| (*it).startup_cost + (*it).per_call_cost).sum::<f64>())
        .max(0.0);
        let children = match tag(plan) {
            sys::T_Append => (*plan.cast::<sys::Append>()).appendplans,
            sys::T_MergeAppend => (*plan.cast::<sys::MergeAppend>()).mergeplans,
            sys::T_SubqueryScan => {
                return add_costs((*plan.cast::<sys::SubqueryScan>()).subplan, costs);
            }
            sys::T_SeqScan | sys::T_IndexScan | sys::T_IndexOnlyScan | sys::T_BitmapHeapScan => {
                return costs[(*plan.cast::<sys::Scan>()).scanrelid as usize] += own;
            }
            _ if it.lefttree.is_null() => return costs[0] += own,
            _ => {
                return [it.lefttree, it.righttree]
                    .into_iter()
                    .for_each(|child| add_costs(child, costs));
            }
        };
        List::from_raw(children).items().for_each(|child| add_costs(child, costs));
    }
}
