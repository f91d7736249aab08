//! The node's lines in `EXPLAIN`.

use core::ffi::CStr;
use core::ptr::null_mut;

use pg::executor::PlanState;
use pg::explain::Explain;
use pg::node::{self, List};
use pg::sys::{self, Oid};

use crate::advice::MANY;
use crate::server::advice::ManyScans;
use crate::server::scan_plan::Method;

/// # Safety
///
/// As for `ExplainCustomScan`.
pub unsafe extern "C" fn explain(
    node: *mut sys::CustomScanState,
    ancestors: *mut sys::List,
    state: *mut sys::ExplainState,
) {
    // SAFETY: The server is printing the node's properties, and the expressions are part of the node's plan.
    unsafe {
        let ((scan, _), output) = (super::parts(node), Explain::from_raw(state));
        let plan = &scan.plan;
        output.text(
            c"Scan Method",
            match (plan.scalars.method, plan.scalars.is_backward) {
                (Method::Sequential, _) => c"Seq Scan",
                (Method::Bitmap, _) => c"Bitmap Scan",
                (Method::Index, false) => c"Index Scan",
                (Method::Index, true) => c"Index Scan Backward",
                (Method::IndexOnly, false) => c"Index Only Scan",
                (Method::IndexOnly, true) => c"Index Only Scan Backward",
            },
        );
        let mut names = null_mut();
        for number in 0..plan.index_conditions.len() {
            let name = sys::get_rel_name(topmost(plan.index(0, number)));
            if !name.is_null() {
                names = sys::lappend(names, name.cast());
            }
        }
        if !names.is_null() {
            sys::ExplainPropertyList(c"Indexes".as_ptr(), names, state);
        }
        let show = |label: &CStr, quals: List| {
            if !quals.is_empty() {
                let context = sys::set_deparse_context_plan(
                    (*state).deparse_cxt,
                    (*node).ss.ps.plan,
                    ancestors,
                );
                let text = sys::deparse_expression(
                    sys::make_ands_explicit(quals.as_ptr()).cast(),
                    context,
                    (*state).verbose,
                    false,
                );
                output.text(label, CStr::from_ptr(text));
            }
        };
        show(c"Index Cond", plan.conditions);
        show(c"One-Time Filter", plan.once);
        output.count(
            c"Partitions Pruned",
            plan.scalars.num_pruned + (plan.leaves.len() - scan.survivors.len()) as u32,
        );
        output.count(c"Partitions Left", scan.survivors.len() as u32);
        if let Some(counts) = (*node).ss.ps.instrument.as_ref().filter(|_| (*state).analyze) {
            output.count(c"Partitions Read", scan.partitions.num_read());
            if plan.scalars.method == Method::IndexOnly {
                output.count(c"Heap Fetches", counts.ntuples2 as u32);
            }
            if counts.nfiltered2 > 0.0 {
                output.count(
                    c"Rows Removed by Index Recheck",
                    (counts.nfiltered2 / counts.nloops.max(1.0)) as u32,
                );
            }
        }
    }
}

/// The node's scan, if that is ours and reads many partitions, or may if it has not run.
///
/// # Safety
///
/// The node is being explained, and the current context is its query's.
pub unsafe fn many_scans(node: PlanState<'_>) -> Option<ManyScans<'_>> {
    // SAFETY: Only a node of ours has our methods. Its quals are on the partitioned table's columns.
    unsafe {
        let state = node::cast::<sys::CustomScanState>(node.as_ptr())?;
        if CStr::from_ptr((*state.methods).CustomName) != super::NAME {
            return None;
        }
        let (scan, _) = super::parts(node.as_ptr().cast());
        let (plan, has_run) = (&scan.plan, !(*node.as_ptr()).instrument.is_null());
        let may_read_few =
            plan.scalars.num_streams > 0 || scan.pruning.is_some() || scan.key_ranges.is_some();
        let count = match has_run {
            true => scan.partitions.num_read() as usize,
            false if may_read_few => 0,
            false => scan.survivors.len(),
        };
        let rt_index = (*(*node.as_ptr()).plan.cast::<sys::Scan>()).scanrelid;
        let quals = sys::list_concat_copy(plan.conditions.as_ptr(), node.plan().qual);
        let quals = sys::copyObjectImpl(quals.cast());
        sys::ChangeVarNodes(quals.cast(), rt_index as i32, 1, 0);
        let indexes = if scan.key_ranges.is_some() { plan.indexes } else { &[] };
        (count >= MANY).then_some(ManyScans {
            rt_index,
            quals: quals.cast(),
            indexes,
            is_searched: true,
        })
    }
}

/// The partitioned index that a partition's belongs to, or else that index itself.
fn topmost(mut index: Oid) -> Oid {
    // SAFETY: The first takes any OID, and the second that of any partition.
    unsafe {
        while sys::get_rel_relispartition(index) {
            index = sys::get_partition_parent(index, true);
        }
    }
    index
}
