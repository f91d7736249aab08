//! Pruning a generic plan before its partitions are locked.

use core::cell::Cell;

use pg::executor::Notes;
use pg::pruning::{Parameters, Plan, Positions, Source, Statement};
use pg::{injection_point, sys};

use super::feature::{LATE_LOCKS, NOT_LOCKED};
use super::reason::Reason;
use super::start::Caller;
use super::values::{self, Lasts};

/// For each partitioned table, pruning once more costs as many instructions as 20 locks, or as 35 that the
/// transaction already has. A server with assertions prunes any number, so that its own tests come this way.
const LEAST_PARTITIONS: u32 = if cfg!(debug_assertions) { 1 } else { 40 };

/// Beyond so many, the executor's own work for each partition costs more than planning for one.
const MOST_FOR_A_FOREIGN_KEY: u32 = 400;

static MEMOS: Notes<Memo> = Notes::new();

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
    Plan::noted(statement, &MEMOS)?.1.last.get()
}

/// Locks what the generic plan will open, and returns true if it is then valid. Otherwise this holds no
/// lock, and the server goes on as ever. `custom` says that the server would make a custom plan.
#[inline]
pub fn lock(source: Source, parameters: Parameters, caller: Caller, custom: bool) -> bool {
    if custom && (!pg::is_checking_foreign_key() || source.is_always_custom()) {
        return false;
    }
    let Some(plan) = source.generic_plan() else { return false };
    let prunes = |statement: &Statement| statement.steps().any(|steps| !steps.is_empty());
    let Some(statement) = plan.statements().find(prunes) else { return false };
    let memo = plan.note(&MEMOS);
    if custom && memo.is_passed_over.get() {
        return false;
    }
    let is_wanted = |prunable, survivors| !custom || suits_foreign_key(source, prunable, survivors);
    let outcome = match (caller.start(source.queries()), memo.prospect.get()) {
        (Err(reason), _) | (_, Some(Err(reason))) => Some(Err(reason)),
        _ => prune_and_lock(plan, statement, parameters, memo, is_wanted),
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
    plan: Plan,
    statement: Statement,
    parameters: Parameters,
    memo: &Memo,
    is_wanted: impl Fn(u32, u32) -> bool,
) -> Option<Result<Spared, Reason>> {
    // Without a snapshot a parameter cannot be detoasted, and it is too early to take one.
    if !pg::has_snapshot() {
        return Some(Err(Reason::Error));
    }
    holding(plan, statement.unprunable(), || {
        injection_point(c"pg-amapi-before-pruning");
        let prospect = memo.prospect.get().unwrap_or_else(|| judge(statement));
        memo.prospect.set(Some(prospect));
        let pruned =
            prospect.and_then(|it| Ok((it, statement.survivors(parameters).ok_or(Reason::Error)?)));
        let (Prospect { prunable, lasts }, survivors) = match pruned {
            Ok((it, survivors)) if is_wanted(it.prunable, survivors.count()) => (it, survivors),
            Ok(_) => return None,
            Err(reason) => return Some(Err(reason)),
        };
        injection_point(c"pg-amapi-before-locking");
        holding(plan, survivors, || {
            memo.was_pruned.set(true);
            injection_point(c"pg-amapi-after-locking");
            Some(Ok(Spared { locks: prunable - survivors.count(), lasts }))
        })
    })
}

/// Locks `relations`, and goes on if the plan is valid before and after. The locks stay only on success.
fn holding(
    plan: Plan,
    relations: Positions,
    go_on: impl FnOnce() -> Option<Result<Spared, Reason>>,
) -> Option<Result<Spared, Reason>> {
    if !plan.is_valid() {
        return None;
    }
    relations.lock();
    let outcome = plan.is_valid().then(go_on).flatten();
    if !matches!(outcome, Some(Ok(_))) {
        relations.unlock();
    }
    outcome
}

fn judge(statement: Statement) -> Result<Prospect, Reason> {
    let prunable = statement.prunable();
    if prunable < LEAST_PARTITIONS * statement.steps().count() as u32 {
        return Err(Reason::Few);
    }
    // Workers prune for themselves, and later.
    if statement.is_parallel() {
        return Err(Reason::Parallel);
    }
    let mut steps = statement.steps().flat_map(|steps| steps.comparisons());
    let lasts = steps.try_fold(Lasts::Transaction, |least, it| Some(least.min(values::judge(it)?)));
    Ok(Prospect { prunable, lasts: lasts.ok_or(Reason::Expression)? })
}

/// The backstop, for when the executor has pruned. Its answer differs from ours only if something has
/// come between the two, such as an extension's hook that changes `TimeZone`.
pub fn check<'a>(statement: Statement<'a>, unpruned: impl FnOnce() -> Positions<'a>) {
    let noted = Plan::noted(statement, &MEMOS).filter(|(_, memo)| memo.was_pruned.get());
    let Some((plan, _)) = noted else { return };
    let late = unpruned().lock_missing();
    LATE_LOCKS.add(late as u64);
    // It is too late to plan again here: the callers hold on to this plan.
    if late > 0 && !plan.is_valid() {
        pg::error!(c"ExecDoInitialPruning")
            .sqlstate(sys::AMAPI_SHIM_SERIALIZATION_FAILURE)
            .hint(c"Run the statement again, or turn pg_amapi.prune_early off.")
            .raise(c"cached plan became invalid while its partitions were being locked", ());
    }
}
