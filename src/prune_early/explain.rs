//! What came of pruning early, for `EXPLAIN (PG_AMAPI)`.

use core::ffi::CStr;

use pg::explain::Explain;
use settings::PRUNE_EARLY;

use super::leave::Leave;
use super::planning;
use super::reason::{Means, Reason};
use super::server::{Note, Notes, Refusal, Statement};

/// `of_run` is the notes of a generic plan's run, if the executor has tried to prune that by key ranges.
pub fn describe<'a>(statement: Statement<'a>, of_run: Option<Notes<'a>>, output: Explain) {
    let notes = of_run.or(statement.notes());
    let pruned = notes.filter(|notes| notes.have_pruned());
    if let Some(off) = PRUNE_EARLY.obstacle() {
        if pruned.is_some() {
            output.text(c"Not Pruned Early", off);
        }
        return;
    }
    if let Some(pruned) = pruned {
        let label =
            if of_run.is_some() { c"Partitions Not Started" } else { c"Partitions Not Planned" };
        show_counts(label, pruned, output);
    }
    let is_reused = pruned.is_none()
        && statement.prunes()
        && planning::leave(statement.notes()).0 == Leave::NONE.0;
    let reused = is_reused.then_some(Reason::Reused.into());
    if let Some(Refusal { reason, culprit }) = notes.and_then(Notes::refusal).or(reused) {
        output.text(c"Not Pruned Early", reason.words());
        if let Some(sql) = culprit.and_then(|it| it.to_sql()) {
            output.text(c"Not Pruned By", sql);
        }
    }
}

fn show_counts(total: &CStr, notes: Notes, output: Explain) {
    let count_of = |wanted| {
        let counts = notes.iter().map(|note| match note {
            Note::Pruned { means, count } if means == wanted => count,
            _ => 0,
        });
        counts.sum::<u32>()
    };
    let counts = Means::ALL.map(|(means, label)| (label, count_of(means)));
    output.count(total, counts.iter().map(|it| it.1).sum());
    for (label, count) in counts.into_iter().filter(|it| it.1 > 0) {
        output.count(label, count);
    }
}
