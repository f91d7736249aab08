//! What index scans and index-only scans have in common.

use core::ffi::c_int;

use pg::node::tag;
use pg::relation::Relation;
use pg::sys::{self, IndexScanDesc};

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
        pub fn $name(self) -> *mut $type {
            // SAFETY: `index_only` says which struct the node is.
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
    /// `node` is a scan's node. If it is of these kinds, it has its plan and its table, a heap, and no ordering operator.
    pub unsafe fn of(node: *mut sys::ScanState) -> Option<Self> {
        // SAFETY: A `ScanState` is a node.
        match unsafe { tag(node) } {
            sys::T_IndexScanState => Some(Self { node, index_only: false }),
            sys::T_IndexOnlyScanState => Some(Self { node, index_only: true }),
            _ => None,
        }
    }

    fields! {
        index: sys::Relation = iss_RelationDesc or ioss_RelationDesc,
        scan: IndexScanDesc = iss_ScanDesc or ioss_ScanDesc,
        entry_pending: bool = iss_EntryPending or ioss_EntryPending,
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
    pub unsafe fn relation<'q>(self) -> Relation<'q> {
        // SAFETY: The node has its index, and keeps that open until the query ends.
        unsafe { Relation::from_raw(*self.index()) }
    }
}
