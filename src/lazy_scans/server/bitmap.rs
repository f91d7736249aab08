//! A bitmap scan that begins its table scan only if the bitmap has a page.

use core::ptr::null_mut;

use pg::node::tag;
use pg::sys;

/// The node of a bitmap heap scan.
///
/// # Invariants
///
/// It is started, and its table is a heap. The server can rescan or end it while it is
/// [finished](Self::is_finished), but must not be asked for a row.
#[derive(Clone, Copy)]
pub(super) struct BitmapNode(*mut sys::BitmapHeapScanState);

impl BitmapNode {
    /// # Safety
    ///
    /// `node` is a scan's node. If it is of this kind, it is started and its table is a heap.
    pub unsafe fn of(node: *mut sys::ScanState) -> Option<Self> {
        // SAFETY: A `ScanState` is a node.
        (unsafe { tag(node) } == sys::T_BitmapHeapScanState).then_some(Self(node.cast()))
    }

    /// Whether it has returned all its rows and has no table scan. A rescan undoes that.
    pub fn is_finished(self) -> bool {
        // SAFETY: The node is a started bitmap heap scan.
        unsafe { (*self.0).initialized && (*self.0).ss.ss_currentScanDesc.is_null() }
    }

    /// Does what `BitmapTableScanSetup` does, unless the bitmap is empty. Says if there may be rows.
    ///
    /// # Safety
    ///
    /// The node is being called.
    pub unsafe fn probe(self) -> bool {
        let node = self.0;
        // SAFETY: The node is started and is being called. These are the calls that stock makes, in its order.
        unsafe {
            let is_stocks = !(*node).pstate.is_null() || !(*node).ss.ss_currentScanDesc.is_null();
            if is_stocks || self.is_finished() {
                return is_stocks;
            }
            pg::check_for_interrupts();
            let bitmap = sys::MultiExecProcNode((*node).ss.ps.lefttree);
            debug_assert!(tag(bitmap) == sys::T_TIDBitmap);
            if sys::tbm_is_empty(bitmap.cast()) {
                sys::tbm_free(bitmap.cast());
            } else {
                (*node).tbm = bitmap.cast();
                let iterator = sys::tbm_begin_iterate((*node).tbm, null_mut(), 0);
                let (table, estate) = ((*node).ss.ss_currentRelation, (*node).ss.ps.state);
                let scan = sys::amapi_shim_begin_bitmap_scan(table, (*estate).es_snapshot);
                (*scan).st.rs_tbmiterator = iterator;
                (*node).ss.ss_currentScanDesc = scan;
            }
            (*node).initialized = true;
            !self.is_finished()
        }
    }

    /// Ends the table scan and frees the bitmap, as `ExecEndBitmapHeapScan` would.
    ///
    /// # Safety
    ///
    /// It is not a parallel scan, and no row of it is in use.
    pub unsafe fn end(self) {
        // SAFETY: No row of the scan is in use. A scan has its iterator and its bitmap until a rescan.
        unsafe {
            if (*self.0).initialized && !self.is_finished() {
                let scan = (&raw mut (*self.0).ss.ss_currentScanDesc).replace(null_mut());
                sys::tbm_end_iterate(&raw mut (*scan).st.rs_tbmiterator);
                sys::heap_endscan(scan);
                sys::tbm_free((&raw mut (*self.0).tbm).replace(null_mut()));
            }
        }
    }
}
