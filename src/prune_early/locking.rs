//! Pruning a generic plan before its partitions are locked.

use core::cell::Cell;

use pg::{injection_point, sys};
use settings::LEAST_PARTITIONS;

use super::counters::{LATE_LOCKS, NOT_LOCKED};
use super::reason::Reason;
use super::server::{self, Generic, Lasts, PlanNotes, Source, Statement, Unprunable};
use super::start::Caller;

/// Beyond so many, the executor's own work for each partition costs more than planning for one.
const MOST_FOR_A_FOREIGN_KEY: u32 = 400;

static MEMOS: PlanNotes<Memo> = PlanNotes::new();

#[derive(Default)]
struct Memo {
    /// What holds for every run of the plan.
    prospect: Cell<Option<Result<Prospect, Reason>>>,
    /// What came of the last time that it was chosen.
    last: Cell<Option<Result<Spared, Reason>>>,
    /// Whether any run of it has been spared a lock.
    was_pruned: Cell<bool>,
    /// Whether it has proved no better than custom plans for a foreign key.
    is_passed_over: Cell<bool>,
}

#[derive(Clone, Copy)]
struct Prospect {
    prunable: u32,
    lasts: Lasts,
}

/// The locks that one run has not taken.
#[derive(Clone, Copy)]
pub struct Spared {
    pub locks: u32,
    pub lasts: Lasts,
}

/// What came of the last time that this statement's plan was checked, if anything.
pub fn outcome(statement: Statement) -> Option<Result<Spared, Reason>> {
    MEMOS.find(statement)?.1.last.get()
}

/// Locks what the generic plan will open, and returns true if it is then valid. Otherwise this holds no
/// lock, and the server goes on as ever. `custom` says that the server would make a custom plan.
#[inline]
pub fn lock(source: Source, caller: Caller, custom: bool) -> bool {
    if custom && (!server::is_checking_foreign_key() || source.is_always_custom()) {
        return false;
    }
    let Some(generic) = Generic::of(source) else { return false };
    let memo = MEMOS.of(generic.plan());
    if custom && memo.is_passed_over.get() {
        return false;
    }
    let is_wanted = |prunable, survivors| !custom || suits_foreign_key(source, prunable, survivors);
    let outcome = match (caller.start(source.queries()), memo.prospect.get()) {
        (Err(reason), _) | (_, Some(Err(reason))) => Some(Err(reason)),
        _ => prune_and_lock(generic, memo, is_wanted),
    };
    memo.is_passed_over.set(custom && !matches!(outcome, Some(Ok(_))));
    memo.last.set(outcome);
    match outcome {
        Some(Ok(spared)) => NOT_LOCKED.add(spared.locks.into()),
        Some(Err(reason)) => reason.count(),
        None => {}
    }
    matches!(outcome, Some(Ok(_)))
}

/// The server costs a generic plan for all its partitions, so the check of a foreign key keeps getting
/// custom plans. This makes the same comparison for the one partition that the check reads.
///
/// It only ever picks the generic plan that the server has made to compare with. Making another after an
/// invalidation would lock every partition, and could wait where stock does not.
fn suits_foreign_key(source: Source, prunable: u32, survivors: u32) -> bool {
    let (customs, total_cost) = source.custom_plans();
    let is_cheaper = source.generic_cost() / f64::from(prunable) < total_cost / customs as f64;
    survivors <= 1 && prunable <= MOST_FOR_A_FOREIGN_KEY && is_cheaper
}

/// Gives nothing if the plan turns out to be invalid, or is not wanted with so many prunable and
/// surviving partitions.
#[inline(never)]
fn prune_and_lock(
    generic: Generic,
    memo: &Memo,
    is_wanted: impl Fn(u32, u32) -> bool,
) -> Option<Result<Spared, Reason>> {
    // Without a snapshot a parameter cannot be detoasted, and it is too early to take one.
    if !server::has_snapshot() {
        return Some(Err(Reason::Error));
    }
    let locked = generic.lock_unprunable()?;
    let outcome = lock_survivors(&locked, memo, is_wanted).transpose();
    if !matches!(outcome, Some(Ok(_))) {
        locked.unlock();
    }
    outcome
}

fn lock_survivors(
    plan: &Unprunable,
    memo: &Memo,
    is_wanted: impl Fn(u32, u32) -> bool,
) -> Result<Option<Spared>, Reason> {
    injection_point(c"pg-amapi-before-pruning");
    let prospect = memo.prospect.get().unwrap_or_else(|| judge(plan));
    memo.prospect.set(Some(prospect));
    let Prospect { prunable, lasts } = prospect?;
    let survivors = plan.prune().ok_or(Reason::Error)?;
    let count = survivors.count();
    if !is_wanted(prunable, count) {
        return Ok(None);
    }
    injection_point(c"pg-amapi-before-locking");
    if !survivors.lock() {
        return Ok(None);
    }
    memo.was_pruned.set(true);
    injection_point(c"pg-amapi-after-locking");
    Ok(Some(Spared { locks: prunable - count, lasts }))
}

fn judge(plan: &Unprunable) -> Result<Prospect, Reason> {
    let (statement, prunable) = (plan.statement(), plan.prunable());
    if (prunable as usize) < LEAST_PARTITIONS.get() as usize * statement.steps().count() {
        return Err(Reason::Few);
    }
    // Workers prune for themselves, and later.
    if statement.is_parallel() {
        return Err(Reason::Parallel);
    }
    Ok(Prospect { prunable, lasts: plan.lasts().ok_or(Reason::Expression)? })
}

/// The backstop, for when the executor has pruned. Its answer differs from ours only if something has
/// come between the two, such as an extension's hook that changes `TimeZone`.
pub fn check(statement: Statement, lock_missing: impl FnOnce() -> usize) {
    let noted = MEMOS.find(statement).filter(|(_, memo)| memo.was_pruned.get());
    let Some((plan, _)) = noted else { return };
    let late = lock_missing();
    LATE_LOCKS.add(late as u64);
    // It is too late to plan again here: the callers hold on to this plan.
    if late > 0 && !plan.is_valid() {
        pg::error!(c"ExecDoInitialPruning")
            .sqlstate(sys::AMAPI_SHIM_SERIALIZATION_FAILURE)
            .hint(c"Run the statement again, or turn pg_amapi.prune_early off.")
            .raise(c"cached plan became invalid while its partitions were being locked", ());
    }
}
