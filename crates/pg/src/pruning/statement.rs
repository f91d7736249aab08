//! A statement before and after planning, and the relations that it must lock.

use core::iter::{once, successors};
use core::marker::PhantomData;

use super::cached::Parameters;
use super::mark::Mark;
use super::steps::Steps;
use crate::list::{List, tag};
use crate::sys::{self, Bitmapset, PlannedStmt};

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

/// Positions in a statement's range table.
///
/// # Invariants
///
/// The set lasts for `'a`, and each position is that of a relation or a view in `statement`.
#[derive(Clone, Copy)]
pub struct Positions<'a> {
    set: *mut Bitmapset,
    statement: Statement<'a>,
}

impl<'a> Positions<'a> {
    /// How many there are.
    pub fn count(self) -> u32 {
        // SAFETY: The invariant, as in all that follow.
        unsafe { sys::bms_num_members(self.set) as u32 }
    }

    fn members(self) -> impl Iterator<Item = usize> + use<'a> {
        // SAFETY: The invariant.
        let next = move |at: i32| unsafe { sys::bms_next_member(self.set, at) };
        let after = move |&at: &i32| Some(next(at)).filter(|&it| it > 0);
        successors(after(&-1), after).map(|position| position as usize)
    }

    /// Each one's relation and mode of lock, in the order in which the server locks them.
    fn locks(self) -> impl Iterator<Item = (sys::Oid, sys::LOCKMODE)> + use<'a> {
        // SAFETY: The invariant.
        unsafe {
            let entries = List::<'a>::from_raw((*self.statement.0).rtable).cells();
            self.members().map(|position| {
                let entry = entries[position - 1].ptr_value.cast::<sys::RangeTblEntry>();
                ((*entry).relid, (*entry).rellockmode)
            })
        }
    }

    /// Locks each. This may wait, and processes invalidations.
    pub fn lock(self) {
        // SAFETY: It takes any OID.
        self.locks().for_each(|(relation, mode)| unsafe { sys::LockRelationOid(relation, mode) });
    }

    /// Undoes [`lock`](Self::lock).
    pub fn unlock(self) {
        // SAFETY: It takes any OID.
        self.locks().for_each(|(relation, mode)| unsafe { sys::UnlockRelationOid(relation, mode) });
    }

    /// Locks those that are not locked, and says how many they were.
    pub fn lock_missing(self) -> usize {
        // SAFETY: Both take any OID.
        unsafe {
            let missing =
                self.locks().filter(|it| !sys::CheckRelationOidLockedByMe(it.0, it.1, true));
            missing
                .map(|(relation, mode)| sys::LockRelationOid(relation, mode))
                .fold(0, |n, ()| n + 1)
        }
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
    fn get(self) -> &'a PlannedStmt {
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

    /// The relations that it opens however it is pruned.
    pub fn unprunable(self) -> Positions<'a> {
        Positions { set: self.get().unprunableRelids, statement: self }
    }

    /// How many others it has.
    pub fn prunable(self) -> u32 {
        // SAFETY: The invariant.
        let entries = unsafe { List::from_raw(self.get().rtable) }.items::<sys::RangeTblEntry>();
        // SAFETY: The same. A view keeps its OID, and is locked too.
        let relations = entries.filter(|&entry| unsafe {
            matches!((*entry).rtekind, sys::RTE_RELATION | sys::RTE_SUBQUERY) && (*entry).relid != 0
        });
        relations.count() as u32 - self.unprunable().count()
    }

    /// Prunes as the executor will, and gives the prunable relations that this would open, or nothing if
    /// a value cannot be computed.
    ///
    /// The [unprunable](Self::unprunable) relations must be locked, and the steps must be fit for
    /// [`attempt`](crate::error::attempt).
    pub fn survivors(self, parameters: Parameters) -> Option<Positions<'a>> {
        let (it, context) = (self.get(), crate::memory::current());
        // SAFETY: The invariant. This sets what `InitPlan` sets before it prunes, and then closes what
        // pruning has opened, whether that has failed or not.
        unsafe {
            let estate = sys::CreateExecutorState();
            sys::CurrentMemoryContext = (*estate).es_query_cxt;
            sys::ExecInitRangeTable(
                estate,
                it.rtable,
                it.permInfos,
                sys::bms_copy(it.unprunableRelids),
            );
            ((*estate).es_plannedstmt, (*estate).es_part_prune_infos) = (self.0, it.partPruneInfos);
            (*estate).es_param_list_info = parameters.0;
            let pruned = crate::error::attempt(|| sys::ExecDoInitialPruning(estate));
            sys::CurrentMemoryContext = context;
            let survivors = pruned.map(|()| self.unpruned_in(estate));
            let tables = self.unprunable().members().map(|at| *(*estate).es_relations.add(at - 1));
            tables.filter(|table| !table.is_null()).for_each(|table| sys::RelationClose(table));
            sys::FreeExecutorState(estate);
            survivors
        }
    }

    /// The prunable relations that `estate` may open.
    ///
    /// # Safety
    ///
    /// `estate` is this statement's, and has been pruned.
    pub unsafe fn unpruned_in(self, estate: *mut sys::EState) -> Positions<'a> {
        // SAFETY: The caller's promise, and the invariant. Only a plan's top can be a ModifyTable.
        unsafe {
            let mut set = sys::bms_copy((*estate).es_unpruned_relids);
            // If all its tables are pruned, a ModifyTable still opens the first.
            let tops = once(self.get().planTree).chain(List::from_raw(self.get().subplans).items());
            for top in tops.filter(|&top| !top.is_null() && tag(top) == sys::T_ModifyTable) {
                let targets = List::from_raw((*top.cast::<sys::ModifyTable>()).resultRelations);
                set = sys::bms_add_member(set, targets.cells()[0].int_value);
            }
            Positions {
                set: sys::bms_del_members(set, self.get().unprunableRelids),
                statement: self,
            }
        }
    }
}
