//! How many searches each node of a query has skipped, for `EXPLAIN (ANALYZE, PG_AMAPI)`.
//!
//! The counts are the query's, because a lazy scan may never have a scan descriptor.

use pg::list::List;
use pg::sys::{self, PlanState};

/// # Safety
///
/// `node` is being run.
#[inline]
pub(super) unsafe fn add(node: *mut PlanState, searches: u64) {
    // SAFETY: The caller's promise.
    if !unsafe { (*node).instrument }.is_null() {
        // SAFETY: The same.
        unsafe { record(node, searches as i32) }
    }
}

/// # Safety
///
/// The same.
#[cold]
unsafe fn record(node: *mut PlanState, searches: i32) {
    // SAFETY: As for `add`. The list is of integers, and is in the query's memory.
    unsafe {
        let (estate, id) = ((*node).state, (*(*node).plan).plan_node_id as usize);
        let counts = &raw mut (*estate).es_skipped_searches;
        let context = (&raw mut sys::CurrentMemoryContext).replace((*estate).es_query_cxt);
        while List::from_raw(*counts).cells().len() <= id {
            *counts = sys::lappend_int(*counts, 0);
        }
        sys::CurrentMemoryContext = context;
        let count = &mut (*(**counts).elements.add(id)).int_value;
        *count = count.saturating_add(searches);
    }
}

/// The counts of the query of `node`, by the ID of each node's plan. Those that are missing are 0.
///
/// # Safety
///
/// `node` has been started, and its query does not run while the result is used.
pub unsafe fn counts(node: *mut PlanState) -> impl Iterator<Item = u32> {
    // SAFETY: The caller's promise.
    let cells = unsafe { List::from_raw((*(*node).state).es_skipped_searches) }.cells();
    // SAFETY: The list is of integers.
    cells.iter().map(|cell| unsafe { cell.int_value } as u32)
}
