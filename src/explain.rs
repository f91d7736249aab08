//! `EXPLAIN (PG_AMAPI)`, to which features add their lines.

use pg::explain::{Explain, ExplainOption};
use pg::sys::{self, PlanState, PlannedStmt};

pub static OPTION: ExplainOption = ExplainOption { name: c"pg_amapi", node, statement };

/// # Safety
///
/// `node` is being explained.
unsafe fn node(node: *mut PlanState, output: Explain) {
    // SAFETY: The caller's promise.
    if !matches!(unsafe { (*node).type_ }, sys::T_AppendState | sys::T_MergeAppendState) {
        return;
    }
    #[cfg(feature = "lazy_scans")]
    // SAFETY: The same.
    if unsafe { crate::lazy_scans::explain(node, output) } {
        return;
    }
    crate::reason(c"lazy_scans").inspect(|reason| output.text(c"Lazy Scans Inactive", reason));
}

/// # Safety
///
/// `statement` is being explained.
unsafe fn statement(statement: *mut PlannedStmt, output: Explain) {
    // SAFETY: The caller's promise.
    let prunes = unsafe { !(*statement).partPruneInfos.is_null() };
    match crate::reason(c"prune_early") {
        Some(reason) if prunes => output.text(c"Not Pruned Early", reason),
        #[cfg(feature = "prune_early")]
        // SAFETY: The same.
        None => unsafe { crate::prune_early::explain(statement, output) },
        _ => {}
    }
}
