//! One run of a generic plan: walking its partitioned tables, and telling the executor what is left of them.

use pg::attachment::Attachment;
use pg::bitmapset::Bitmapset;
use pg::executor::Executor;
use pg::memory::{InContext, array};
use pg::node::List;
use pg::partition::{PartitionedTable, Partitions};
use pg::sys::{self, Oid, PartitionPruneInfo, PartitionedRelPruneInfo};

use super::assumptions::{Condition, PruneAssumptions};
use super::statement::Statement;
use super::table::OpenTable;
use crate::prune_early::mode::PruneMode;

/// A run's assumptions are attached to its executor's memory context, since the plan is shared with other runs.
static RUN_ASSUMPTIONS: Attachment<PruneAssumptions<'static>> = Attachment::new();

impl InContext for PruneAssumptions<'static> {
    type For<'m> = PruneAssumptions<'m>;
}

/// A run of a plan that has conditions to be pruned by. Its executor has started none of the plan's nodes.
#[derive(Clone, Copy)]
pub struct GenericRun<'q> {
    pub executor: Executor<'q>,
    pub assumptions: PruneAssumptions<'q>,
    /// Sorted by their tables' range table indexes.
    conditions: &'q [Condition<'q>],
}

/// What is left of one Append or MergeAppend.
pub struct Survivors<'q> {
    /// What the executor's own pruning has left, if it has done any.
    valid_before: Option<Bitmapset<'q>>,
    valid_subplans: Bitmapset<'q>,
    /// The range table indexes of the partitions that key ranges have pruned.
    pruned_leaves: Bitmapset<'q>,
}

impl<'q> GenericRun<'q> {
    /// Gives the run its assumptions, if the plan has any conditions.
    ///
    /// # Safety
    ///
    /// The executor starts no node while the result is used.
    pub unsafe fn begin(executor: Executor<'q>) -> Option<Self> {
        let (all, context) =
            (Statement::of(executor).assumptions()?.conditions(), executor.context());
        if all.len() == 0 || executor.has_flag(sys::EXEC_FLAG_EXPLAIN_GENERIC) {
            return None;
        }
        let conditions = context.collect(all);
        conditions.sort_unstable_by_key(|it| it.rt_index);
        let assumptions = PruneAssumptions::new(context, PruneMode::AtOnce);
        RUN_ASSUMPTIONS.add(context, assumptions);
        Some(Self { executor, assumptions, conditions })
    }

