//! Pruning a generic plan before its partitions are locked.

use core::cell::Cell;

use pg::injection_point;

use super::by_ranges;
use super::choice::{self, Bounds};
use super::counters::NOT_LOCKED;
use super::leave::{Caller, Span};
use super::pruner::{self, Pruner};
use super::reason::{Means, Reason};
use super::server::{
    self, Generic, Layout, Needs, Notes, Parameters, Refusal, Source, Statement, Stop, Survivors,
};

/// After so many runs in a row that gained nothing, only every `RARELY`th is pruned, until one gains.
const PATIENCE: u32 = 8;
const RARELY: u32 = 32;

/// What a generic plan remembers of its runs.
#[derive(Default)]
pub struct History {
    misses: Cell<u32>,
    /// Why the last that was tried gained nothing.
    reason: Cell<Option<Reason>>,
}

impl History {
    /// An optional plan gives way to a custom one, which counts its own reasons.
    fn miss(&self, reason: Option<Reason>, is_optional: bool) {
        reason.filter(|_| !is_optional).inspect(|reason| reason.count());
        self.misses.set(self.misses.get().wrapping_add(1));
        self.reason.set(reason);
    }
}

/// Only an optional plan gains anything without partitions to prune.
#[inline]
fn generic(source: Source<'_>, is_optional: bool) -> Option<&Generic<'_>> {
    Generic::of(source, |it| if is_optional { choice::may_cost_less(it) } else { it.prunes() })
}

/// Whether it is worth calling [`lock`]. `is_optional` says that the server would make a custom plan.
#[inline]
pub fn may_lock(source: Source, is_optional: bool) -> bool {
    if is_optional && choice::bounds(source).is_none() {
        return false;
    }
    let Some(generic) = generic(source, is_optional) else { return false };
    let history = generic.history();
    let is_tried = history.misses.get() < PATIENCE || history.misses.get() % RARELY == 0;
    if !is_tried {
        history.miss(history.reason.get().or(Some(Reason::Few)), is_optional);
    }
    is_tried
}

/// The generic plan's statement for this one run, with the locks that it needs. Otherwise this holds no
/// lock, and the server goes on as ever.
pub fn lock(source: Source<'_>, caller: Caller, is_optional: bool) -> Option<Statement<'_>> {
    let (generic, notes) = (generic(source, is_optional)?, Notes::new());
    let bounds = if is_optional { Some(choice::bounds(source)?) } else { None };
    let outcome = caller.span(source.queries()).map_err(Stop::from).and_then(|span| {
        let pruner = Pruner { span, parameters: source.parameters(), notes };
        let (survivors, needs) = prune(generic.layout(), pruner, bounds)?;
        injection_point(c"pg-amapi-before-locking");
        survivors.lock(notes, needs)
    });
    let history = generic.history();
    match outcome {
        Ok(_) => {
            history.misses.set(0);
            bounds.inspect(|_| choice::spared(source));
            pruner::count(notes.iter(), &NOT_LOCKED);
            injection_point(c"pg-amapi-after-locking");
        }
        Err(Stop::Refused(refusal)) => history.miss(Some(refusal.reason), is_optional),
        Err(Stop::NoGain) => history.miss(notes.refusal().map(|it| it.reason), is_optional),
        Err(Stop::Invalid | Stop::Busy) => {}
    }
    outcome.ok()
}

/// Whether a statement that has all its locks could have done with fewer, and anything that was refused.
pub fn trial<'a>(
    layout: &'a Layout<'a>,
    parameters: Parameters<'a>,
) -> (bool, Option<Refusal<'a>>) {
    let notes = Notes::new();
    match prune(layout, Pruner { span: Span::Closed, parameters, notes }, None) {
        Ok((survivors, _)) => {
            survivors.unlock();
            (true, notes.refusal())
        }
        Err(Stop::Refused(refusal)) => (false, Some(refusal)),
        Err(_) => (false, notes.refusal()),
    }
}

/// With `bounds`, the plan is optional. It then waits for no lock, since a custom plan might not need that.
fn prune<'a>(
    layout: &'a Layout<'a>,
    pruner: Pruner<'a>,
    bounds: Option<Bounds>,
) -> Result<(Survivors<'a>, Needs), Stop<'a>> {
    // Without a snapshot a parameter cannot be detoasted, and it is too early to take one.
    if !server::has_snapshot() {
        return Err(Reason::Error.into());
    }
    let mut is_by_parameters = false;
    let survivors = layout.prune(bounds.is_none(), |table, conditions, live| {
        injection_point(c"pg-amapi-before-pruning");
        let mut default = table.default().filter(|&default| live.contains(default));
        // Our answer replaces the executor's, and so must not leave a step out.
        if pruner.by_steps(table, live, None)? == Means::Parameters && table.has_steps() {
            is_by_parameters = true;
            // Stock's custom plan would have pruned the same by constants.
            default = default.filter(|&default| bounds.is_none() || live.contains(default));
        }
        by_ranges::prune(pruner, table, conditions, live);
        default.filter(|&it| !live.contains(it)).inspect(|&default| table.lock(default));
        Ok(())
    })?;

    // The planner chose workers and JIT by the cost of all the partitions.
    let (statement, limits) = (layout.statement(), server::limits());
    let cost = choice::cost(statement, survivors.share(), pruner.parameters);
    let needs =
        Needs { workers: cost * limits.processes >= limits.parallel_setup, jit: cost > limits.jit };
    let has_pruned = pruner.notes.have_pruned();
    let is_within = |bounds: Bounds| {
        let (ours, customs) = (survivors.census(), bounds.relations);
        cost <= bounds.cost
            && ours.leaves <= if has_pruned { customs.leaves } else { bounds.fewest_leaves }
            && (ours.branches <= customs.branches || !is_by_parameters)
            && survivors.pruned_targets().is_empty()
    };
    let stop = match bounds.map_or(has_pruned, is_within) {
        false => Stop::NoGain,
        // Workers would prune for themselves, and later.
        true if needs.workers && statement.is_parallel() => Reason::Parallel.into(),
        true => return Ok((survivors, needs)),
    };
    survivors.unlock();
    Err(stop)
}
