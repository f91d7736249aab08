//! How many searches each node of a query has skipped, for `EXPLAIN (ANALYZE, PG_AMAPI)`.
//!
//! The counts are a list in the `EState`, by `plan_node_id`, because a scan that is skipped may never get a descriptor.

use pg::executor::PlanState;
use pg::explain::Explain;
use pg::node::List;
use pg::sys;

pub(super) fn add(node: PlanState, searches: u64) {
    // SAFETY: The node lasts as long as its query.
    if !unsafe { (*node.as_ptr()).instrument }.is_null() {
        record(node, searches as i32);
    }
}

#[cold]
fn record(node: PlanState, searches: i32) {
    let (executor, id) = (node.executor(), node.plan().plan_node_id as usize);
    // SAFETY: The list is of integers, is in the query's memory, and is only read while the query is not running.
    executor.context().make_current(|| unsafe {
        let counts = &raw mut (*executor.as_ptr()).es_skipped_searches;
        while List::from_raw(*counts).len() <= id {
            *counts = sys::lappend_int(*counts, 0);
        }
        let count = &mut (*(**counts).elements.add(id)).int_value;
        *count = count.saturating_add(searches);
    });
}

/// Adds a node's own count, and to the top node the total.
pub fn explain(node: PlanState, ancestors: List, output: Explain) {
    // SAFETY: The query does not run while it is explained, so the list stays as it is.
    let list = unsafe { List::from_raw((*node.executor().as_ptr()).es_skipped_searches) };
    let counts = || list.ints().map(|it| it as u32);
    let own = counts().nth(node.plan().plan_node_id as usize).unwrap_or(0);
    let total = if ancestors.is_empty() { counts().fold(0, u32::saturating_add) } else { 0 };
    for (label, count) in [(c"Index Searches Skipped", own), (c"Total Searches Skipped", total)] {
        if count > 0 {
            output.count(label, count);
        }
    }
}
