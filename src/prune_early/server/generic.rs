//! One run of a generic plan: walking its partitioned tables, and telling the executor what is left of them.

use core::slice;

use pg::attachment::Attachment;
use pg::executor::Executor;
use pg::list::List;
use pg::set::Set;
use pg::sys::{self, PartitionPruneInfo, PartitionedRelPruneInfo};

use super::condition::Condition;
use super::expression::Parameters;
use super::notes::{Note, Notes};
use super::partitioned::Partitioned;
use super::statement::Statement;

/// The notes of a run are attached to its executor's memory context, since the plan is shared with other runs.
static RUN_NOTES: Attachment<Notes<'static>> = Attachment::new();

/// A run of a plan that has conditions to be pruned by.
///
/// # Invariants
///
/// The executor has started none of the plan's nodes, and its memory context is the current one.
#[derive(Clone, Copy)]
pub struct Run<'q> {
    pub executor: Executor<'q>,
    pub notes: Notes<'q>,
    /// With the range table index of each one's table, and in that order.
    conditions: &'q [(sys::Index, Condition<'q>)],
}

/// What is left of one Append or MergeAppend.
#[derive(Clone, Copy)]
pub struct Outcome {
    valid_subplans: *mut sys::Bitmapset,
    /// The range table indexes of the partitions that are not, or null if that is none.
    pruned_leaves: *mut sys::Bitmapset,
}

/// The same while its tables are walked.
struct Walk {
    /// What the executor's own pruning has left, if it has done any.
    valid_before: Option<Set>,
    valid_subplans: Set,
    pruned_leaves: Set,
}

