//! Pruning one run of a generic plan by key ranges, as the executor starts.
//!
//! The run has its snapshot and the locks on all its partitions by then, so nothing needs checking later.

use pg::executor::Executor;

use super::by_ranges;
use super::counters::NOT_STARTED;
use super::leave::Start;
use super::pruner::{self, Pruner};
use super::reason::Reason;
use super::server::{Note, Run};

pub fn prune(executor: Executor) {
    let Some(run) = Run::begin(executor) else { return };
    // Each worker would prune for itself, and later, so they could disagree.
    if executor.statement().parallelModeNeeded {
        run.notes.add(Note::Refused(Reason::Parallel.into()));
    } else if by_ranges::prepare_to_read() {
        let pruner =
            Pruner { start: Start::AtOnce, parameters: run.parameters(), notes: run.notes };
        let outcomes =
            run.prune(|table, conditions, live| by_ranges::prune(pruner, table, conditions, live));
        if run.notes.have_pruned() {
            lock_indexes(run);
            run.apply(outcomes);
        }
    }
    pruner::count(run.notes.iter(), &NOT_STARTED);
}

/// `REINDEX INDEX` and a query wait for each other on the index, so a scan that is left out must still lock its own.
fn lock_indexes(run: Run) {
    #[cfg(feature = "bulk_locks")]
    if crate::bulk_locks::lock_indexes(run.executor) {
        return;
    }
    run.lock_indexes();
}
