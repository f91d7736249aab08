//! One run of a generic plan: pruning it, locking what is left, and telling the executor.

use core::iter::once;
use core::ptr::null_mut;
use core::slice;

use pg::list::{List, tag};
use pg::sys::{self, PartitionPruneInfo, PartitionedRelPruneInfo};

use super::layout::{Conditions, Layout, appends, is_pruned_later, trees};
use super::notes::{Note, Notes, Refusal, Subplans};
use super::partitioned::{Locks, Partitioned};
use super::statement::Statement;
use crate::prune_early::reason::Reason;
use pg::set::Set;

/// Why a run is left to stock.
#[derive(Clone, Copy)]
pub enum Stop<'a> {
    /// The plan is invalid, or was made for other partitions.
    Invalid,
    NoGain,
    Refused(Refusal<'a>),
}

impl From<Reason> for Stop<'_> {
    fn from(reason: Reason) -> Self {
        Self::Refused(reason.into())
    }
}

/// What is left of a plan for one run.
///
/// # Invariants
///
/// `subplans` is a list with a set for each of the statement's `PartitionPruneInfo`s. The relations that those
/// subplans open are in `positions`.
pub struct Survivors<'a> {
    layout: &'a Layout<'a>,
    locks: Locks,
    locked: Set,
    positions: Set,
    subplans: *mut sys::List,
}

/// Takes from a set the partitions of a table that the run will not need.
trait Narrow<'a>: FnMut(&Partitioned<'a>, Conditions<'a>, &mut Set) -> Result<(), Refusal<'a>> {}

impl<'a, F: FnMut(&Partitioned<'a>, Conditions<'a>, &mut Set) -> Result<(), Refusal<'a>>> Narrow<'a>
    for F
{
}

impl<'a> Layout<'a> {
    /// Locks what cannot be pruned, and each partitioned table that `narrow` leaves. If it stops, it keeps no lock.
    pub fn prune(
        &'a self,
        mut narrow: impl FnMut(&Partitioned<'a>, Conditions<'a>, &mut Set) -> Result<(), Refusal<'a>>,
    ) -> Result<Survivors<'a>, Stop<'a>> {
        let (locks, locked, positions) = (Locks::new(), Set::new(), Set::new());
        let mut survivors =
            Survivors { layout: self, locks, locked, positions, subplans: null_mut() };
        self.fixed.members().for_each(|position| survivors.lock_one(position));
        match appends(self.statement)
            .try_for_each(|append| survivors.prune_append(append, &mut narrow))
        {
            Ok(()) => {
                survivors.positions.add(&survivors.locked);
                Ok(survivors)
            }
            Err(stop) => {
                survivors.unlock();
                Err(stop)
            }
        }
    }
}

impl<'a> Survivors<'a> {
    fn lock_one(&mut self, position: usize) {
        if !self.locked.contains(position) {
            let entry = self.layout.statement.entry(position);
            self.locks.take(entry.relid, entry.rellockmode);
            self.locked.insert(position);
        }
    }

