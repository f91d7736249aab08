//! Pruning one table by values that are computed ahead of the executor, with notes of what that relies on.

use pg::Counter;

use super::counters::BY_KEY_RANGES;
use super::leave::Span;
use super::reason::{Means, Reason};
use super::server::{
    self, Comparer, Constant, Expression, Note, Notes, Parameters, Partitioned, Refusal, Set, Value,
};

/// One execution of a statement that is being pruned.
#[derive(Clone, Copy)]
pub struct Pruner<'a> {
    pub span: Span,
    pub parameters: Parameters<'a>,
    pub notes: Notes<'a>,
}

impl<'a> Pruner<'a> {
    /// The expression's result, and what that follows from. If stock would go on computing it while an open
    /// plan is read, `if_changing` is the reason to refuse one that could then change.
    pub fn compute(
        self,
        expression: Expression<'a>,
        if_changing: Option<Reason>,
    ) -> Result<(Constant<'a>, Means), Refusal<'a>> {
        let value = Value::judge(expression)?;
        let refuse = |reason| Refusal { reason, culprit: Some(expression) };
        if let Some(reason) = if_changing.filter(|_| value.may_change() && self.span == Span::Open)
        {
            return Err(refuse(reason));
        }
        let result = value.compute(self.parameters).ok_or(refuse(Reason::Error))?;
        if value.may_change() {
            self.notes.add(Note::Value { expression, result });
        }
        Ok((result, value.means()))
    }

    /// The same for a value of a step.
    fn compute_for(
        self,
        comparer: Comparer,
        expression: Expression<'a>,
        if_changing: Option<Reason>,
    ) -> Result<(Constant<'a>, Means), Refusal<'a>> {
        let refuse = |reason| Err(Refusal { reason, culprit: Some(expression) });
        match (comparer, if_changing.filter(|_| self.span == Span::Open)) {
            (Comparer::Immutable, _) => self.compute(expression, if_changing),
            (Comparer::NotBuiltIn, _) => refuse(Reason::Type),
            (Comparer::Zoned, Some(reason)) => refuse(reason),
            (Comparer::Zoned, None) => {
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
    ) -> Result<Means, Refusal<'a>> {
        let (mut means, mut refusal) = (Means::Parameters, None::<Refusal>);
        if !table.has_steps() {
            return Ok(means);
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
        refusal.map_or(Ok(means), Err)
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
