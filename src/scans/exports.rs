//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;
use core::ptr::{self, null_mut};

use pg::executor::{self, Node, Query};
use pg::sys::{self, IndexScanDesc, Plan, PlanState, ScanState};

use super::feature::LAZY_SCANS;
use super::siblings::Siblings;

/// What the children of one Append or MergeAppend have in common. It is in their query's memory.
pub struct PgAmapiSiblings<'q> {
    query: Query<'q>,
    siblings: Siblings<'q>,
}

/// For the patches: an Append or a MergeAppend is about to start its children. Returns NULL if lazy
/// scans are off.
///
/// # Safety
///
/// `parent` is being started with `eflags`, and has its plan and its EState. `outer` is NULL, or
/// the siblings of which it is itself one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_scans_siblings<'q>(
    parent: *mut PlanState,
    eflags: c_int,
    outer: *mut PgAmapiSiblings<'q>,
) -> *mut PgAmapiSiblings<'q> {
    if !LAZY_SCANS.is_on() {
        return null_mut();
    }
    // SAFETY: The caller's promise.
    let (query, parent, outer) = unsafe {
        let outer = outer.as_ref();
        let merged = (*parent).type_ == sys::T_MergeAppendState
            || outer.is_some_and(|outer| outer.query.is_merged());
        (Query::new((*parent).state, eflags, merged), Node::from_raw(parent), outer)
    };
    let siblings = Siblings::new(query, parent, outer.map(|outer| &outer.siblings));
    ptr::from_ref(query.keep(PgAmapiSiblings { query, siblings })).cast_mut()
}

/// For the patches: ExecInitNode for one of those children.
///
/// # Safety
///
/// Their parent is still being started, and `plan` is one of its children.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_scans_start(
    siblings: *mut PgAmapiSiblings,
    plan: *mut Plan,
) -> *mut PlanState {
    // SAFETY: The caller's promise.
    let (all, plan) = unsafe { (&*siblings, executor::Plan::from_raw(plan)) };
    all.siblings.start(all.query, plan).as_ptr()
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
