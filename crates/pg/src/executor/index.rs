//! What index scans and index-only scans have in common, and the scans that they run.

use core::ffi::c_int;
use core::ptr::null_mut;

use super::plan::Plan;
use super::spare::Spare;
use crate::list::tag;
use crate::relation::Relation;
use crate::sys::{self, IndexScanDesc};

/// The node of an index scan or an index-only scan.
///
/// # Invariants
///
/// `index_only` says which. It has its plan and its table, which is a heap, and no ordering operator.
#[derive(Clone, Copy)]
pub(super) struct IndexNode {
    pub node: *mut sys::ScanState,
    pub index_only: bool,
}

macro_rules! fields {
    ($($name:ident: $type:ty = $plain:ident or $index_only:ident,)*) => {$(
        #[inline]
        pub fn $name(self) -> *mut $type {
            // SAFETY: The invariant.
            unsafe {
                match self.index_only {
                    true => &raw mut (*self.node.cast::<sys::IndexOnlyScanState>()).$index_only,
                    false => &raw mut (*self.node.cast::<sys::IndexScanState>()).$plain,
                }
            }
        }
    )*};
}

impl IndexNode {
    /// # Safety
    ///
    /// `node` is a scan's node. If it is of these kinds, the invariants hold.
    #[inline]
    pub unsafe fn of(node: *mut sys::ScanState) -> Option<Self> {
        // SAFETY: The caller's promise.
        match unsafe { tag(node) } {
            sys::T_IndexScanState => Some(Self { node, index_only: false }),
            sys::T_IndexOnlyScanState => Some(Self { node, index_only: true }),
            _ => None,
        }
    }

    fields! {
        index: sys::Relation = iss_RelationDesc or ioss_RelationDesc,
        scan: IndexScanDesc = iss_ScanDesc or ioss_ScanDesc,
        instrument: sys::IndexScanInstrumentation = iss_Instrument or ioss_Instrument,
        recheck: *mut sys::ExprState = indexqualorig or recheckqual,
        keys: sys::ScanKey = iss_ScanKeys or ioss_ScanKeys,
        key_count: c_int = iss_NumScanKeys or ioss_NumScanKeys,
        runtime_keys: *mut sys::IndexRuntimeKeyInfo = iss_RuntimeKeys or ioss_RuntimeKeys,
        runtime_key_count: c_int = iss_NumRuntimeKeys or ioss_NumRuntimeKeys,
        runtime_keys_ready: bool = iss_RuntimeKeysReady or ioss_RuntimeKeysReady,
        runtime_context: *mut sys::ExprContext = iss_RuntimeContext or ioss_RuntimeContext,
    }

    /// # Safety
    ///
    /// The node has its index.
    #[inline]
    pub unsafe fn relation<'q>(self) -> Relation<'q> {
        // SAFETY: The caller's promise. The node keeps it open until the query ends.
        unsafe { Relation::from_raw(*self.index()) }
    }

    /// Does what `ExecIndexScan` and `IndexNext` do up to the first entry, and says if there is one.
    /// If so, the server takes the scan back in [`take_begun_scan`], and goes on from that entry.
    /// If not, the scan is [ended](Self::end) with `ends`.
    ///
    /// # Safety
    ///
    /// The node is started and is being called. The rest is as for `end`.
    #[inline]
    pub unsafe fn look(self, spare: &Spare, is_btree: bool, ends: bool) -> bool {
        // SAFETY: The caller's promise. These are the calls that stock makes, in its order.
        unsafe {
            let (state, estate) = (self.node.cast::<sys::PlanState>(), (*self.node).ps.state);
            if *self.runtime_key_count() > 0 && !*self.runtime_keys_ready() {
                sys::ExecReScan(state);
            }
            crate::check_for_interrupts();
            let (mut scan, mut adopted) = (self.scan().replace(null_mut()), false);
            if scan.is_null() {
                scan = spare.take_for(self, is_btree);
                adopted = !scan.is_null();
                scan = if adopted { scan } else { self.begin() };
                sys::index_rescan(scan, *self.keys(), *self.key_count(), null_mut(), 0);
            }
            let planned = Plan::from_raw((*state).plan).as_scan().and_then(|plan| plan.index());
            let direction = (*estate).es_direction * planned.map_or(0, |plan| plan.direction);
            let found = !sys::index_getnext_tid(scan, direction).is_null();
            if adopted && !found && ends {
                spare.put(scan);
                return false;
            }
            if adopted {
                sys::RelationIncrementReferenceCount(*self.index());
            }
            if found {
                (*self.node).ss_currentScanDesc = scan.cast();
            } else {
                *self.scan() = scan;
                if ends {
                    self.end(spare, is_btree);
                }
            }
            found
        }
    }

    /// # Safety
    ///
    /// The node is started.
    unsafe fn begin(self) -> IndexScanDesc {
        // SAFETY: The caller's promise.
        unsafe {
            let (table, estate) = ((*self.node).ss_currentRelation, (*self.node).ps.state);
            let (index, snapshot, keys) = (*self.index(), (*estate).es_snapshot, *self.key_count());
            let scan = sys::index_beginscan(table, index, snapshot, self.instrument(), keys, 0);
            (*scan).xs_want_itup = self.index_only;
            scan
        }
    }

    /// Ends its scan, or with `is_btree` makes that the spare one.
    ///
    /// # Safety
    ///
    /// The node is started, its scan is exhausted and is not a parallel one, and no row of it is in
    /// use. `is_btree` says whether its index [is a btree](Relation::is_btree).
    #[inline]
    pub unsafe fn end(self, spare: &Spare, is_btree: bool) {
        // SAFETY: The caller's promise. The server can run, rescan or end a node without a scan.
        unsafe {
            match self.scan().replace(null_mut()) {
                scan if scan.is_null() => {}
                scan if is_btree => {
                    sys::RelationDecrementReferenceCount(*self.index());
                    spare.put(scan);
                }
                scan => sys::index_endscan(scan),
            }
        }
    }
}

/// The scan that [`Borrower::look`](super::Borrower::look) has left on its first entry, or null. An
/// index scan has no table scan, so it is passed in that field.
///
/// # Safety
///
/// `node` is an index scan or an index-only scan.
#[inline]
pub unsafe fn take_begun_scan(node: *mut sys::ScanState) -> IndexScanDesc {
    // SAFETY: The caller's promise.
    unsafe { (&raw mut (*node).ss_currentScanDesc).replace(null_mut()).cast() }
}
