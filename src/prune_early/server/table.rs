//! A partitioned table that is being planned.

use core::marker::PhantomData;
use core::ptr::null_mut;

use pg::list::List;
use pg::sys::{self, PlannerInfo, RelOptInfo};

use super::expression::Parameters;
use super::notes::Notes;
use super::partitioned::Partitioned;
use pg::set::Set;

/// A partitioned table.
///
/// # Invariants
///
/// `rel` is a relation of `root` that has partitions, and the planner has pruned those into `live_parts`.
#[derive(Clone, Copy)]
pub struct Table<'p> {
    pub(super) root: *mut PlannerInfo,
    pub(super) rel: *mut RelOptInfo,
    _planning: PhantomData<&'p ()>,
}

impl<'p> Table<'p> {
    /// # Safety
    ///
    /// The invariants hold for `'p`.
    pub unsafe fn new(root: *mut PlannerInfo, rel: *mut RelOptInfo) -> Self {
        Self { root, rel, _planning: PhantomData }
    }

    /// Those of the plan that is being made, if it has any.
    #[inline]
    pub fn notes(self) -> Option<Notes<'p>> {
        // SAFETY: The invariant, as in all that follow.
        unsafe { Notes::among((*(*self.root).glob).invalItems) }
    }

    /// The same, which it is given if it has none.
    pub fn begin_notes(self) -> Notes<'p> {
        // SAFETY: The invariant.
        unsafe { Notes::begin((*self.root).glob) }
    }

    /// Those that the plan is made for.
    pub fn parameters(self) -> Parameters<'p> {
        // SAFETY: The invariant.
        unsafe { Parameters::from_raw((*(*self.root).glob).boundParams) }
    }

    pub(super) fn entry(self) -> &'p sys::RangeTblEntry {
        // SAFETY: The invariant.
        unsafe { &**(*self.root).simple_rte_array.add((*self.rel).relid as usize) }
    }

    /// Whether the statement names it itself, and so has its privileges checked.
    pub fn is_topmost(self) -> bool {
        self.entry().perminfoindex != 0
    }

    /// Whether the first partition that is left is partitioned itself.
    pub fn begins_with_a_branch(self) -> bool {
        // SAFETY: The invariant. The planner has locked the table, and its directory keeps the partitions.
        unsafe {
            let relation = sys::table_open(self.entry().relid, sys::NoLock as sys::LOCKMODE);
            let partitions =
                sys::PartitionDirectoryLookup((*(*self.root).glob).partition_directory, relation);
            sys::table_close(relation, sys::NoLock as sys::LOCKMODE);
            self.live().members().next().is_some_and(|first| !*(*partitions).is_leaf.add(first))
        }
    }

    /// The partitions that are left.
    pub fn live(self) -> Set {
        // SAFETY: The invariant.
        unsafe { Set::copy_of((*self.rel).live_parts) }
    }

    /// Leaves only these, unless the planner has opened them already.
    pub fn keep(self, partitions: &Set) {
        let mut live = self.live();
        live.keep(partitions);
        // SAFETY: The invariant. The planner takes any subset.
        unsafe {
            assert!((*self.rel).part_rels.is_null());
            (*self.rel).live_parts = live.into_raw();
        }
    }

    /// Whether it and each of its ancestors have only one partition left, so that the plan may have no Append.
    pub fn may_have_one_leaf(self) -> bool {
        // SAFETY: A relation's parent is null, or a relation of the same planner.
        unsafe {
            let mut levels = core::iter::successors(self.rel.as_ref(), |it| it.parent.as_ref());
            levels.all(|it| sys::bms_membership(it.live_parts) == sys::BMS_SINGLETON)
        }
    }

    /// Whether the planner may join or aggregate it partition by partition.
    pub fn may_go_partitionwise(self) -> bool {
        // SAFETY: The invariant, and one thread.
        unsafe {
            let (root, query) = (&*self.root, &*(*self.root).parse);
            let joins = sys::bms_membership(root.all_baserels) == sys::BMS_MULTIPLE;
            let groups = query.hasAggs || !query.groupClause.is_null();
            (sys::enable_partitionwise_join && joins)
                || (sys::enable_partitionwise_aggregate && groups)
        }
    }

    /// Calls `read` with it, if it has any qual to be pruned by.
    pub fn open(self, read: impl FnOnce(&Partitioned<'p>)) {
        // SAFETY: The invariant, and one thread. The planner has locked it.
        unsafe {
            if !sys::enable_partition_pruning || (*self.rel).baserestrictinfo.is_null() {
                return;
            }
            let relation = sys::table_open(self.entry().relid, sys::NoLock as sys::LOCKMODE);
            let directory = (*(*self.root).glob).partition_directory;
            let mut is_pruned_later = false;
            let steps = match (*self.rel).part_rels.is_null() {
                true => sys::make_initial_pruning_steps(self.rel, &mut is_pruned_later),
                false => null_mut(),
            };
            read(&Partitioned {
                relation,
                partitions: sys::PartitionDirectoryLookup(directory, relation),
                mode: self.entry().rellockmode,
                steps: List::from_raw(steps),
                is_pruned_later,
                is_topmost: self.is_topmost(),
            });
            sys::table_close(relation, sys::NoLock as sys::LOCKMODE);
        }
    }
}
