//! What came of pruning early, for `EXPLAIN (PG_AMAPI)`.

use pg::explain::Explain;
use settings::PRUNE_EARLY;

use super::leave::Leave;
use super::reason::{Means, Reason};
use super::server::{Layout, Note, Notes, Parameters, Refusal, Statement};
use super::{locking, planning};

/// `parameters` is nothing under `GENERIC_PLAN`.
pub fn describe(statement: Statement, parameters: Option<Parameters>, output: Explain) {
    let notes = statement.notes();
    let pruned = notes.filter(|notes| notes.have_pruned());
    // Nothing is kept of a run that took all of a generic plan's locks, so that is pruned again here.
    let is_untried = pruned.is_none() && planning::leave(notes).0 == Leave::NONE.0;
    let layout = (is_untried && statement.prunes()).then(|| Layout::of(statement));
    let (could_prune, obstacle) = match (&layout, parameters) {
        (Some(layout), Some(parameters)) => locking::trial(layout, parameters),
        _ => (layout.is_some(), None),
    };

    if let Some(off) = PRUNE_EARLY.obstacle() {
        if pruned.is_some() || (could_prune && parameters.is_some()) {
            output.text(c"Not Pruned Early", off);
        }
        return;
    }
    pruned.inspect(|&notes| show_counts(statement, notes, output));
    let reused = could_prune.then_some(Reason::Reused.into());
    if let Some(Refusal { reason, culprit }) =
        notes.and_then(Notes::refusal).or(reused).or(obstacle)
    {
        output.text(c"Not Pruned Early", reason.words());
        culprit.and_then(|it| it.to_sql()).inspect(|sql| output.text(c"Not Pruned By", sql));
    }
}

fn show_counts(statement: Statement, notes: Notes, output: Explain) {
    let count_of = |wanted| {
        let counts = notes.iter().map(|note| match note {
            Note::Pruned { means, count } if means == wanted => count,
            _ => 0,
        });
        counts.sum::<u32>()
    };
    let counts = Means::ALL.map(|(means, label)| (label, count_of(means)));
    let total =
        if statement.lacks_locks() { c"Partitions Not Locked" } else { c"Partitions Not Planned" };
    output.count(total, counts.iter().map(|it| it.1).sum());
    counts.iter().filter(|it| it.1 > 0).for_each(|&(label, count)| output.count(label, count));
}
