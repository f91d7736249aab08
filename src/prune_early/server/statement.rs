//! A statement before and after planning.

use core::marker::PhantomData;

use super::mark::Mark;
use super::steps::Steps;
use pg::list::List;
use pg::sys::{self, PlannedStmt};

/// What the rewriter has made of one statement.
///
/// # Invariants
///
/// It is a list of `Query`s.
#[derive(Clone, Copy)]
pub struct Queries<'a>(List<'a>);

impl Queries<'_> {
    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn from_raw(list: *mut sys::List) -> Self {
        // SAFETY: The caller's promise.
        Self(unsafe { List::from_raw(list) })
    }

    /// Whether a rule has made several of it.
    pub fn are_several(self) -> bool {
        self.0.cells().len() > 1
    }

    /// Whether it only reads. A portal starts such a statement as it is opened, and others as it is run.
    pub fn only_read(self) -> bool {
        // SAFETY: The invariant.
        self.0.items::<sys::Query>().all(|query| unsafe {
            (*query).commandType == sys::CMD_SELECT && !(*query).hasModifyingCTE
        })
    }
}

/// A planned statement.
///
/// # Invariants
///
/// It stays as it is for `'a`, and the current memory context lasts as long.
#[derive(Clone, Copy)]
pub struct Statement<'a>(pub(super) *mut PlannedStmt, PhantomData<&'a ()>);

impl<'a> Statement<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(statement: *mut PlannedStmt) -> Self {
        Self(statement, PhantomData)
    }

    #[inline]
    pub(super) fn get(self) -> &'a PlannedStmt {
        // SAFETY: The invariant, as in all that follow.
        unsafe { &*self.0 }
    }

    /// The mark that it was planned with, if any.
    #[inline]
    pub fn mark(self) -> Option<Mark<'a>> {
        // SAFETY: The invariant.
        unsafe { Mark::among(self.get().invalItems) }
    }

    /// Whether the executor may prune any of its partitions.
    #[inline]
    pub fn prunes(self) -> bool {
        !self.get().partPruneInfos.is_null()
    }

    /// Whether it has a Gather or a GatherMerge.
    pub fn is_parallel(self) -> bool {
        self.get().parallelModeNeeded
    }

    /// The steps that the executor starts with, for each partitioned table that it opens to prune.
    pub fn steps(self) -> impl Iterator<Item = Steps<'a>> + use<'a> {
        // SAFETY: The invariant. Each Append has a list of trees, and each tree is a list of tables.
        unsafe {
            let list = |list| List::<'a>::from_raw(list);
            let appends = list(self.get().partPruneInfos).items::<sys::PartitionPruneInfo>();
            let trees = appends.flat_map(move |append| list((*append).prune_infos).items());
            let tables = trees.flat_map(move |it| list(it).items::<sys::PartitionedRelPruneInfo>());
            tables.map(move |table| Steps(list((*table).initial_pruning_steps)))
        }
    }

    /// How many relations it locks on stock. A view keeps its OID, and is one of them.
    pub(super) fn relations(self) -> u32 {
        // SAFETY: The invariant.
        unsafe {
            let entries = List::from_raw(self.get().rtable).items::<sys::RangeTblEntry>();
            let is_locked = |entry: &*mut sys::RangeTblEntry| {
                matches!((**entry).rtekind, sys::RTE_RELATION | sys::RTE_SUBQUERY)
                    && (**entry).relid != 0
            };
            entries.filter(is_locked).count() as u32
        }
    }
}
