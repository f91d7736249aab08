//! A relation's size, and the one that the storage manager's entry for it remembers.

use pg::relation::Relation;
use pg::sys::{self, BlockNumber};

/// `RelationGetNumberOfBlocks`, which asks the kernel.
pub fn measure(relation: Relation) -> BlockNumber {
    // SAFETY: The relation is open, and has storage.
    unsafe { sys::RelationGetNumberOfBlocksInFork(relation.as_ptr(), sys::MAIN_FORKNUM) }
}

/// The size that was [remembered](remember) with this count of changes, if any.
pub fn recall(relation: Relation, changes: u64) -> Option<BlockNumber> {
    // SAFETY: An open relation pins its entry in the storage manager.
    let file = unsafe { &*sys::amapi_shim_storage(relation.as_ptr()) };
    let blocks = file.smgr_remembered_nblocks;
    (file.smgr_remembered_changes == changes && blocks != BlockNumber::MAX).then_some(blocks)
}

pub fn remember(relation: Relation, changes: u64, blocks: BlockNumber) {
    // SAFETY: An open relation pins its entry, and nothing else refers to that during this call.
    let file = unsafe { &mut *sys::amapi_shim_storage(relation.as_ptr()) };
    (file.smgr_remembered_changes, file.smgr_remembered_nblocks) = (changes, blocks);
}
