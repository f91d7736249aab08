//! Pruning by key ranges: a partition goes if no key that its index has can satisfy a condition.
//!
//! A writer widens the range before it commits. So a range that still rules the keys out after the plan's
//! snapshot was taken does so for every row that the snapshot can see.

use pg::bitmapset::Bitmapset;
use pg::expression::Const;
use pg::memory::Context;
use pg::relation;
use pg_amapi_table::ranges::AcceptedKeys;
use registry::settings::KEY_RANGES;

use super::pruner::Pruner;
use super::reason::{Means, RefusalReason};
use super::server::ranges::PartitionIndexCache;
pub use super::server::ranges::invalidate;
use super::server::{Condition, OpenTable, PlannerTable, RangeAssumption};
use crate::key_ranges::server::accepted;

/// Any further conditions on one table are left to its scans.
const MOST_CONDITIONS: usize = 8;

/// A condition whose value is known, and the indexes of one table's partitions, whose ranges that is compared with.
#[derive(Clone, Copy)]
struct RangeTest<'a, 't> {
    indexes: PartitionIndexCache<'t>,
    strategy: u32,
    constant: Const<'a>,
    keys: AcceptedKeys<'a>,
}

type RangeTests<'a, 't> = [Option<RangeTest<'a, 't>>; MOST_CONDITIONS];

impl<'a, 't> RangeTest<'a, 't> {
    fn new(
        indexes: PartitionIndexCache<'t>,
        strategy: u32,
        constant: Const<'a>,
        context: Context<'a>,
    ) -> Self {
        Self {
            indexes,
            strategy,
            constant,
            keys: accepted::by_constant(strategy, constant, context),
        }
    }

    /// Takes from `partitions` those that it rules out, and returns them.
    fn take<'m>(&self, partitions: &mut Bitmapset<'m>) -> Bitmapset<'m> {
        let may_have_keys =
            |partition| self.indexes.range(partition).is_none_or(|range| self.keys.meet(range));
        let candidates = self.indexes.candidates(self.keys.hull, partitions.span());
        let mut left = Bitmapset::new(partitions.context());
        left.extend(candidates.filter(|&it| partitions.is_member(it) && may_have_keys(it)));
        partitions.del_members(&left);
        core::mem::replace(partitions, left)
    }

    /// Records that it has ruled these partitions out.
    fn record(&self, pruner: Pruner<'a>, pruned: Bitmapset<'a>) {
        if !pruned.is_empty() {
            let Self { indexes, strategy, constant, .. } = *self;
            pruner.record_pruned(Means::KeyRanges, pruned.num_members());
            let (column, generation) = (indexes.column(), indexes.generation());
            pruner.assumptions.add_ranges(RangeAssumption {
                column,
                generation,
                strategy,
                constant,
                pruned,
            });
        }
    }
}

/// Returns whether the ranges that are read from now on cover every row that the active snapshot sees.
pub fn prepare_to_read() -> bool {
    // An index can be put out of use by one transaction, and rows that it lacks be added by later ones.
    relation::accept_invalidations();
    // Other snapshots see a row before its writer has widened the range.
    pg::snapshot::active_is_mvcc()
}

/// Whether the partitions that were pruned are still ruled out.
pub fn holds(assumption: RangeAssumption, scratch: Context) -> bool {
    let RangeAssumption { column, generation, strategy, constant, mut pruned } = assumption;
    if !prepare_to_read() {
        return false;
    }
    PartitionIndexCache::with_generation(column, generation, |indexes| {
        RangeTest::new(indexes, strategy, constant, scratch).take(&mut pruned);
    });
    pruned.is_empty()
}

/// Those of the table's conditions whose column leads an index of some partition that is `live`.
pub fn usable<'a>(
    table: PlannerTable<'a>,
    open: OpenTable,
    live: &Bitmapset,
) -> impl Iterator<Item = Condition<'a>> {
    let is_usable =
        move |it: &Condition| is_indexed(PartitionIndexCache::of(open.table, it.column), live);
    table.conditions().filter(move |it| KEY_RANGES.is_on() && is_usable(it))
}

fn is_indexed(indexes: PartitionIndexCache, live: &Bitmapset) -> bool {
    live.members().any(|partition| indexes.has_index(partition))
}

/// Takes from `live` the partitions that the conditions rule out.
pub fn prune<'a>(
    pruner: Pruner<'a>,
    open: OpenTable,
    conditions: &[Condition<'a>],
    live: &mut Bitmapset<'a>,
) {
    if let Some(tests) = make_tests(pruner, open, conditions.iter().copied(), live, false) {
        narrow(pruner, open, &tests, live);
    }
}