    fn check_plan(&self) -> Result<(), Stop<'a>> {
        match self.layout.plan {
            Some(plan) if !plan.is_valid() => Err(Stop::Invalid),
            _ => Ok(()),
        }
    }

    fn prune_append(
        &mut self,
        append: &'a PartitionPruneInfo,
        narrow: &mut impl Narrow<'a>,
    ) -> Result<(), Stop<'a>> {
        // SAFETY: The statement's invariant, as in all that follow.
        let mut subplans = unsafe { Set::copy_of(append.other_subplans) };
        trees(append).try_for_each(|tree| self.prune_table(tree, 0, &mut subplans, narrow))?;
        // SAFETY: It is a list of pointers.
        self.subplans = unsafe { sys::lappend(self.subplans, subplans.into_raw().cast()) };
        Ok(())
    }

    /// As `find_matching_subplans_recurse` does for the table at `index` of the tree.
    fn prune_table(
        &mut self,
        tree: List<'a>,
        index: usize,
        subplans: &mut Set,
        narrow: &mut impl Narrow<'a>,
    ) -> Result<(), Stop<'a>> {
        // SAFETY: The invariant. Each map has an element for each partition.
        let (table, [to_subplan, to_table, to_leaf]) = unsafe {
            sys::check_stack_depth();
            let table = &*tree.cells()[index].ptr_value.cast::<PartitionedRelPruneInfo>();
            let maps = [table.subplan_map, table.subpart_map, table.leafpart_rti_map];
            (table, maps.map(|map| slice::from_raw_parts(map, table.nparts as usize)))
        };
        self.lock_one(table.rtindex as usize);
        self.check_plan()?;
        for partition in self.live(table, narrow)?.members() {
            if let Ok(subplan) = to_subplan[partition].try_into() {
                subplans.insert(subplan);
            } else if let Ok(index) = to_table[partition].try_into() {
                self.prune_table(tree, index, subplans, narrow)?;
            }
            if to_leaf[partition] != 0 {
                self.positions.insert(to_leaf[partition] as usize);
            }
        }
        Ok(())
    }

    /// The partitions that are left of a table that is locked.
    fn live(
        &self,
        table: &'a PartitionedRelPruneInfo,
        narrow: &mut impl Narrow<'a>,
    ) -> Result<Set, Stop<'a>> {
        let entry = self.layout.statement.entry(table.rtindex as usize);
        // SAFETY: The invariant. The plan is valid, so the table exists, and has the key that the steps are for.
        unsafe {
            let relation = sys::table_open(entry.relid, sys::NoLock as sys::LOCKMODE);
            let partitioned = Partitioned {
                relation,
                partitions: sys::RelationGetPartitionDesc(relation, false),
                mode: entry.rellockmode,
                steps: List::from_raw(table.initial_pruning_steps),
                is_pruned_later: false,
                is_topmost: entry.perminfoindex != 0,
            };
            // The plan has no OID for a partition that it lacks.
            let (planned, present) =
                (slice::from_raw_parts(table.relid_map, table.nparts as usize), partitioned.oids());
            let is_alike = |(&planned, &present)| planned == 0 || planned == present;
            let matches = planned == present
                || (planned.len() == present.len() && planned.iter().zip(present).all(is_alike));
            let mut live = Set::copy_of(table.present_parts);
            let default = partitioned.default().filter(|&it| matches && live.contains(it));
            let outcome = match matches {
                true => narrow(&partitioned, self.layout.conditions(table.rtindex), &mut live)
                    .map_err(Stop::Refused),
                false => Err(Stop::Invalid),
            };
            if let Some(default) = default.filter(|&it| !live.contains(it)) {
                self.locks.take(present[default], entry.rellockmode);
            }
            sys::table_close(relation, sys::NoLock as sys::LOCKMODE);
            outcome.map(|()| live)
        }
    }

    /// The first table of each ModifyTable that has none left, which it opens all the same.
    fn pruned_targets(&self) -> Set {
        let (it, mut firsts) = (self.layout.statement.get(), Set::new());
        // SAFETY: The invariant. Only a plan's top can be a ModifyTable.
        unsafe {
            let tops = once(it.planTree).chain(List::from_raw(it.subplans).items());
            for top in tops.filter(|&top| !top.is_null() && tag(top) == sys::T_ModifyTable) {
                let targets =
                    List::from_raw((*top.cast::<sys::ModifyTable>()).resultRelations).cells();
                // The planner lists them in order. If it did not, this would only lock one too many.
                let is_target = |position| {
                    targets.binary_search_by_key(&position, |it| it.int_value as usize).is_ok()
                };
                if !self.positions.members().any(is_target) {
                    firsts.insert(targets[0].int_value as usize);
                }
            }
        }
        firsts
    }

    /// Gives up every lock that was taken for them.
    pub fn unlock(self) {
        self.locks.release();
    }

    /// Locks them, and gives the statement that runs just them, if the plan is still valid.
    pub fn lock(mut self, notes: Notes<'a>) -> Result<Statement<'a>, Stop<'a>> {
        let (it, unpruned) = (self.layout.statement.get(), self.positions.copy());
        // Its workers would neither know what is pruned nor agree with the leader.
        assert!(!it.parallelModeNeeded);
        let targets = self.pruned_targets();
        targets.members().chain(unpruned.members()).for_each(|position| self.lock_one(position));
        // SAFETY: The invariants.
        unsafe {
            if let Err(stop) = self.check_plan() {
                self.unlock();
                return Err(stop);
            }

            for set in List::from_raw(self.subplans).items() {
                notes.add(Note::Subplans(Subplans(Set::copy_of(set))));
            }
            let appends = appends(self.layout.statement).map(for_one_run);
            Ok(Statement::from_raw(allocated(sys::PlannedStmt {
                partPruneInfos: appends.fold(null_mut(), |list, it| sys::lappend(list, it.cast())),
                unprunableRelids: unpruned.into_raw(),
                invalItems: notes.added_to(null_mut()),
                ..*it
            })))
        }
    }
}

/// The same without its tables, so that the executor opens none of them, unless it needs them later.
fn for_one_run(append: &PartitionPruneInfo) -> *mut PartitionPruneInfo {
    let prune_infos = if is_pruned_later(append) { append.prune_infos } else { null_mut() };
    allocated(PartitionPruneInfo { prune_infos, ..*append })
}

fn allocated<T: Copy>(node: T) -> *mut T {
    pg::memory::collect(1, once(node)).as_mut_ptr()
}
