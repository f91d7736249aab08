//! What differs between an index scan and an index-only scan.

use core::ffi::c_int;

use pg::nodes::items;
use pg::sys::{self, IndexOnlyScanState, IndexScanState, List, Oid, Plan, Relation, ScanState};

/// What both kinds of plan have.
pub struct Planned {
    pub index: Oid,
    pub keys: *mut List,
    pub recheck: *mut List,
    pub order_by: *mut List,
    pub direction: sys::ScanDirection,
}

/// The fields that both kinds of node have.
pub struct Fields {
    pub index: *mut Relation,
    pub scan: *mut sys::IndexScanDesc,
    pub instrument: *mut sys::IndexScanInstrumentation,
    pub keys: *mut sys::ScanKey,
    pub key_count: *mut c_int,
    pub runtime_keys: *mut *mut sys::IndexRuntimeKeyInfo,
    pub runtime_key_count: *mut c_int,
    pub runtime_keys_ready: *mut bool,
    pub runtime_context: *mut *mut sys::ExprContext,
    pub recheck: *mut *mut sys::ExprState,
}

/// A struct that begins with a `ScanState`.
///
/// # Safety
///
/// Every function takes a valid node or plan of this kind. The node has its plan and its table.
pub trait Kind {
    const TAG: sys::NodeTag;
    const INDEX_ONLY: bool;

    unsafe fn planned(plan: *mut Plan) -> Planned;
    unsafe fn fields(node: *mut Self) -> Fields;
    /// Whether this index needs set-up that only stock does.
    unsafe fn is_special(index: Relation) -> bool;
    /// Whether the rows that it reads are already those that it must return.
    unsafe fn returns_as_read(node: *mut ScanState) -> bool;
    /// Makes the slots that it reads into.
    unsafe fn make_slots(node: *mut Self);
}

impl Kind for IndexScanState {
    const TAG: sys::NodeTag = sys::T_IndexScanState;
    const INDEX_ONLY: bool = false;

    unsafe fn planned(plan: *mut Plan) -> Planned {
        // SAFETY: The trait's contract, as in all that follow.
        let plan = unsafe { &*plan.cast::<sys::IndexScan>() };
        Planned {
            index: plan.indexid,
            keys: plan.indexqual,
            recheck: plan.indexqualorig,
            order_by: plan.indexorderby,
            direction: plan.indexorderdir,
        }
    }

    unsafe fn fields(node: *mut Self) -> Fields {
        // SAFETY: The contract.
        unsafe {
            Fields {
                index: &raw mut (*node).iss_RelationDesc,
                scan: &raw mut (*node).iss_ScanDesc,
                instrument: &raw mut (*node).iss_Instrument,
                keys: &raw mut (*node).iss_ScanKeys,
                key_count: &raw mut (*node).iss_NumScanKeys,
                runtime_keys: &raw mut (*node).iss_RuntimeKeys,
                runtime_key_count: &raw mut (*node).iss_NumRuntimeKeys,
                runtime_keys_ready: &raw mut (*node).iss_RuntimeKeysReady,
                runtime_context: &raw mut (*node).iss_RuntimeContext,
                recheck: &raw mut (*node).indexqualorig,
            }
        }
    }

    unsafe fn is_special(_index: Relation) -> bool {
        false
    }

    unsafe fn returns_as_read(node: *mut ScanState) -> bool {
        // SAFETY: The contract. Each column's number is checked before it is looked up.
        unsafe {
            let table = (*(*node).ss_currentRelation).rd_att;
            is_identity((*(*node).ps.plan).targetlist, (*table).natts as usize, |column, var| {
                let column = &*sys::amapi_shim_column(table, column as c_int);
                let typed_alike = var.vartype == column.atttypid
                    && [column.atttypmod, -1].contains(&var.vartypmod);
                typed_alike && !column.attisdropped && !column.atthasmissing
            })
        }
    }

