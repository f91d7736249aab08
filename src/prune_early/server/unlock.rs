//! Giving up the partitions of a plan that has failed its check.
//!
//! The next plan may need a partition that comes earlier. Waiting for that one while holding a later one could
//! end in a deadlock that stock, which locks them all in order, does not have.

use pg::node::{List, RangeTable};
use pg::partition;
use pg::sys::{self, LOCKMODE};

use super::assumptions::PruneAssumptions;
use super::statement::Statement;
use crate::prune_early::mode::PruneMode;

/// Records locks that the planner has taken for no `AppendRelInfo`, if its plan may fail a check.
///
/// # Safety
///
/// The planner is at work on `root`, and has just locked each of these once.
pub unsafe fn add_locks(root: *mut sys::PlannerInfo, relations: &[sys::Oid], mode: LOCKMODE) {
    // SAFETY: The list is the plan's dependencies so far, and the query has its range table.
    let (assumptions, is_alone) = unsafe {
        let (glob, query) = (&*(*root).glob, &*(*root).parse);
        let named =
            RangeTable::from_raw(query.rtable).entries().filter(|it| !partition::is_child(it));
        let is_alone =
            (*root).parent_root.is_null() && glob.subplans.is_null() && named.count() == 1;
        (PruneAssumptions::among(glob.invalItems), is_alone)
    };
    // Another table may yet be pruned.
    let may_fail =
        |it: &PruneAssumptions| it.mode() == PruneMode::AtOnce && (it.has_pruned() || !is_alone);
    if let Some(assumptions) = assumptions.filter(may_fail) {
        assumptions.add_locked(relations, mode);
    }
}

/// Releases the locks that the planner has taken on a statement's partitions and their indexes.
///
/// # Safety
///
/// The statement has just been planned, and will never run. This is called only once.
pub unsafe fn unlock_partitions(statement: Statement, assumptions: PruneAssumptions) {
    let entries = statement.range_table();
    // SAFETY: The planner's resource owner has not been released since. The planner has locked a partition once for
    // each `AppendRelInfo`, and once for each that the assumptions list.
    unsafe {
        let current = (&raw mut sys::CurrentResourceOwner).replace(assumptions.owner());
        for child in List::from_raw(statement.0.appendRelations).structs::<sys::AppendRelInfo>() {
            if partition::is_partitioned(entries.fetch(child.parent_relid)) {
                unlock_with_indexes(entries.fetch(child.child_relid));
            }
        }
        assumptions.for_each_locked(|partition, mode| sys::UnlockRelationOid(partition, mode));
        sys::CurrentResourceOwner = current;
    }
}

/// # Safety
///
/// The planner has locked this table under the current resource owner, and no plan needs those locks.
unsafe fn unlock_with_indexes(entry: &sys::RangeTblEntry) {
    // SAFETY: The table is locked while it is open, and its indexes come as a list of OIDs.
    unsafe {
        let table = sys::table_open(entry.relid, sys::NoLock as LOCKMODE);
        for index in List::from_raw(sys::RelationGetIndexList(table)).oids() {
            // One may have been created since.
            if sys::CheckRelationOidLockedByMe(index, entry.rellockmode, false) {
                sys::UnlockRelationOid(index, entry.rellockmode);
            }
        }
        sys::table_close(table, entry.rellockmode);
    }
}
