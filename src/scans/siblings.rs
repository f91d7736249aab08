//! Starts the children of one Append, lazily where that is safe. In doubt, a child is stock's.

use core::ffi::c_int;
use core::ptr;

use pg::nodes::tag;
use pg::sys::{self, EState, IndexOnlyScanState, IndexScanState, Plan, PlanState};

use super::expressions::{Allowed, Verdict};
use super::feature;
use super::kind::Kind;
use super::node::Lazy;

/// What the children share. All zeros is its initial value.
pub struct Siblings {
    /// The first child of each kind. It is stock's, and tells the others what to hand over to.
    models: [*mut PlanState; 2],
    /// The latest lazy child of each kind.
    pub youngest: [*mut PlanState; 2],
    allowed: Allowed,
    /// Stands in for a lazy scan's slot. It is always empty.
    pub empty_slot: *mut sys::TupleTableSlot,
    /// For the keys whose values outlive the context that they are computed in.
    pub key_context: *mut sys::ExprContext,
    /// The last type that was found to be passed by value.
    pub by_value: sys::Oid,
}

/// # Safety
///
/// As for `ExecInitNode`. `*siblings` is null, or what the call for an earlier child left.
#[inline]
pub unsafe fn init(
    plan: *mut Plan,
    estate: *mut EState,
    eflags: c_int,
    siblings: *mut *mut Siblings,
) -> *mut PlanState {
    // SAFETY: The caller's promise, and the kind follows the tag.
    unsafe {
        match tag(plan) {
            sys::T_IndexScan => init_scan::<IndexScanState>(plan, estate, eflags, siblings),
            sys::T_IndexOnlyScan => init_scan::<IndexOnlyScanState>(plan, estate, eflags, siblings),
            sys::T_BitmapHeapScan if is_plain(estate, eflags) => {
                super::bitmap::watch(sys::ExecInitNode(plan, estate, eflags))
            }
            _ => sys::ExecInitNode(plan, estate, eflags),
        }
    }
}

/// # Safety
///
/// As for [`init`], with a plan of kind `K`.
unsafe fn init_scan<K: Kind>(
    plan: *mut Plan,
    estate: *mut EState,
    eflags: c_int,
    siblings: *mut *mut Siblings,
) -> *mut PlanState {
    // SAFETY: The caller's promise. Nothing else can reach `*siblings` during this call.
    unsafe {
        if (*siblings).is_null() {
            if !is_plain(estate, eflags) {
                return sys::ExecInitNode(plan, estate, eflags);
            }
            *siblings = sys::palloc0(size_of::<Siblings>()).cast();
        }
        let siblings = &mut **siblings;
        let model = &mut siblings.models[usize::from(K::INDEX_ONLY)];
        if model.is_null() {
            *model = sys::ExecInitNode(plan, estate, eflags);
            return *model;
        }
        let model = *model;
        lazily::<K>(plan, estate, eflags, model, siblings)
            .unwrap_or_else(|| sys::ExecInitNode(plan, estate, eflags))
    }
}

/// Whether the query only runs forwards, in one process, with nobody timing or vetting its parts.
///
/// # Safety
///
/// `estate` is being started.
unsafe fn is_plain(estate: *mut EState, eflags: c_int) -> bool {
    const OTHER_WAYS: u32 =
        sys::EXEC_FLAG_EXPLAIN_ONLY | sys::EXEC_FLAG_BACKWARD | sys::EXEC_FLAG_MARK;
    // SAFETY: The caller's promise, and one thread.
    unsafe {
        feature::obstacle().is_none()
            && eflags as u32 & OTHER_WAYS == 0
            && (*estate).es_instrument == 0
            && (*estate).es_jit_flags == 0
            && (*estate).es_epq_active.is_null()
            && !(*(*estate).es_plannedstmt).parallelModeNeeded
            && sys::ParallelWorkerNumber < 0
    }
}

/// Does all that stock would do now and that could be seen or could fail, in stock's order.
///
/// # Safety
///
/// As for [`init_scan`], and `model` is a sibling of kind `K` that stock has started.
unsafe fn lazily<K: Kind>(
    plan: *mut Plan,
    estate: *mut EState,
    eflags: c_int,
    model: *mut PlanState,
    siblings: &mut Siblings,
) -> Option<*mut PlanState> {
    // SAFETY: The caller's promise. These are the calls that stock makes for such a plan.
    unsafe {
        let (planned, position) = (K::planned(plan), (*plan.cast::<sys::Scan>()).scanrelid);
        let table = sys::ExecOpenScanRelation(estate, position, eflags);
        let ordinary = (*plan).initPlan.is_null()
            && planned.order_by.is_null()
            && (*table).rd_tableam == sys::GetHeapamTableAmRoutine()
            && siblings.allowed.judge((*plan).targetlist) == Verdict::Later
            && siblings.allowed.judge((*plan).qual) == Verdict::Later;
        let recheck = if ordinary { siblings.allowed.judge(planned.recheck) } else { Verdict::Now };
        if recheck == Verdict::Now {
            return None;
        }

        let entry =
            pg::nodes::nth::<sys::RangeTblEntry>((*estate).es_range_table, position as usize - 1);
        let index = sys::index_open(planned.index, (*entry).rellockmode);
        // A btree never asks for a recheck.
        let rechecks = (*(*index).rd_rel).relam != sys::BTREE_AM_OID;
        if (rechecks && recheck != Verdict::Later) || K::is_special(index) {
            sys::index_close(index, sys::NoLock as c_int);
            return None;
        }
        if siblings.empty_slot.is_null() {
            let slot =
                sys::ExecInitExtraTupleSlot(estate, ptr::null_mut(), &raw const sys::TTSOpsVirtual);
            siblings.empty_slot = slot;
        }
        Some(Lazy::<K>::start(plan, model, table, index, siblings))
    }
}
