//! Pruning one table by values that are computed ahead of the executor, and recording what that assumes.

use pg::Counter;
use pg::bitmapset::Bitmapset;
use pg::expression::{self, Const, Expr, ParamList};
use pg::memory::Context;
use pg::sys::{self, Oid};

use super::check;
use super::counters::BY_KEY_RANGES;
use super::mode::PruneMode;
use super::reason::{Means, Refusal, RefusalReason};
use super::server::{Change, EarlyValue, PruneAssumptions, PruneSteps};

/// One execution of a statement that is being pruned.
#[derive(Clone, Copy)]
pub struct Pruner<'a> {
    pub assumptions: PruneAssumptions<'a>,
    pub parameters: ParamList<'a>,
    /// That of the partitions which are pruned. Nothing is counted without one.
    pub counter: Option<&'static Counter>,
}

impl<'a> Pruner<'a> {
    pub fn context(self) -> Context<'a> {
        self.assumptions.context()
    }

    /// The expression's result, and what that follows from. If stock would compute it only while the plan
    /// runs, `if_changing` is the reason to refuse one that could have changed by then.
    pub fn compute(
        self,
        expression: Expr<'a>,
        if_changing: Option<RefusalReason>,
    ) -> Result<(Const<'a>, Means), Refusal<'a>> {
        let value = EarlyValue::classify(expression)?;
        let refuse = |reason| Refusal { reason, culprit: Some(expression) };
        self.accept(value.change(), if_changing).map_err(refuse)?;
        let result =
            value.compute(self.parameters, self.context()).ok_or(refuse(RefusalReason::Error))?;
        if value.change() != Change::Never {
            self.assumptions.add_value(expression, result);
        }
        Ok((result, value.means()))
    }

    /// Refuses what could change while the plan runs, or is likely to fail its check.
    fn accept(
        self,
        change: Change,
        if_changing: Option<RefusalReason>,
    ) -> Result<(), RefusalReason> {
        match (change, if_changing) {
            (Change::Never, _) => Ok(()),
            (_, Some(reason)) => Err(reason),
            (Change::WithStatement, _) if self.assumptions.mode() == PruneMode::Portal => {
                Err(RefusalReason::Later)
            }
            _ if check::distrusts_values() => Err(RefusalReason::Changed),
            _ => Ok(()),
        }
    }

    /// The same as [`compute`](Self::compute), for a value that a step compares with the bounds by `function`.
    fn compute_for(
        self,
        function: Oid,
        expression: Expr<'a>,
        if_changing: Option<RefusalReason>,
    ) -> Result<(Const<'a>, Means), Refusal<'a>> {
        let refuse = |reason| Refusal { reason, culprit: Some(expression) };
        if !expression::is_built_in(function) {
            return Err(refuse(RefusalReason::Type));
        }
        if expression::volatility(function) == sys::PROVOLATILE_IMMUTABLE {
            return self.compute(expression, if_changing);
        }
        // The function compares a timestamp that has a time zone with one that has none, or with a date.
        self.accept(Change::WithSettings, if_changing).map_err(refuse)?;
        let (result, means) = self.compute(expression, None)?;
        self.assumptions.add_time_zone();
        Ok((result, means.max(Means::Time)))
    }

    /// Takes from `live` what the executor would prune as it starts, but for any step that is refused.
    /// After an error it takes nothing, so that the executor raises that error.
    pub fn by_steps(
        self,
        steps: PruneSteps<'a, '_>,
        live: &mut Bitmapset,
        if_changing: Option<RefusalReason>,
    ) -> Result<(), Refusal<'a>> {
        if steps.is_empty() {
            return Ok(());
        }
        let (mut means, mut refusal) = (Means::Parameters, None::<Refusal>);
        let has_failed =
            |refusal: Option<Refusal>| refusal.is_some_and(|it| it.reason == RefusalReason::Error);
        let matching = steps.matching(self.context(), |expression, function| {
            let outcome = self.compute_for(function, expression, if_changing);
            match outcome {
                Ok((_, its_means)) => means = means.max(its_means),
                Err(its_refusal) if !has_failed(refusal) => refusal = Some(its_refusal),
                Err(_) => {}
            }
            Some(outcome.ok()?.0)
        });
        if !has_failed(refusal) {
            let before = live.num_members();
            live.int_members(&matching);
            self.record_pruned(means, before - live.num_members());
        }
        refusal.map_or(Ok(()), Err)
    }

    pub fn record_pruned(self, means: Means, count: u32) {
        self.assumptions.add_pruned(means, count);
        if let Some(counter) = self.counter {
            counter.add(count.into());
            BY_KEY_RANGES.add(if means == Means::KeyRanges { count.into() } else { 0 });
        }
    }

    /// Records that something which might have pruned more was not used.
    pub fn refuse(self, refusal: Refusal<'a>) {
        self.assumptions.add_refusal(refusal);
        if self.counter.is_some() {
            refusal.reason.count();
        }
    }
}
