//! What is the same for every run of a generic plan: which relations can be pruned, and by what.

use core::slice;

use pg::list::List;
use pg::sys::{self, PartitionPruneInfo, PartitionedRelPruneInfo};

use super::cached::Plan;
use super::condition::Condition;
use super::notes::Note;
use super::statement::Statement;
use pg::set::Set;

/// A statement whose Appends can be pruned.
///
/// # Invariants
///
/// `statement` is part of any `plan`. `fixed` has the position of each of its relations that is opened
/// however they are pruned.
pub struct Layout<'a> {
    pub(super) statement: Statement<'a>,
    /// Without one, the statement has all its locks already.
    pub(super) plan: Option<Plan<'a>>,
    pub(super) fixed: Set,
    /// With the position of each one's table, and in that order.
    conditions: &'a [(sys::Index, Condition<'a>)],
}

impl<'a> Layout<'a> {
    /// That of a statement which has all its locks.
    pub fn of(statement: Statement<'a>) -> Self {
        Self::new(statement, None)
    }

    pub(super) fn new(statement: Statement<'a>, plan: Option<Plan<'a>>) -> Self {
        Self { statement, plan, fixed: fixed(statement), conditions: conditions(statement) }
    }

    pub fn statement(&self) -> Statement<'a> {
        self.statement
    }

    /// Those of the table at this position.
    pub(super) fn conditions(&self, position: sys::Index) -> Conditions<'a> {
        at(self.conditions, position).iter().map(|it| it.1)
    }
}

/// The items for one position, among those that are sorted by it.
fn at<T>(items: &[(sys::Index, T)], position: sys::Index) -> &[(sys::Index, T)] {
    let [start, end] = [position, position + 1].map(|at| items.partition_point(|it| it.0 < at));
    &items[start..end]
}

pub type Conditions<'a> = core::iter::Map<
    slice::Iter<'a, (sys::Index, Condition<'a>)>,
    fn(&(sys::Index, Condition<'a>)) -> Condition<'a>,
>;

/// One for each Append or MergeAppend that can be pruned.
pub(super) fn appends<'a>(
    statement: Statement<'a>,
) -> impl Iterator<Item = &'a PartitionPruneInfo> {
    // SAFETY: The statement's invariant, as in all that follow.
    unsafe { List::from_raw(statement.get().partPruneInfos).items().map(|it| &*it) }
}

/// The partitioned tables under it. Each tree is a list of one that comes first, and of its descendants.
pub(super) fn trees(append: &PartitionPruneInfo) -> impl Iterator<Item = List<'_>> {
    // SAFETY: The invariant.
    unsafe { List::from_raw(append.prune_infos).items().map(|it| List::from_raw(it)) }
}

fn tables(append: &PartitionPruneInfo) -> impl Iterator<Item = (usize, &PartitionedRelPruneInfo)> {
    // SAFETY: The invariant.
    trees(append).flat_map(|tree| tree.items().map(|it| unsafe { &*it }).enumerate())
}

/// Whether the executor prunes it again while it runs, and so opens each of those tables.
pub(super) fn is_pruned_later(append: &PartitionPruneInfo) -> bool {
    tables(append).any(|(_, table)| !table.exec_pruning_steps.is_null())
}

fn fixed(statement: Statement) -> Set {
    let (mut prunable, mut opened) = (Set::new(), Set::new());
    for append in appends(statement) {
        let is_pruned_later = is_pruned_later(append);
        for (index, table) in tables(append) {
            let set = if index == 0 || is_pruned_later { &mut opened } else { &mut prunable };
            set.insert(table.rtindex as usize);
            // SAFETY: The invariant.
            let leaves =
                unsafe { slice::from_raw_parts(table.leafpart_rti_map, table.nparts as usize) };
            leaves
                .iter()
                .filter(|&&leaf| leaf != 0)
                .for_each(|&leaf| prunable.insert(leaf as usize));
        }
    }
    // SAFETY: The invariant.
    let mut fixed = unsafe { Set::copy_of(statement.get().unprunableRelids) };
    fixed.remove(&prunable);
    fixed.add(&opened);
    fixed
}

fn conditions<'a>(statement: Statement<'a>) -> &'a [(sys::Index, Condition<'a>)] {
    let notes = || statement.notes().into_iter().flat_map(|notes| notes.iter());
    let all = || {
        notes()
            .filter_map(|it| if let Note::Condition(at, it) = it { Some((at, it)) } else { None })
    };
    let conditions = pg::memory::collect(all().count(), all());
    conditions.sort_unstable_by_key(|it| it.0);
    conditions
}
