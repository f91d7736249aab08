//! A relation's file, and the size that the storage manager's entry for it remembers.

use core::marker::PhantomData;

use pg::sys::{self, BlockNumber, RelFileLocator};

/// A table or an index.
///
/// # Invariants
///
/// It is open and locked for `'a`, and has storage.
#[derive(Clone, Copy)]
pub struct Relation<'a>(sys::Relation, PhantomData<&'a ()>);

impl Relation<'_> {
    /// # Safety
    ///
    /// The invariants hold.
    pub unsafe fn from_raw(relation: sys::Relation) -> Self {
        Self(relation, PhantomData)
    }

    /// Whether its size is that of its file. Another table access method may have its own idea of that.
    pub fn is_index_or_heap(self) -> bool {
        // SAFETY: The invariant, as in all that follow.
        unsafe {
            !(*self.0).rd_index.is_null() || (*self.0).rd_tableam == sys::GetHeapamTableAmRoutine()
        }
    }

    pub fn locator(self) -> RelFileLocator {
        // SAFETY: The invariant.
        unsafe { (*self.0).rd_locator }
    }

    /// `RelationGetNumberOfBlocks`, which asks the kernel.
    pub fn measure(self) -> BlockNumber {
        // SAFETY: The invariant.
        unsafe { sys::RelationGetNumberOfBlocksInFork(self.0, sys::MAIN_FORKNUM) }
    }

    /// The size that was [remembered](Self::remember) with this count of changes, if any.
    pub fn recall(self, changes: u64) -> Option<BlockNumber> {
        // SAFETY: The invariant. The relation pins its entry.
        let file = unsafe { &*sys::amapi_shim_storage(self.0) };
        let blocks = file.smgr_remembered_nblocks;
        (file.smgr_remembered_changes == changes && blocks != BlockNumber::MAX).then_some(blocks)
    }

    pub fn remember(self, changes: u64, blocks: BlockNumber) {
        // SAFETY: The same.
        let file = unsafe { &mut *sys::amapi_shim_storage(self.0) };
        (file.smgr_remembered_changes, file.smgr_remembered_nblocks) = (changes, blocks);
    }
}
