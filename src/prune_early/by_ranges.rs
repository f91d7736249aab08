//! Pruning by key ranges: a partition goes if no key that its index has can satisfy a condition.
//!
//! A writer widens the range before it commits. So a range that still rules the keys out after the plan's
//! snapshot was taken does so for every row that this can see.

use settings::KEY_RANGES;

use super::pruner::Pruner;
use super::reason::{Means, Reason};
pub use super::server::ranges::invalidate;
use super::server::ranges::{self, Keys, Summary};
use super::server::{Condition, Constant, Note, Partitioned, Reliance, Set, Table};

/// Any further conditions on one table are left to its scans.
const MOST_CONDITIONS: usize = 8;

/// A condition whose value is known, and the ranges of one table's partitions to compare that with.
#[derive(Clone, Copy)]
struct Test<'a> {
    summary: Summary<'a>,
    strategy: u32,
    constant: Constant<'a>,
    keys: Keys<'a>,
}

type Tests<'a> = [Option<Test<'a>>; MOST_CONDITIONS];

impl<'a> Test<'a> {
    fn new(summary: Summary<'a>, strategy: u32, constant: Constant<'a>) -> Self {
        Self { summary, strategy, constant, keys: Keys::of(strategy, constant) }
    }

    /// Takes from `partitions` those that it rules out.
    fn take(&self, partitions: &mut Set) -> Set {
        let mut left = Set::new();
        for partition in self.summary.candidates(self.keys.hull(), partitions.span()) {
            let meets = || self.summary.range(partition).is_none_or(|range| self.keys.meet(range));
            if partitions.contains(partition) && meets() {
                left.insert(partition);
            }
        }
        partitions.remove(&left);
        core::mem::replace(partitions, left)
    }

    /// Notes that it has ruled these partitions out.
    fn note(&self, pruner: Pruner<'a>, pruned: Set) {
        if !pruned.is_empty() {
            let Self { summary, strategy, constant, .. } = *self;
            pruner.note_pruned(Means::KeyRanges, pruned.count());
            let (column, generation) = (summary.column(), summary.generation());
            pruner.notes.add(Note::Ranges(Reliance {
                column,
                generation,
                strategy,
                constant,
                pruned,
            }));
        }
    }
}

/// Returns whether the ranges that are read from now on cover every row that the active snapshot sees.
pub fn prepare_to_read() -> bool {
    // An index can be put out of use by one transaction, and rows that it lacks be added by later ones.
    ranges::accept_invalidations();
    ranges::has_mvcc_snapshot()
}

/// Whether those partitions are still ruled out.
pub fn holds(reliance: Reliance) -> bool {
    if !prepare_to_read() {
        return false;
    }
    let Reliance { column, generation, strategy, constant, mut pruned } = reliance;
    let summary = Summary::find(column).filter(|it| it.generation() == generation);
    let Some(test) = summary.map(|summary| Test::new(summary, strategy, constant)) else {
        return false;
    };
    test.take(&mut pruned);
    pruned.is_empty()
}

/// Those of the conditions whose column leads an index of some partition that is `live`.
pub fn usable<'a>(
    planned: Table<'a>,
    table: &Partitioned<'a>,
    live: &Set,
) -> impl Iterator<Item = Condition<'a>> {
    planned
        .conditions()
        .filter(|it| KEY_RANGES.is_on() && is_indexed(Summary::of(table, it.column), live))
}

fn is_indexed(summary: Summary, live: &Set) -> bool {
    live.members().any(|partition| summary.has_index(partition))
}

/// Takes from `live` the partitions that the conditions rule out.
pub fn prune<'a>(
    pruner: Pruner<'a>,
    table: &Partitioned<'a>,
    conditions: impl Iterator<Item = Condition<'a>>,
    live: &mut Set,
) {
    tests(pruner, table, conditions, live, false)
        .inspect(|tests| narrow(pruner, table, tests, live));
}

