//! Pruning one table by values that are computed ahead of the executor, with notes of what that relies on.

use pg::Counter;

use super::check;
use super::counters::BY_KEY_RANGES;
use super::leave::Start;
use super::reason::{Means, Reason};
use super::server::{
    self, Change, Comparer, Constant, Expression, Note, Notes, Parameters, Partitioned, Refusal,
    Set, Value,
};

/// One execution of a statement that is being pruned.
#[derive(Clone, Copy)]
pub struct Pruner<'a> {
    pub start: Start,
    pub parameters: Parameters<'a>,
    pub notes: Notes<'a>,
}

impl<'a> Pruner<'a> {
    /// The expression's result, and what that follows from. If stock would compute it only while the plan
    /// runs, `if_changing` is the reason to refuse one that could have changed by then.
    pub fn compute(
        self,
        expression: Expression<'a>,
        if_changing: Option<Reason>,
    ) -> Result<(Constant<'a>, Means), Refusal<'a>> {
        let value = Value::judge(expression)?;
        let refuse = |reason| Refusal { reason, culprit: Some(expression) };
        self.accept(value.change(), if_changing).map_err(refuse)?;
        let result = value.compute(self.parameters).ok_or(refuse(Reason::Error))?;
        if value.change() != Change::Never {
            self.notes.add(Note::Value { expression, result });
        }
        Ok((result, value.means()))
    }

    /// Refuses what could change while the plan runs, or is likely to fail its check.
    fn accept(self, change: Change, if_changing: Option<Reason>) -> Result<(), Reason> {
        match (change, if_changing) {
            (Change::Never, _) => Ok(()),
            (_, Some(reason)) => Err(reason),
            (Change::WithStatement, _) if self.start == Start::Later => Err(Reason::Later),
            _ if check::distrusts_values() => Err(Reason::Changed),
            _ => Ok(()),
        }
    }

    /// The same for a value of a step.
    fn compute_for(
        self,
        comparer: Comparer,
        expression: Expression<'a>,
        if_changing: Option<Reason>,
    ) -> Result<(Constant<'a>, Means), Refusal<'a>> {
        let refuse = |reason| Refusal { reason, culprit: Some(expression) };
        match comparer {
            Comparer::Immutable => self.compute(expression, if_changing),
            Comparer::NotBuiltIn => Err(refuse(Reason::Type)),
            Comparer::Zoned => {
                self.accept(Change::WithSettings, if_changing).map_err(refuse)?;
                let (result, means) = self.compute(expression, None)?;
                self.notes.add(Note::Zone(server::zone()));
                Ok((result, means.max(Means::Time)))
            }
        }
    }

    /// Takes from `live` what the executor would prune as it starts, but for any step that is refused.
    /// After an error it takes nothing, so that the executor raises that.
    pub fn by_steps(
        self,
        table: &Partitioned<'a>,
        live: &mut Set,
        if_changing: Option<Reason>,
    ) -> Result<(), Refusal<'a>> {
        let (mut means, mut refusal) = (Means::Parameters, None::<Refusal>);
        if !table.has_steps() {
            return Ok(());
        }
        let has_failed =
            |refusal: Option<Refusal>| refusal.is_some_and(|it| it.reason == Reason::Error);
        let matching = table.matching(|expression, comparer| {
            let outcome = self.compute_for(comparer, expression, if_changing);
            match outcome {
                Ok((_, its_means)) => means = means.max(its_means),
                Err(its_refusal) if !has_failed(refusal) => refusal = Some(its_refusal),
                Err(_) => {}
            }
            Some(outcome.ok()?.0)
        });
        if !has_failed(refusal) {
            let before = live.count();
            live.keep(&matching);
            self.note_pruned(means, before - live.count());
        }
        refusal.map_or(Ok(()), Err)
    }

    pub fn note_pruned(self, means: Means, count: u32) {
        if count > 0 {
            self.notes.add(Note::Pruned { means, count });
        }
    }
}

/// Adds to the counters what these notes tell. `total` is that of the partitions which were pruned.
pub fn count<'a>(notes: impl Iterator<Item = Note<'a>>, total: &Counter) {
    for note in notes {
        match note {
            Note::Pruned { means, count } => {
                total.add(count.into());
                BY_KEY_RANGES.add(if means == Means::KeyRanges { count.into() } else { 0 });
            }
            Note::Refused(refusal) => refusal.reason.count(),
            _ => {}
        }
    }
}