/// Does as [`prune`], and also takes those partitions that are partitioned themselves and would be left without one.
/// These are returned: they must be locked all the same, so that they get no other partition unseen.
pub fn prune_with_subpartitions<'a>(
    pruner: Pruner<'a>,
    table: PlannerTable<'a>,
    open: OpenTable,
    live: &mut Bitmapset<'a>,
) -> Bitmapset<'a> {
    let (has_subpartitions, mut emptied) =
        (open.table.has_subpartitions(), Bitmapset::new(pruner.context()));
    let Some(tests) = make_tests(pruner, open, table.conditions(), live, has_subpartitions) else {
        return emptied;
    };
    narrow(pruner, open, &tests, live);
    if has_subpartitions {
        for partition in live.members().filter(|&partition| !open.table.is_leaf(partition)) {
            let outcome = open.peek(partition, |child| prune_all(pruner, child, &tests));
            if outcome == Some(true) {
                emptied.add_member(partition);
            }
        }
        live.del_members(&emptied);
    }
    emptied
}

/// The tests that can be made, if there are any. With `has_subpartitions`, an index may be further down.
fn make_tests<'a, 't>(
    pruner: Pruner<'a>,
    open: OpenTable<'t>,
    conditions: impl Iterator<Item = Condition<'a>>,
    live: &Bitmapset,
    has_subpartitions: bool,
) -> Option<RangeTests<'a, 't>> {
    if !KEY_RANGES.is_on() || live.num_members() <= u32::from(open.is_topmost && !has_subpartitions)
    {
        return None;
    }
    let (mut tests, mut count) = ([None; MOST_CONDITIONS], 0);
    for condition in conditions {
        let indexes = PartitionIndexCache::of(open.table, condition.column);
        let is_indexed = is_indexed(indexes, live);
        if count == MOST_CONDITIONS || !(is_indexed || has_subpartitions) {
            continue;
        }
        let outcome = match relation::is_serializable() {
            true => Err(RefusalReason::Serializable.into()),
            false => pruner.compute(condition.value, Some(RefusalReason::Changing)),
        };
        match outcome {
            Ok((constant, _)) => {
                tests[count] =
                    Some(RangeTest::new(indexes, condition.strategy, constant, pruner.context()));
                count += 1;
            }
            Err(refusal) => {
                if is_indexed {
                    pruner.refuse(refusal);
                }
                // The executor is to raise that error, and so needs the scans.
                if refusal.reason == RefusalReason::Error {
                    return None;
                }
            }
        }
    }
    (count > 0).then_some(tests)
}

fn narrow<'a>(
    pruner: Pruner<'a>,
    open: OpenTable,
    tests: &RangeTests<'a, '_>,
    live: &mut Bitmapset<'a>,
) {
    let apply = |live: &mut Bitmapset<'a>| {
        for test in tests.iter().flatten() {
            test.record(pruner, test.take(live));
        }
    };
    apply(live);
    // A search measures its index, but a small or an empty partition is read without one.
    let mut has_measured = false;
    for partition in live.members() {
        for test in tests.iter().flatten() {
            if test.indexes.is_due(partition) {
                // The lock is not kept, since the statement must take its locks in the planner's order.
                let oid = open.table.oids()[partition];
                relation::if_lock_is_free(oid, open.lock_mode, || test.indexes.measure(partition));
                has_measured = true;
            }
        }
    }
    if has_measured {
        apply(live);
    }
}

/// Prunes every partition of `child` if the tests of its parent rule them all out, and says whether they did.
fn prune_all<'a>(pruner: Pruner<'a>, child: OpenTable, tests: &RangeTests<'a, '_>) -> bool {
    let mut live = Bitmapset::first(pruner.context(), child.table.oids().len());
    // Whether stock would lock a default partition is for the planner to say. And without any partition nothing would
    // be assumed, so the plan would be neither checked nor thrown away.
    if child.table.default_partition().is_some() || live.is_empty() {
        return false;
    }
    let mut outcomes = [const { None }; MOST_CONDITIONS];
    for (test, outcome) in tests.iter().flatten().zip(&mut outcomes) {
        let column = test.indexes.column().in_partition(child.table.oid());
        let test = RangeTest { indexes: PartitionIndexCache::of(child.table, column), ..*test };
        *outcome = Some((test, test.take(&mut live)));
    }
    if live.is_empty() {
        for (test, pruned) in outcomes.into_iter().flatten() {
            test.record(pruner, pruned);
        }
    }
    live.is_empty()
}