    unsafe fn make_slots(node: *mut Self) {
        // SAFETY: The contract, and the table is a heap.
        unsafe {
            let scan = &raw mut (*node).ss;
            let (estate, table) = ((*scan).ps.state, (*(*scan).ss_currentRelation).rd_att);
            sys::ExecInitScanTupleSlot(estate, scan, table, &raw const sys::TTSOpsBufferHeapTuple);
        }
    }
}

impl Kind for IndexOnlyScanState {
    const TAG: sys::NodeTag = sys::T_IndexOnlyScanState;
    const INDEX_ONLY: bool = true;

    unsafe fn planned(plan: *mut Plan) -> Planned {
        // SAFETY: The contract.
        let plan = unsafe { &*plan.cast::<sys::IndexOnlyScan>() };
        Planned {
            index: plan.indexid,
            keys: plan.indexqual,
            recheck: plan.recheckqual,
            order_by: plan.indexorderby,
            direction: plan.indexorderdir,
        }
    }

    unsafe fn fields(node: *mut Self) -> Fields {
        // SAFETY: The contract.
        unsafe {
            Fields {
                index: &raw mut (*node).ioss_RelationDesc,
                scan: &raw mut (*node).ioss_ScanDesc,
                instrument: &raw mut (*node).ioss_Instrument,
                keys: &raw mut (*node).ioss_ScanKeys,
                key_count: &raw mut (*node).ioss_NumScanKeys,
                runtime_keys: &raw mut (*node).ioss_RuntimeKeys,
                runtime_key_count: &raw mut (*node).ioss_NumRuntimeKeys,
                runtime_keys_ready: &raw mut (*node).ioss_RuntimeKeysReady,
                runtime_context: &raw mut (*node).ioss_RuntimeContext,
                recheck: &raw mut (*node).recheckqual,
            }
        }
    }

    /// A `name` is stored in another form than it is returned in.
    unsafe fn is_special(index: Relation) -> bool {
        // SAFETY: The index is open, and has a type for each key column.
        unsafe {
            let columns = 0..(*(*index).rd_index).indnkeyatts as usize;
            columns.into_iter().any(|column| *(*index).rd_opcintype.add(column) == sys::NAMEOID)
        }
    }

    /// Its slot is virtual either way, so this can be left to the server.
    unsafe fn returns_as_read(_node: *mut ScanState) -> bool {
        false
    }

    unsafe fn make_slots(node: *mut Self) {
        // SAFETY: The contract, and the table is a heap.
        unsafe {
            let scan = &raw mut (*node).ss;
            let (estate, table) = ((*scan).ps.state, (*(*scan).ss_currentRelation).rd_att);
            let entry =
                sys::ExecTypeFromTL((*(*scan).ps.plan.cast::<sys::IndexOnlyScan>()).indextlist);
            sys::ExecInitScanTupleSlot(estate, scan, entry, &raw const sys::TTSOpsVirtual);
            let (slots, heap) =
                (&raw mut (*estate).es_tupleTable, &raw const sys::TTSOpsBufferHeapTuple);
            (*node).ioss_TableSlot = sys::ExecAllocTableSlot(slots, table, heap);
        }
    }
}

/// Whether `targets` is each of so many columns in order, and `fits` holds for them.
///
/// # Safety
///
/// `targets` is a scan's target list.
unsafe fn is_identity(
    targets: *mut List,
    columns: usize,
    fits: impl Fn(usize, &sys::Var) -> bool,
) -> bool {
    // SAFETY: The caller's promise, and the cast follows the tag.
    unsafe {
        items::<sys::TargetEntry>(targets).len() == columns
            && items::<sys::TargetEntry>(targets).enumerate().all(|(column, target)| {
                let var = (*target).expr.cast::<sys::Var>();
                pg::nodes::tag(var) == sys::T_Var
                    && (*var).varattno as usize == column + 1
                    && fits(column, &*var)
            })
    }
}