    /// The assumptions of a run that has [begun](Self::begin).
    pub fn assumptions_of(executor: Executor<'q>) -> Option<PruneAssumptions<'q>> {
        RUN_ASSUMPTIONS.find(executor.context()).copied()
    }

    /// Has `narrow` take from each table's set the partitions that this run does not need. The result has an item for each
    /// `PartitionPruneInfo`.
    pub fn prune(
        self,
        mut narrow: impl FnMut(OpenTable, &[Condition<'q>], &mut Bitmapset<'q>),
    ) -> &'q mut [Survivors<'q>] {
        let context = self.executor.context();
        // SAFETY: It is a list of `PartitionPruneInfo`s, each with a list of lists of `PartitionedRelPruneInfo`s.
        unsafe {
            let appends = List::from_raw(self.executor.statement().partPruneInfos)
                .structs::<PartitionPruneInfo>();
            context.collect(appends.enumerate().map(|(index, append)| {
                let mut survivors = Survivors {
                    valid_before: self.executor.valid_subplans(index),
                    valid_subplans: Bitmapset::copy_of(context, append.other_subplans),
                    pruned_leaves: Bitmapset::new(context),
                };
                if survivors.valid_before.as_ref().is_none_or(|valid| valid.num_members() > 1) {
                    for hierarchy in List::from_raw(append.prune_infos).items() {
                        self.prune_table(List::from_raw(hierarchy), 0, &mut survivors, &mut narrow);
                    }
                }
                survivors
            }))
        }
    }

    /// Goes through a table and its partitioned partitions, as `find_matching_subplans_recurse` does.
    ///
    /// # Safety
    ///
    /// `hierarchy` is one of the plan's lists of `PartitionedRelPruneInfo`s.
    unsafe fn prune_table(
        self,
        hierarchy: List<'q>,
        index: usize,
        survivors: &mut Survivors<'q>,
        narrow: &mut impl FnMut(OpenTable, &[Condition<'q>], &mut Bitmapset<'q>),
    ) {
        // SAFETY: Each of a table's maps has an element for each of its partitions.
        let (table, [subplan_of, table_of, leaf_of], mut before) = unsafe {
            sys::check_stack_depth();
            let table = &*hierarchy.nth::<PartitionedRelPruneInfo>(index);
            let maps = [table.subplan_map, table.subpart_map, table.leafpart_rti_map]
                .map(|map| array(map, table.nparts));
            (table, maps, Bitmapset::copy_of(self.executor.context(), table.present_parts))
        };
        if let Some(valid) = &survivors.valid_before {
            let present = core::mem::replace(&mut before, Bitmapset::new(valid.context()));
            let is_left = |subplan: i32| subplan < 0 || valid.is_member(subplan as usize);
            before.extend(present.members().filter(|&it| is_left(subplan_of[it])));
        }

        let mut live = before.copy();
        let [start, end] = [table.rtindex, table.rtindex + 1]
            .map(|bound| self.conditions.partition_point(|it| it.rt_index < bound));
        if start < end && !live.is_empty() {
            self.if_as_planned(table, |open| narrow(open, &self.conditions[start..end], &mut live));
        }
        before.del_members(&live);
        survivors
            .pruned_leaves
            .extend(before.members().map(|partition| leaf_of[partition] as usize));
        for partition in live.members() {
            if let Ok(subplan) = subplan_of[partition].try_into() {
                survivors.valid_subplans.add_member(subplan);
            } else if let Ok(index) = table_of[partition].try_into() {
                // SAFETY: It is the same hierarchy.
                unsafe { self.prune_table(hierarchy, index, survivors, narrow) }
            }
        }
    }

    /// Calls `read` with the table, if that still has the partitions that were planned.
    fn if_as_planned(self, table: &PartitionedRelPruneInfo, read: impl FnOnce(OpenTable)) {
        let entry = self.executor.range_table().fetch(table.rtindex);
        // SAFETY: The map has an element for each partition, which is 0 if the plan lacks that.
        let planned = unsafe { array(table.relid_map, table.nparts) };
        let read = |table: PartitionedTable| {
            let present = table.oids();
            let is_alike = |(&planned, &present)| planned == 0 || planned == present;
            if planned == present
                || (planned.len() == present.len() && planned.iter().zip(present).all(is_alike))
            {
                read(OpenTable::new(table, entry));
            }
        };
        // SAFETY: Whoever starts a plan has locked its tables.
        unsafe { PartitionedTable::with(entry.relid, Partitions::All, read) };
    }

    /// The cost of the whole plan.
    pub fn planned_cost(self) -> f64 {
        // SAFETY: A plan that is run has a top node.
        unsafe { (*self.executor.statement().planTree).total_cost }
    }

    /// The cost of the scans that [`prune`](Self::prune) has left.
    pub fn cost_of_scans(self, all: &[Survivors<'q>]) -> f64 {
        let valid_subplans = |index: usize| match &all[index] {
            it if it.pruned_leaves.is_empty() => self.executor.valid_subplans(index),
            it => Some(it.valid_subplans.copy()),
        };
        let mut cost = 0.0;
        self.executor.for_each_node(&valid_subplans, &mut |plan| {
            // SAFETY: It is a node of the plan.
            let sys::Plan { type_, total_cost, .. } = unsafe { *plan };
            // A subquery's cost is that of the scans below it.
            if (sys::T_SeqScan..=sys::T_CustomScan).contains(&type_) && type_ != sys::T_SubqueryScan
            {
                cost += total_cost;
            }
        });
        cost
    }

    pub fn drop_jit_unless_it_pays(self, cost: f64) {
        // SAFETY: Only this thread writes the setting, and no expression of this executor's nodes has been compiled yet.
        unsafe {
            if cost <= sys::jit_above_cost {
                (*self.executor.as_ptr()).es_jit_flags = 0;
            }
        }
    }

    /// Makes what [`prune`](Self::prune) has left the result of the executor's initial pruning.
    pub fn apply(self, all: &mut [Survivors<'q>]) {
        for (index, survivors) in
            all.iter_mut().enumerate().filter(|it| !it.1.pruned_leaves.is_empty())
        {
            let [valid, pruned] = [&mut survivors.valid_subplans, &mut survivors.pruned_leaves]
                .map(|it| {
                    core::mem::replace(it, Bitmapset::new(self.executor.context())).into_raw()
                });
            // SAFETY: The executor's two lists have an item for each `PartitionPruneInfo`, and no node has read them yet.
            unsafe {
                let estate = &mut *self.executor.as_ptr();
                (*List::from_raw(estate.es_part_prune_states)
                    .nth::<sys::PartitionPruneState>(index))
                .do_initial_prune = true;
                (*(*estate.es_part_prune_results).elements.add(index)).ptr_value = valid.cast();
                estate.es_unpruned_relids = sys::bms_del_members(estate.es_unpruned_relids, pruned);
            }
        }
    }
}

/// Whether a run is worth starting workers for, if each of its processes has this cost.
pub fn do_workers_pay(cost: f64) -> bool {
    // SAFETY: Only this thread writes the settings.
    unsafe {
        cost * f64::from(sys::max_parallel_workers_per_gather + 1) >= sys::parallel_setup_cost
    }
}

/// Whether a query lacks this partition, and has pruned one of its ancestors by key ranges.
pub fn is_ruled_out(executor: Executor, partition: Oid) -> bool {
    let assumptions =
        GenericRun::assumptions_of(executor).or(Statement::of(executor).assumptions());
    let Some(assumptions) = assumptions.filter(|it| it.can_fail()) else { return false };
    // SAFETY: The catalogs are asked about any OID, and give a list of those. The executor has its set once it has started.
    pg::memory::with_current(|scratch| unsafe {
        let ancestors = List::from_raw(sys::get_partition_ancestors(partition));
        let unpruned = Bitmapset::copy_of(scratch, (*executor.as_ptr()).es_unpruned_relids);
        assumptions
            .ranges(scratch)
            .any(|it| ancestors.oids().any(|ancestor| ancestor == it.column.table))
            && unpruned.members().all(|rt_index| {
                executor.range_table().fetch(rt_index as sys::Index).relid != partition
            })
    })
}
