//! Pruning one run of a generic plan by key ranges, as the executor starts.
//!
//! The run has its snapshot and the locks on all its partitions by then, so nothing needs checking later.

use pg::executor::Executor;

use super::by_ranges;
use super::counters::NOT_STARTED;
use super::pruner::Pruner;
use super::reason::RefusalReason;
use super::server::GenericRun;

pub fn prune(run: GenericRun) {
    let GenericRun { executor, assumptions, .. } = run;
    let pruner =
        Pruner { assumptions, parameters: executor.parameters(), counter: Some(&NOT_STARTED) };
    // Each worker would prune for itself, and later, so they could disagree.
    if executor.statement().parallelModeNeeded {
        pruner.refuse(RefusalReason::Parallel.into());
    } else if by_ranges::prepare_to_read() {
        let outcomes =
            run.prune(|table, conditions, live| by_ranges::prune(pruner, table, conditions, live));
        if assumptions.has_pruned() {
            lock_indexes(executor);
            run.apply(outcomes);
        }
    }
}

/// `REINDEX INDEX` and a query wait for each other on the index, so a scan that is left out must still lock its own.
fn lock_indexes(executor: Executor) {
    #[cfg(feature = "bulk_locks")]
    if crate::bulk_locks::lock_indexes(executor) {
        return;
    }
    if !executor.has_flag(pg::sys::EXEC_FLAG_EXPLAIN_ONLY) {
        executor.for_each_index(&mut pg::relation::lock);
    }
}
