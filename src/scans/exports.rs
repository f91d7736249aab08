//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

use pg::Local;
use pg::executor::{self, Node, Query};
use pg::sys::{self, EState, IndexScanDesc, Plan, PlanState, ScanState};

use super::feature::LAZY_SCANS;
use super::siblings::Siblings;

/// Two bits of `eflags` that the server does not use. An Append passes its flags on to us unread, so
/// these tell its children that it is itself a child, and that a MergeAppend is above it.
const NESTED: c_int = 1 << 29;
const MERGED: c_int = 1 << 30;
/// The siblings of the Append that was last started with `NESTED`. No query runs between that and
/// the start of its first child, which is the one to read this.
static OUTER: Local<*mut c_void> = Local::new(null_mut());

/// For the patches: ExecInitNode for a child of an Append or MergeAppend. Since 0.3.0.
///
/// # Safety
///
/// As for ExecInitNode. `*siblings` is NULL for the first child, and is left alone between them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_scans_start(
    plan: *mut Plan,
    parent: *mut PlanState,
    eflags: c_int,
    siblings: *mut *mut c_void,
) -> *mut PlanState {
    // SAFETY: The caller's promise.
    unsafe {
        let merged = if (*parent).type_ == sys::T_MergeAppendState { MERGED } else { 0 };
        start(plan, Some(Node::from_raw(parent)), (*parent).state, eflags | merged, siblings)
    }
}

/// For the patches of release 0.2.0, which do not say whether the parent is a MergeAppend.
///
/// # Safety
///
/// As for pg_amapi_scans_start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_scans_init(
    plan: *mut Plan,
    estate: *mut EState,
    eflags: c_int,
    siblings: *mut *mut c_void,
) -> *mut PlanState {
    // SAFETY: The caller's promise.
    unsafe { start(plan, None, estate, eflags | MERGED, siblings) }
}

/// # Safety
///
/// As for [`pg_amapi_scans_start`].
#[inline(never)]
unsafe fn start(
    plan: *mut Plan,
    parent: Option<Node>,
    estate: *mut EState,
    eflags: c_int,
    siblings: *mut *mut c_void,
) -> *mut PlanState {
    let stock_flags = eflags & !(NESTED | MERGED);
    // SAFETY: The caller's promise. `*siblings` and `OUTER` are only ever set to a `Siblings` of this
    // query, which keeps no `Query`.
    unsafe {
        let query = Query::new(estate, stock_flags, eflags & MERGED != 0);
        if (*siblings).is_null() {
            if !LAZY_SCANS.is_on() {
                return sys::ExecInitNode(plan, estate, stock_flags);
            }
            let outer = (eflags & NESTED != 0).then(|| &*OUTER.get().cast::<Siblings>());
            *siblings = core::ptr::from_ref(Siblings::new(query, parent, outer)).cast_mut().cast();
        }
        let child = executor::Plan::from_raw(plan);
        if child.is_append() {
            OUTER.set(*siblings);
            return sys::ExecInitNode(plan, estate, eflags | NESTED);
        }
        (*(*siblings).cast::<Siblings>()).start(query, child).as_ptr()
    }
}

/// For the patches: a scan that was begun for this node and stands on its first entry, or NULL.
///
/// # Safety
///
/// The node is an index scan's or an index-only scan's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_scans_resume(node: *mut ScanState) -> IndexScanDesc {
    // SAFETY: The caller's promise.
    unsafe { executor::take_begun_scan(node) }
}
