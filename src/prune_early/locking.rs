//! Pruning a generic plan before its partitions are locked.

use core::cell::Cell;

use pg::injection_point;

#[cfg(feature = "key_ranges")]
use super::by_ranges;
use super::choice::{Caller, Span};
use super::counters::NOT_LOCKED;
use super::pruner::{self, Pruner};
use super::reason::Reason;
use super::server::{
    self, Generic, Layout, Needs, Note, Notes, Parameters, Refusal, Source, Statement, Stop,
    Survivors,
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
    fn miss(&self, reason: Option<Reason>) {
        reason.inspect(|reason| reason.count());
        self.misses.set(self.misses.get().wrapping_add(1));
        self.reason.set(reason);
    }
}

/// Whether it is worth calling [`lock`].
#[inline]
pub fn may_lock(source: Source) -> bool {
    let Some(generic) = Generic::of(source) else { return false };
    let history = generic.history();
    let is_tried = history.misses.get() < PATIENCE || history.misses.get() % RARELY == 0;
    if !is_tried {
        history.miss(history.reason.get().or(Some(Reason::Few)));
    }
    is_tried
}

/// The generic plan's statement for this one run, with the locks that it needs. Otherwise this holds no
/// lock, and the server goes on as ever.
pub fn lock(source: Source<'_>, caller: Caller) -> Option<Statement<'_>> {
    let (generic, notes) = (Generic::of(source)?, Notes::new());
    let outcome = caller.span(source.queries()).map_err(Stop::from).and_then(|span| {
        let pruner = Pruner { span, parameters: source.parameters(), notes };
        let (survivors, needs) = prune(generic.layout(), pruner)?;
        injection_point(c"pg-amapi-before-locking");
        survivors.lock(notes, needs)
    });
    match outcome {
        Ok(_) => {
            generic.history().misses.set(0);
            pruner::count(notes.iter(), &NOT_LOCKED);
            injection_point(c"pg-amapi-after-locking");
        }
        Err(Stop::Refused(refusal)) => generic.history().miss(Some(refusal.reason)),
        Err(Stop::NoGain) => generic.history().miss(refusal(notes).map(|it| it.reason)),
        Err(Stop::Invalid) => {}
    }
    outcome.ok()
}

/// Whether a statement that has all its locks could have done with fewer, and anything that was refused.
pub fn trial<'a>(
    layout: &'a Layout<'a>,
    parameters: Parameters<'a>,
) -> (bool, Option<Refusal<'a>>) {
    let notes = Notes::new();
    match prune(layout, Pruner { span: Span::Closed, parameters, notes }) {
        Ok((survivors, _)) => {
            survivors.unlock();
            (true, refusal(notes))
        }
        Err(Stop::Refused(refusal)) => (false, Some(refusal)),
        Err(_) => (false, refusal(notes)),
    }
}

/// The first that is noted.
pub fn refusal(notes: Notes<'_>) -> Option<Refusal<'_>> {
    notes.iter().find_map(|note| if let Note::Refused(it) = note { Some(it) } else { None })
}

fn prune<'a>(
    layout: &'a Layout<'a>,
    pruner: Pruner<'a>,
) -> Result<(Survivors<'a>, Needs), Stop<'a>> {
    // Without a snapshot a parameter cannot be detoasted, and it is too early to take one.
    if !server::has_snapshot() {
        return Err(Reason::Error.into());
    }
    let survivors = layout.prune(|table, _conditions, live| {
        injection_point(c"pg-amapi-before-pruning");
        // Our answer replaces the executor's, and so must not leave a step out.
        pruner.by_steps(table, live, None)?;
        #[cfg(feature = "key_ranges")]
        by_ranges::prune(pruner, table, _conditions, live);
        Ok(())
    })?;
    let needs = needs(&survivors);
    let stop = match pruner.notes.have_pruned() {
        false => Stop::NoGain,
        // Workers would prune for themselves, and later.
        true if needs.workers && layout.statement().is_parallel() => Reason::Parallel.into(),
        true => return Ok((survivors, needs)),
    };
    survivors.unlock();
    Err(stop)
}

/// The planner chose workers and JIT by the cost of all the partitions. This asks again for what is left.
fn needs(survivors: &Survivors) -> Needs {
    let (cost, limits) = (survivors.cost(), server::limits());
    Needs { workers: cost * limits.processes >= limits.parallel_setup, jit: cost > limits.jit }
}