pub type Conditions<'q> = core::iter::Map<
    slice::Iter<'q, (sys::Index, Condition<'q>)>,
    fn(&(sys::Index, Condition<'q>)) -> Condition<'q>,
>;

impl<'q> Run<'q> {
    /// Gives the run its notes, if the plan has any conditions. Only `ExecDoInitialPruning` may lead here.
    pub fn begin(executor: Executor<'q>) -> Option<Self> {
        // SAFETY: The executor's state lasts for `'q`, and nothing here changes it.
        let estate = unsafe { &*executor.as_ptr() };
        let planners = Statement::of(executor).notes()?;
        let all = planners.iter().filter_map(|note| match note {
            Note::Condition(rt_index, condition) => Some((rt_index, condition)),
            _ => None,
        });
        let conditions = pg::memory::collect(planners.len(), all);
        if conditions.is_empty()
            || estate.es_top_eflags as u32 & sys::EXEC_FLAG_EXPLAIN_GENERIC != 0
        {
            return None;
        }
        conditions.sort_unstable_by_key(|it| it.0);
        assert!(pg::memory::current() == estate.es_query_cxt);
        // SAFETY: The notes are in the context that they are attached to.
        unsafe { RUN_NOTES.add(estate.es_query_cxt, Notes::new()) };
        Some(Self { executor, notes: Self::notes_of(executor)?, conditions })
    }

    /// The notes of a run that has [begun](Self::begin).
    pub fn notes_of(executor: Executor<'q>) -> Option<Notes<'q>> {
        // SAFETY: The context lasts for `'q`, and so do the notes in it.
        unsafe {
            RUN_NOTES.find((*executor.as_ptr()).es_query_cxt).map(|&it| core::mem::transmute(it))
        }
    }

    pub fn parameters(self) -> Parameters<'q> {
        // SAFETY: The executor's parameters last as long as it does.
        unsafe { Parameters::from_raw((*self.executor.as_ptr()).es_param_list_info) }
    }

    /// Has `narrow` take from each table's set the partitions that this run does not need. The result has an item for each
    /// `PartitionPruneInfo`.
    pub fn prune(
        self,
        mut narrow: impl FnMut(&Partitioned<'q>, Conditions<'q>, &mut Set),
    ) -> &'q [Outcome] {
        // SAFETY: It is a list of `PartitionPruneInfo`s, each with a list of lists of `PartitionedRelPruneInfo`s.
        unsafe {
            let appends = List::from_raw(self.executor.statement().partPruneInfos)
                .items::<PartitionPruneInfo>();
            let count = appends.len();
            let outcomes = appends.enumerate().map(|(index, append)| {
                let mut walk = Walk {
                    valid_before: self.executor.valid_subplans(index),
                    valid_subplans: Set::copy_of((*append).other_subplans),
                    pruned_leaves: Set::new(),
                };
                if walk.valid_before.as_ref().is_none_or(|valid| valid.count() > 1) {
                    for hierarchy in List::from_raw((*append).prune_infos).items() {
                        self.prune_table(List::from_raw(hierarchy), 0, &mut walk, &mut narrow);
                    }
                }
                Outcome {
                    valid_subplans: walk.valid_subplans.into_raw(),
                    pruned_leaves: walk.pruned_leaves.into_raw(),
                }
            });
            pg::memory::collect(count, outcomes)
        }
    }

    /// As `find_matching_subplans_recurse` does.
    ///
    /// # Safety
    ///
    /// `hierarchy` is one of the plan's lists of `PartitionedRelPruneInfo`s.
    unsafe fn prune_table(
        self,
        hierarchy: List<'q>,
        index: usize,
        walk: &mut Walk,
        narrow: &mut impl FnMut(&Partitioned<'q>, Conditions<'q>, &mut Set),
    ) {
        // SAFETY: Each of a table's maps has an element for each of its partitions.
        let (table, [subplan_of, table_of, leaf_of], present) = unsafe {
            sys::check_stack_depth();
            let table = &*hierarchy.cells()[index].ptr_value.cast::<PartitionedRelPruneInfo>();
            let maps = [table.subplan_map, table.subpart_map, table.leafpart_rti_map];
            (
                table,
                maps.map(|map| slice::from_raw_parts(map, table.nparts as usize)),
                Set::copy_of(table.present_parts),
            )
        };
        let mut before = present;
        if let Some(valid) = &walk.valid_before {
            let is_left = |&partition: &usize| {
                usize::try_from(subplan_of[partition])
                    .map_or(true, |subplan| valid.contains(subplan))
            };
            before = before.members().filter(is_left).collect();
        }

        let mut live = before.copy();
        self.narrow_table(table, &mut live, narrow);
        before.remove(&live);
        walk.pruned_leaves.extend(before.members().map(|partition| leaf_of[partition] as usize));
        for partition in live.members() {
            if let Ok(subplan) = subplan_of[partition].try_into() {
                walk.valid_subplans.insert(subplan);
            } else if let Ok(index) = table_of[partition].try_into() {
                // SAFETY: It is the same hierarchy.
                unsafe { self.prune_table(hierarchy, index, walk, narrow) }
            }
        }
    }

    /// Calls `narrow`, if the table has conditions, and still has the partitions that were planned.
    fn narrow_table(
        self,
        table: &'q PartitionedRelPruneInfo,
        live: &mut Set,
        narrow: &mut impl FnMut(&Partitioned<'q>, Conditions<'q>, &mut Set),
    ) {
        let start = self.conditions.partition_point(|it| it.0 < table.rtindex);
        let end = self.conditions.partition_point(|it| it.0 <= table.rtindex);
        if start == end || live.is_empty() {
            return;
        }
        let entry = self.executor.range_table_entry(table.rtindex as usize);
        // SAFETY: Whoever starts a plan has locked its tables. The descriptor lasts while the table is open.
        unsafe {
            let relation = sys::table_open(entry.relid, sys::NoLock as sys::LOCKMODE);
            let partitioned = Partitioned {
                relation,
                partitions: sys::RelationGetPartitionDesc(relation, false),
                mode: entry.rellockmode,
                steps: List::from_raw(core::ptr::null_mut()),
                is_pruned_later: false,
                is_topmost: entry.perminfoindex != 0,
            };
            // The plan has no OID for a partition that it lacks.
            let (planned, present) =
                (slice::from_raw_parts(table.relid_map, table.nparts as usize), partitioned.oids());
            let is_alike = |(&planned, &present)| planned == 0 || planned == present;
            if planned == present
                || (planned.len() == present.len() && planned.iter().zip(present).all(is_alike))
            {
                narrow(&partitioned, self.conditions[start..end].iter().map(|it| it.1), live);
            }
            sys::table_close(relation, sys::NoLock as sys::LOCKMODE);
        }
    }

    /// Takes the locks that the plan's scans would take on their indexes, one by one.
    pub fn lock_indexes(self) {
        if !self.executor.is_explain_only() {
            // SAFETY: It takes any OID.
            self.executor
                .for_each_index(&mut |index, mode| unsafe { sys::LockRelationOid(index, mode) });
        }
    }

    /// Makes the outcomes of [`prune`](Self::prune) the result of the executor's initial pruning.
    pub fn apply(self, outcomes: &[Outcome]) {
        // SAFETY: The executor's two lists have an item for each `PartitionPruneInfo`, and no node has read them yet.
        unsafe {
            let estate = &mut *self.executor.as_ptr();
            for (index, outcome) in
                outcomes.iter().enumerate().filter(|it| !it.1.pruned_leaves.is_null())
            {
                let state = List::from_raw(estate.es_part_prune_states).cells()[index].ptr_value;
                (*state.cast::<sys::PartitionPruneState>()).do_initial_prune = true;
                (*(*estate.es_part_prune_results).elements.add(index)).ptr_value =
                    outcome.valid_subplans.cast();
                estate.es_unpruned_relids =
                    sys::bms_del_members(estate.es_unpruned_relids, outcome.pruned_leaves);
            }
        }
    }
}