/// The same, and also those that are partitioned themselves and would be left without a partition. The latter
/// are returned: they must be locked all the same, so that they get no other partition unseen.
pub fn prune_with_children<'a>(
    pruner: Pruner<'a>,
    planned: Table<'a>,
    table: &Partitioned<'a>,
    live: &mut Set,
) -> Set {
    let (has_children, mut emptied) = (table.has_children(), Set::new());
    let Some(tests) = tests(pruner, table, planned.conditions(), live, has_children) else {
        return emptied;
    };
    narrow(pruner, table, &tests, live);
    if has_children {
        for partition in live.members().filter(|&partition| !table.is_leaf(partition)) {
            if is_emptied(pruner, table, partition, &tests) {
                emptied.insert(partition);
            }
        }
        live.remove(&emptied);
    }
    emptied
}

/// The tests that can be made, if there are any. With `has_children`, an index may be further down.
fn tests<'a>(
    pruner: Pruner<'a>,
    table: &Partitioned<'a>,
    conditions: impl Iterator<Item = Condition<'a>>,
    live: &Set,
    has_children: bool,
) -> Option<Tests<'a>> {
    if !KEY_RANGES.is_on() || live.count() <= u32::from(table.is_topmost() && !has_children) {
        return None;
    }
    let (mut tests, mut count) = ([None; MOST_CONDITIONS], 0);
    for condition in conditions {
        let summary = Summary::of(table, condition.column);
        let is_indexed = is_indexed(summary, live);
        if count == MOST_CONDITIONS || !(is_indexed || has_children) {
            continue;
        }
        let outcome = match ranges::obstacle() {
            Some(reason) => Err(reason.into()),
            None => pruner.compute(condition.value, Some(Reason::Changing)),
        };
        match outcome {
            Ok((constant, _)) => {
                tests[count] = Some(Test::new(summary, condition.strategy, constant));
                count += 1;
            }
            Err(refusal) => {
                if is_indexed {
                    pruner.notes.add(Note::Refused(refusal));
                }
                // The executor is to raise that error, and so needs the scans.
                if refusal.reason == Reason::Error {
                    return None;
                }
            }
        }
    }
    (count > 0).then_some(tests)
}

fn narrow<'a>(pruner: Pruner<'a>, table: &Partitioned<'a>, tests: &Tests<'a>, live: &mut Set) {
    let tests = || tests.iter().flatten();
    let apply = |live: &mut Set| {
        tests().for_each(|test| test.note(pruner, test.take(live)));
    };
    apply(live);
    // A search measures its index, but a small or an empty partition is read without one.
    let mut has_measured = false;
    for partition in live.members() {
        for test in tests().filter(|test| test.summary.is_due(partition)) {
            table.if_unlocked(partition, || test.summary.measure(partition));
            has_measured = true;
        }
    }
    if has_measured {
        apply(live);
    }
}

/// Whether the tests rule out all the partitions of this one, which then need not be planned.
fn is_emptied<'a>(
    pruner: Pruner<'a>,
    table: &Partitioned<'a>,
    partition: usize,
    tests: &Tests<'a>,
) -> bool {
    let emptied = table.peek(partition, |child| {
        let (mut live, mut outcomes) = (child.all(), [const { None }; MOST_CONDITIONS]);
        // Whether stock would lock a default partition is for the planner to say. And without any partition there
        // would be no note, so the plan would be neither checked nor thrown away.
        if child.default().is_some() || live.is_empty() {
            return None;
        }
        for (test, outcome) in tests.iter().flatten().zip(&mut outcomes) {
            let column = test.summary.column().in_partition(child.oid());
            let test = Test { summary: Summary::of(child, column), ..*test };
            *outcome = Some((test, test.take(&mut live)));
        }
        live.is_empty().then_some(outcomes)
    });
    let Some(outcomes) = emptied else { return false };
    outcomes.into_iter().flatten().for_each(|(test, pruned)| test.note(pruner, pruned));
    true
}
