//! An exhausted btree scan, kept to be aimed at another index.
//!
//! That is less work than ending it and beginning another. It is right only for the built-in btree,
//! whose `btrescan` resets all that depends on the index. An extension may have put its own functions
//! in `rd_indam`, whatever `relam` says, so both indexes must have btree's.

use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::null_mut;

use super::index::IndexNode;
use pg::sys::{self, IndexScanDesc};

/// Room for one such scan.
///
/// # Invariants
///
/// It is null, or an exhausted scan of the built-in btree that no node has. That holds no buffer and
/// no reference to its index, so it can be left to go with the memory of its query, `'q`.
pub struct SpareScan<'q>(Cell<IndexScanDesc>, PhantomData<Cell<&'q ()>>);

impl Default for SpareScan<'_> {
    fn default() -> Self {
        Self(Cell::new(null_mut()), PhantomData)
    }
}

impl SpareScan<'_> {
    /// # Safety
    ///
    /// `scan` is null, or an exhausted scan of the built-in btree that no node has, and that has no reference to its index.
    #[inline]
    pub(super) unsafe fn put(&self, scan: IndexScanDesc) {
        let old = self.0.replace(scan);
        if !old.is_null() {
            // SAFETY: No node has the old scan, and the one that last used it keeps its index open.
            unsafe {
                sys::RelationIncrementReferenceCount((*old).indexRelation);
                sys::index_endscan(old);
            }
        }
    }

    /// The scan, aimed at the index of `node` and still without a reference to it. If it does not fit,
    /// it is ended, and the result is null.
    ///
    /// # Safety
    ///
    /// `node` is started, and `is_btree` says whether its index [is a btree](pg::relation::Relation::is_btree).
    #[inline]
    pub(super) unsafe fn take_for(&self, node: IndexNode, is_btree: bool) -> IndexScanDesc {
        // SAFETY: The node is started, and the spare scan is the built-in btree's and holds no buffer. Every shared
        // scan's table is a heap.
        unsafe {
            let (scan, index, table) =
                (self.0.get(), *node.index(), (*node.node).ss_currentRelation);
            let fits = !scan.is_null()
                && is_btree
                && (*scan).numberOfKeys == *node.key_count()
                && (*scan).xs_want_itup == node.index_only
                // Beginning a scan raises the error for this.
                && !sys::ReindexIsProcessingIndex((*index).rd_id);
            if !fits {
                self.put(null_mut());
                return null_mut();
            }
            debug_assert!((*scan).parallel_scan.is_null() && (*scan).numberOfOrderBys == 0);
            ((*scan).indexRelation, (*scan).xs_itupdesc) = (index, (*index).rd_att);
            ((*scan).heapRelation, (*(*scan).xs_heapfetch).rel) = (table, table);
            (*scan).instrument = node.instrument();
            self.0.replace(null_mut())
        }
    }
}
