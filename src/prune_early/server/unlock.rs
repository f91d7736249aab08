//! Giving up the partitions of a plan that has failed its check.
//!
//! The next plan may need a partition that comes earlier. Waiting for that one while holding a later one could
//! end in a deadlock that stock, which locks them all in order, does not have.

use pg::list::List;
use pg::sys::{self, LOCKMODE};

use super::notes::Note;
use super::statement::Statement;

impl Statement<'_> {
    /// Releases the locks that the planner has taken on partitions and their indexes.
    ///
    /// # Safety
    ///
    /// The statement has just been planned, and will never run. This is called only once.
    pub unsafe fn unlock_partitions(self) {
        let Some(notes) = self.notes() else { return };
        let Some(Note::Leave(_, owner)) = notes.iter().next() else { return };
        // SAFETY: The planner's owner has not been released since. The planner has locked a partition once for
        // each `AppendRelInfo`, which names entries of the range table.
        unsafe {
            let current = (&raw mut sys::CurrentResourceOwner).replace(owner.0);
            for child in List::from_raw(self.get().appendRelations).items::<sys::AppendRelInfo>() {
                let parent = self.entry((*child).parent_relid as usize);
                if parent.relkind as u8 == sys::RELKIND_PARTITIONED_TABLE {
                    unlock_with_indexes(self.entry((*child).child_relid as usize));
                }
            }
            for note in notes.iter() {
                if let Note::Locked { relation, mode } = note {
                    sys::UnlockRelationOid(relation, mode);
                }
            }
            sys::CurrentResourceOwner = current;
        }
    }
}

/// # Safety
///
/// The planner has locked this table under the current resource owner, and no plan needs those locks.
unsafe fn unlock_with_indexes(entry: &sys::RangeTblEntry) {
    // SAFETY: The table is locked while it is open, and its indexes come as a list of OIDs.
    unsafe {
        let table = sys::table_open(entry.relid, sys::NoLock as LOCKMODE);
        for index in List::from_raw(sys::RelationGetIndexList(table)).cells() {
            // One may have been created since.
            if sys::CheckRelationOidLockedByMe(index.oid_value, entry.rellockmode, false) {
                sys::UnlockRelationOid(index.oid_value, entry.rellockmode);
            }
        }
        sys::table_close(table, entry.rellockmode);
    }
}
