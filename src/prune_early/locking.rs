//! Pruning a generic plan before its partitions are locked.

use core::cell::Cell;

use pg::injection_point;

use super::counters::NOT_LOCKED;
use super::leave::{Caller, Start};
use super::pruner::{self, Pruner};
use super::reason::Reason;
use super::server::{
    self, Generic, Layout, Notes, Parameters, Refusal, Source, Statement, Stop, Survivors,
};
use super::{by_ranges, check};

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
        if let Some(reason) = reason {
            reason.count();
        }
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
    check::begin();
    let outcome = caller.start(source.queries()).map_err(Stop::from).and_then(|start| {
        let survivors =
            prune(generic.layout(), Pruner { start, parameters: source.parameters(), notes })?;
        injection_point(c"pg-amapi-before-locking");
        survivors.lock(notes)
    });
    let history = generic.history();
    match outcome {
        Ok(_) => {
            history.misses.set(0);
            pruner::count(notes.iter(), &NOT_LOCKED);
            injection_point(c"pg-amapi-after-locking");
        }
        Err(Stop::Refused(refusal)) => history.miss(Some(refusal.reason)),
        Err(Stop::NoGain) => history.miss(notes.refusal().map(|it| it.reason)),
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
    match prune(layout, Pruner { start: Start::AtOnce, parameters, notes }) {
        Ok(survivors) => {
            survivors.unlock();
            (true, notes.refusal())
        }
        Err(Stop::Refused(refusal)) => (false, Some(refusal)),
        Err(_) => (false, notes.refusal()),
    }
}

fn prune<'a>(layout: &'a Layout<'a>, pruner: Pruner<'a>) -> Result<Survivors<'a>, Stop<'a>> {
    // Without a snapshot a parameter cannot be detoasted, and it is too early to take one.
    if !server::has_snapshot() {
        return Err(Reason::Error.into());
    }
    // Workers would prune for themselves, and later.
    if layout.statement().is_parallel() {
        return Err(Reason::Parallel.into());
    }
    let survivors = layout.prune(|table, conditions, live| {
        injection_point(c"pg-amapi-before-pruning");
        // Our answer replaces the executor's, and so must not leave a step out.
        pruner.by_steps(table, live, None)?;
        by_ranges::prune(pruner, table, conditions, live);
        Ok(())
    })?;
    if pruner.notes.have_pruned() {
        return Ok(survivors);
    }
    survivors.unlock();
    Err(Stop::NoGain)
}
