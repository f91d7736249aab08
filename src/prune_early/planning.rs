//! Pruning while a plan is made that will run only once.

use pg::injection_point;
use settings::PRUNE_EARLY;

use super::by_ranges;
use super::counters::NOT_PLANNED;
use super::leave::Leave;
use super::pruner::{self, Pruner};
use super::reason::Reason;
use super::server::{Condition, Note, Notes, Partitioned, Set, Statement, Table};

/// What the planner's caller has allowed.
pub fn leave(notes: Option<Notes>) -> Leave {
    match notes.and_then(|notes| notes.iter().next()) {
        Some(Note::Leave(options, _)) => Leave::from_options(options),
        _ => Leave::NONE,
    }
}

/// Whether the executor has nothing left to prune as it starts.
pub fn is_complete(notes: Notes) -> bool {
    leave(Some(notes)).0.is_ok() && notes.refusal().is_none()
}

/// Whether a plan lacks partitions, or is a generic one that was made without what later runs would need to be
/// pruned by key ranges.
pub fn is_single_use(statement: Statement, is_custom: bool) -> bool {
    let notes = statement.notes().filter(|&notes| leave(Some(notes)).0.is_ok());
    notes.is_some_and(|notes| notes.have_pruned() || (!is_custom && statement.leaves() > 1))
}

/// Takes from `table` the partitions that this execution will not need, but for those that the planner must
/// still lock, which are returned. With the setting off, that is only noted, for `EXPLAIN` to say whether it
/// would help.
pub fn prune(table: Table) -> Set {
    let (mut live, mut lock_only) = (table.live(), Set::new());
    // With one leaf stock has no Append, and nothing is left to gain.
    let has_more_below = || table.notes().is_some() && table.begins_with_a_branch();
    if live.is_empty() || (live.count() == 1 && table.is_topmost() && !has_more_below()) {
        return lock_only;
    }
    table.open(|partitioned| {
        let start = match leave(table.notes()).0 {
            Ok(start) => start,
            Err(reason) => return refuse(table, partitioned, &live, reason),
        };
        let notes = table.begin_notes();
        let earlier = notes.len();
        let pruner = Pruner { start, parameters: table.parameters(), notes };
        let default = partitioned.default().filter(|&default| live.contains(default));
        let emptied = narrow(pruner, table, partitioned, &mut live);
        if !PRUNE_EARLY.is_on() {
            return;
        }
        lock_only = emptied;
        if let Some(default) = default.filter(|&default| !live.contains(default)) {
            lock_only.insert(default);
        }
        for partition in lock_only.members() {
            notes.add(partitioned.lock_note(partition));
        }
        pruner::count(notes.after(earlier), &NOT_PLANNED);
        live.add(&lock_only);
        table.keep(&live);
        injection_point(c"pg-amapi-pruned-while-planning");
    });
    lock_only
}

/// Prunes `live`, and returns the partitioned partitions that have gone because none of their own is left.
fn narrow<'a>(
    pruner: Pruner<'a>,
    table: Table<'a>,
    partitioned: &Partitioned<'a>,
    live: &mut Set,
) -> Set {
    let refuse = |refusal| pruner.notes.add(Note::Refused(refusal));
    // The executor prunes nothing in a partitionwise plan, or without an Append.
    let if_changing = if table.may_go_partitionwise() {
        Some(Reason::Partitionwise)
    } else {
        table.may_have_one_leaf().then_some(Reason::Changing)
    };
    let outcome = pruner.by_steps(partitioned, live, if_changing).inspect_err(|&it| refuse(it));
    if partitioned.is_pruned_later() {
        refuse(Reason::Subquery.into());
    }
    if outcome.is_err_and(|it| it.reason == Reason::Error) {
        return Set::new();
    }
    by_ranges::prune_with_children(pruner, table, partitioned, live)
}

/// Says why the table is left to stock, if there is anything that it might have been pruned by.
fn refuse(table: Table, partitioned: &Partitioned, live: &Set, reason: Reason) {
    let has_ranges = || by_ranges::usable(table, partitioned, live).next().is_some();
    if PRUNE_EARLY.is_on() && (partitioned.has_steps() || has_ranges()) {
        reason.count();
        // A generic plan may yet be pruned when it is used again.
        if reason != Reason::Reused || table.parameters().are_given() {
            table.begin_notes().add(Note::Refused(reason.into()));
        }
    }
}

/// Calls `each` with what a generic plan's runs may prune this table by, apart from its steps.
pub fn conditions<'a>(table: Table<'a>, each: impl FnMut(Condition<'a>)) {
    let may_be_generic = leave(table.notes()).0 == Leave::NONE.0 && !table.parameters().are_given();
    if may_be_generic {
        table.open(|it| by_ranges::usable(table, it, &table.live()).for_each(each));
    }
}
