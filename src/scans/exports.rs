//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::{c_int, c_void};

use pg::sys::{EState, IndexScanDesc, Plan, PlanState, ScanState};

/// For the patches: ExecInitNode for a child of an Append or MergeAppend. `*siblings` is NULL for
/// the first child, and is left alone between them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_scans_init(
    plan: *mut Plan,
    estate: *mut EState,
    eflags: c_int,
    siblings: *mut *mut c_void,
) -> *mut PlanState {
    // SAFETY: As for ExecInitNode, and the caller's promise about `siblings`.
    unsafe { super::siblings::init(plan, estate, eflags, siblings.cast()) }
}

/// For the patches: a scan that was begun for this node and stands on its first entry, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_scans_resume(node: *mut ScanState) -> IndexScanDesc {
    // SAFETY: The node is an index scan's or an index-only scan's.
    unsafe { super::node::take_begun_scan(node) }
}
