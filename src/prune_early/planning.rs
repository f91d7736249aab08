//! Pruning while a plan is made that will run only once.

use pg::injection_point;
use settings::PRUNE_EARLY;

#[cfg(feature = "key_ranges")]
use super::by_ranges;
use super::counters::NOT_PLANNED;
use super::leave::Leave;
use super::pruner::{self, Pruner};
use super::reason::Reason;
use super::server::{Note, Notes, Partitioned, Set, Table};

/// What the planner's caller has allowed.
pub fn leave(notes: Option<Notes>) -> Leave {
    match notes.and_then(|notes| notes.iter().next()) {
        Some(Note::Leave(options)) => Leave::from_options(options),
        _ => Leave::NONE,
    }
}

/// Takes from `table` the partitions that this execution will not need. With the setting off, that is only
/// noted, for `EXPLAIN` to say whether it would help.
pub fn prune(table: Table) {
    let mut live = table.live();
    // With one partition stock has no Append, and nothing is left to gain.
    if live.count() <= u32::from(table.is_topmost()) {
        return;
    }
    table.open(|partitioned| {
        let span = match leave(table.notes()).0 {
            Ok(span) => span,
            Err(reason) => return refuse(table, partitioned, &live, reason),
        };
        let notes = table.begin_notes();
        let earlier = notes.len();
        let pruner = Pruner { span, parameters: table.parameters(), notes };
        let default = partitioned.default().filter(|&default| live.contains(default));
        narrow(pruner, table, partitioned, &mut live);
        if PRUNE_EARLY.is_on() {
            default.filter(|&it| !live.contains(it)).inspect(|&it| partitioned.lock(it));
            pruner::count(notes.after(earlier), &NOT_PLANNED);
            table.keep(&live);
            injection_point(c"pg-amapi-pruned-while-planning");
        }
    });
}

fn narrow<'a>(pruner: Pruner<'a>, table: Table<'a>, partitioned: &Partitioned<'a>, live: &mut Set) {
    let refuse = |refusal| pruner.notes.add(Note::Refused(refusal));
    // The executor prunes nothing in a partitionwise plan.
    let if_changing = table.may_go_partitionwise().then_some(Reason::Partitionwise);
    let outcome = pruner.by_steps(partitioned, live, if_changing).inspect_err(|&it| refuse(it));
    if partitioned.is_pruned_later() {
        refuse(Reason::Subquery.into());
    }
    if !outcome.is_err_and(|it| it.reason == Reason::Error) {
        #[cfg(feature = "key_ranges")]
        by_ranges::prune_with_children(pruner, partitioned, table.conditions(), live);
    }
}

/// Says why the table is left to stock, if there is anything that it might have been pruned by.
fn refuse(table: Table, partitioned: &Partitioned, live: &Set, reason: Reason) {
    #[cfg(feature = "key_ranges")]
    let has_ranges = || by_ranges::usable(partitioned, table.conditions(), live).next().is_some();
    #[cfg(not(feature = "key_ranges"))]
    let (has_ranges, _) = (|| false, live);
    if PRUNE_EARLY.is_on() && (partitioned.has_steps() || has_ranges()) {
        reason.count();
        // A generic plan may yet be pruned when it is used again.
        if reason != Reason::Reused || table.parameters().are_given() {
            table.begin_notes().add(Note::Refused(reason.into()));
        }
    }
}

/// Calls `each` with what a generic plan's runs may prune this table by, apart from its steps.
pub fn conditions<'a>(table: Table<'a>, each: impl FnMut(super::server::Condition<'a>)) {
    let may_be_generic = leave(table.notes()).0 == Leave::NONE.0 && !table.parameters().are_given();
    if may_be_generic {
        #[cfg(feature = "key_ranges")]
        table.open(|it| by_ranges::usable(it, table.conditions(), &table.live()).for_each(each));
        #[cfg(not(feature = "key_ranges"))]
        drop(each);
    }
}
