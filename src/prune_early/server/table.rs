//! A partitioned table that is being planned, or that is open.

use core::ptr::null_mut;

use pg::bitmapset::Bitmapset;
use pg::expression::ParamList;
use pg::memory::Context;
use pg::node::List;
use pg::partition::{self, PartitionedTable, Partitions};
use pg::sys::{self, LOCKMODE, PlannerInfo, RelOptInfo};

use super::assumptions::PruneAssumptions;
use super::steps::PruneSteps;
use crate::prune_early::mode::PruneMode;

/// A partitioned table of a statement, while it is open.
#[derive(Clone, Copy)]
pub struct OpenTable<'t> {
    pub table: PartitionedTable<'t>,
    /// In which the statement locks its partitions.
    pub lock_mode: LOCKMODE,
    /// Whether the statement names it itself.
    pub is_topmost: bool,
}

impl<'t> OpenTable<'t> {
    pub(super) fn new(table: PartitionedTable<'t>, entry: &sys::RangeTblEntry) -> Self {
        Self { table, lock_mode: entry.rellockmode, is_topmost: !partition::is_child(entry) }
    }

    /// Calls `read` with a partition that is partitioned itself, unless that is gone or locking it would mean waiting.
    /// The lock is not kept, since the statement must take its locks in the planner's order.
    pub fn peek<R>(self, partition: usize, read: impl FnOnce(OpenTable) -> R) -> Option<R> {
        assert!(!self.table.is_leaf(partition));
        let read = |table: PartitionedTable| {
            read(OpenTable { table, lock_mode: self.lock_mode, is_topmost: false })
        };
        // SAFETY: This is called while the partition is locked, and that is a partitioned table.
        let open = || unsafe {
            PartitionedTable::with(self.table.oids()[partition], Partitions::Visible, read)
        };
        pg::relation::if_lock_is_free(self.table.oids()[partition], self.lock_mode, open)?
    }
}

/// A partitioned table as the planner has it.
///
/// # Invariants
///
/// `rel` is a relation of `root` that is locked and has partitions, and the planner has pruned those into `live_parts`.
/// `context` is the planner's.
#[derive(Clone, Copy)]
pub struct PlannerTable<'p> {
    root: *mut PlannerInfo,
    pub(super) rel: *mut RelOptInfo,
    context: Context<'p>,
}

impl<'p> PlannerTable<'p> {
    /// # Safety
    ///
    /// The planner is at work on `root` during `'p`, in its own memory context, and has set `rel->live_parts`.
    pub unsafe fn new(root: *mut PlannerInfo, rel: *mut RelOptInfo) -> Self {
        // SAFETY: The planner's context lasts while it plans.
        Self { root, rel, context: unsafe { Context::current() } }
    }

    fn glob(self) -> *mut sys::PlannerGlobal {
        // SAFETY: The planner keeps `root` during `'p`.
        unsafe { (*self.root).glob }
    }

    /// Those of the plan that is being made, if it has any.
    pub fn assumptions(self) -> Option<PruneAssumptions<'p>> {
        // SAFETY: The list is the plan's dependencies so far, which the planner keeps.
        unsafe { PruneAssumptions::among((*self.glob()).invalItems) }
    }

    /// The plan's assumptions. If it has none, it is one that may be reused, and is given some.
    pub fn begin_assumptions(self) -> PruneAssumptions<'p> {
        // SAFETY: The planner is at work during `'p`, and this is its context.
        let add = || unsafe { PruneAssumptions::add_to_plan(self.glob(), PruneMode::Reused) };
        self.assumptions().unwrap_or_else(|| self.context.make_current(add))
    }

    /// Those that the plan is made for.
    pub fn parameters(self) -> ParamList<'p> {
        // SAFETY: The planner's caller keeps them while it plans.
        unsafe { ParamList::from_raw((*self.glob()).boundParams) }
    }

    pub(super) fn rt_index(self) -> sys::Index {
        // SAFETY: The planner keeps its relations until it ends.
        unsafe { (*self.rel).relid }
    }

    pub(super) fn entry(self) -> &'p sys::RangeTblEntry {
        // SAFETY: The planner has a range table entry for each of its base relations.
        unsafe { &**(*self.root).simple_rte_array.add(self.rt_index() as usize) }
    }

    /// Whether the statement names it itself.
    pub fn is_topmost(self) -> bool {
        !partition::is_child(self.entry())
    }

    fn with_table<R>(self, read: impl FnOnce(PartitionedTable) -> R) -> Option<R> {
        // SAFETY: The planner has locked the table, and has made its directory before it expands any.
        unsafe {
            PartitionedTable::with(
                self.entry().relid,
                Partitions::Pinned((*self.glob()).partition_directory),
                read,
            )
        }
    }

    /// Whether the first partition that is left is not partitioned itself.
    pub fn first_is_leaf(self) -> bool {
        self.with_table(|table| {
            self.live().members().next().is_none_or(|first| table.is_leaf(first))
        }) != Some(false)
    }

    /// The partitions that are left.
    pub fn live(self) -> Bitmapset<'p> {
        // SAFETY: The planner has set that field.
        unsafe { Bitmapset::copy_of(self.context, (*self.rel).live_parts) }
    }

    /// Leaves only these partitions. The planner must not have opened any yet.
    pub fn keep_only(self, partitions: &Bitmapset) {
        let mut live = self.live();
        live.int_members(partitions);
        // SAFETY: The planner takes any subset before it has made `part_rels`, and the set is in its context.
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
        // SAFETY: `root` has its query, and only this thread writes the settings.
        unsafe {
            let (root, query) = (&*self.root, &*(*self.root).parse);
            let joins = sys::bms_membership(root.all_baserels) == sys::BMS_MULTIPLE;
            let groups = query.hasAggs || !query.groupClause.is_null();
            (sys::enable_partitionwise_join && joins)
                || (sys::enable_partitionwise_aggregate && groups)
        }
    }

    /// Calls `read` with the table and its steps, if it has any qual to be pruned by. Once its partitions have been
    /// planned, it has no steps.
    pub fn open<R>(self, read: impl FnOnce(OpenTable, PruneSteps<'p, '_>) -> R) -> Option<R> {
        let mut prunes_later = false;
        // SAFETY: Only this thread writes the setting. The steps are made for this table, in the planner's context.
        let steps = unsafe {
            if !sys::enable_partition_pruning || (*self.rel).baserestrictinfo.is_null() {
                return None;
            }
            let make = || sys::make_initial_pruning_steps(self.rel, &mut prunes_later);
            List::from_raw(if (*self.rel).part_rels.is_null() {
                self.context.make_current(make)
            } else {
                null_mut()
            })
        };
        self.with_table(|table| {
            read(OpenTable::new(table, self.entry()), PruneSteps { table, steps, prunes_later })
        })
    }
}
