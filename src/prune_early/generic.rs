//! Pruning one run of a generic plan by key ranges, as the executor starts.
//!
//! The run has its snapshot and the locks on all its partitions by then, so nothing needs checking later.

use pg::executor::Executor;

use super::by_ranges;
use super::counters::NOT_STARTED;
use super::mode::PruneMode;
use super::pruner::Pruner;
use super::reason::RefusalReason;
use super::server::{self, GenericRun, PruneAssumptions};

pub fn prune(run: GenericRun) {
    let GenericRun { executor, assumptions, .. } = run;
    if !by_ranges::prepare_to_read() {
        return;
    }
    let pruner =
        Pruner { assumptions, parameters: executor.parameters(), counter: Some(&NOT_STARTED) };
    // The planner chose workers and JIT by the cost of all the partitions.
    let statement = executor.statement();
    let cost =
        (statement.parallelModeNeeded || statement.jitFlags != 0).then(|| cost_if_pruned(run));
    // Each worker would prune for itself, and later, so a run that is pruned must do without them.
    if statement.parallelModeNeeded && cost.is_some_and(server::do_workers_pay) {
        return pruner.refuse(RefusalReason::Parallel.into());
    }
    let survivors =
        run.prune(|table, conditions, live| by_ranges::prune(pruner, table, conditions, live));
    if assumptions.has_pruned() {
        lock_indexes(executor);
        run.apply(survivors);
        if let Some(cost) = cost {
            run.drop_jit_unless_it_pays(cost);
        }
    }
}

/// What the run would cost: that of the scans that would be left, and at least their share of the whole plan's.
fn cost_if_pruned(run: GenericRun) -> f64 {
    let executor = run.executor;
    let assumptions = PruneAssumptions::new(executor.context(), PruneMode::AtOnce);
    let trial = Pruner { assumptions, parameters: executor.parameters(), counter: None };
    let survivors =
        run.prune(|table, conditions, live| by_ranges::prune(trial, table, conditions, live));
    let pruned = f64::from(assumptions.num_pruned().iter().sum::<u32>());
    // One entry is the partitioned table's own.
    let share = 1.0 - pruned / (executor.range_table().entries().len() - 1) as f64;
    run.cost_of_scans(survivors).max(run.planned_cost() * share)
}

/// Whether key ranges have pruned this run, which must then start no worker.
pub fn is_pruned(executor: Executor) -> bool {
    GenericRun::assumptions_of(executor).is_some_and(PruneAssumptions::has_pruned)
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
