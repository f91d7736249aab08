//! What came of pruning early, for `EXPLAIN (PG_AMAPI)`.

use pg::executor::Executor;
use pg::explain::Explain;
use registry::settings::PRUNE_EARLY;

use super::mode::PruneMode;
use super::planning;
use super::reason::{Means, Refusal, RefusalReason};
use super::server::{GenericRun, PruneAssumptions, Statement};

pub fn describe(executor: Executor, output: Explain) {
    let (of_plan, of_run) =
        (Statement::of(executor).assumptions(), GenericRun::assumptions_of(executor));
    let assumptions = of_run.or(of_plan);
    let pruned = assumptions.filter(|it| it.has_pruned());
    if let Some(off) = PRUNE_EARLY.obstacle() {
        if pruned.is_some() {
            output.text(c"Not Pruned Early", off);
        }
        return;
    }
    if let Some(pruned) = pruned {
        let total =
            if of_run.is_some() { c"Partitions Not Started" } else { c"Partitions Not Planned" };
        output.count(total, pruned.num_pruned().iter().sum());
        for (label, count) in
            Means::LABELS.into_iter().zip(pruned.num_pruned()).filter(|it| it.1 > 0)
        {
            output.count(label, count);
        }
    }
    let is_reused =
        pruned.is_none() && executor.can_prune() && planning::mode_of(of_plan) == PruneMode::Reused;
    let reused = is_reused.then_some(RefusalReason::Reused.into());
    if let Some(Refusal { reason, culprit }) =
        assumptions.and_then(PruneAssumptions::refusal).or(reused)
    {
        output.text(c"Not Pruned Early", RefusalReason::WORDS[reason as usize]);
        if let Some(sql) = culprit.and_then(|it| it.deparse(executor.context())) {
            output.text(c"Not Pruned By", sql);
        }
    }
}
