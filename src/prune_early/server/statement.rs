//! A statement before and after planning.

use pg::executor::Executor;
use pg::node::{List, RangeTable};
use pg::partition;
use pg::sys::{self, PlannedStmt};

use super::assumptions::PruneAssumptions;

/// What the rewriter has made of one statement: a list of `Query`s, whose tables are locked.
#[derive(Clone, Copy)]
pub struct Queries<'a>(List<'a>);

impl<'a> Queries<'a> {
    /// # Safety
    ///
    /// It is such a list, and nobody changes it during `'a`.
    pub unsafe fn from_raw(list: *mut sys::List) -> Self {
        // SAFETY: The list stays as it is.
        Self(unsafe { List::from_raw(list) })
    }

    fn iter(self) -> impl Iterator<Item = &'a sys::Query> {
        // SAFETY: Each element is a `Query` that stays as it is.
        unsafe { self.0.structs() }
    }

    /// Whether a rule has made several queries of the statement.
    pub fn are_several(self) -> bool {
        self.0.len() > 1
    }

    pub fn only_read(self) -> bool {
        self.iter().all(|query| query.commandType == sys::CMD_SELECT && !query.hasModifyingCTE)
    }

    /// Whether it is plain to see that the planner will leave one partition.
    pub fn name_their_partition(self) -> bool {
        // SAFETY: Each query has been rewritten, and so its tables are locked.
        self.iter().all(|query| unsafe { partition::is_named_by(query) })
    }

    /// Whether it scans a partitioned table, or calls a function that the planner may replace by such a scan.
    pub fn may_have_partitions(self) -> bool {
        // SAFETY: Each element is a `Query`.
        self.0.items().any(|query| unsafe { partition::may_be_in(query) })
    }
}

/// A `PlannedStmt` of the planner's.
#[derive(Clone, Copy)]
pub struct Statement<'a>(pub(super) &'a PlannedStmt);

impl<'a> Statement<'a> {
    /// The statement in a list, if there is just one.
    ///
    /// # Safety
    ///
    /// It is a list of `PlannedStmt`s that last for `'a`.
    pub unsafe fn only(statements: *mut sys::List) -> Option<Self> {
        // SAFETY: Nobody changes a statement once it is planned.
        let mut statements = unsafe { List::from_raw(statements).structs() };
        if statements.len() == 1 { statements.next().map(Self) } else { None }
    }

    /// The one that an executor runs.
    pub fn of(executor: Executor<'a>) -> Self {
        Self(executor.statement())
    }

    pub(super) fn range_table(self) -> RangeTable<'a> {
        // SAFETY: The range table is part of the statement.
        unsafe { RangeTable::from_raw(self.0.rtable) }
    }

    pub fn assumptions(self) -> Option<PruneAssumptions<'a>> {
        // SAFETY: Those are the dependencies of a plan that lasts for `'a`.
        unsafe { PruneAssumptions::among(self.0.invalItems) }
    }

    /// How many partitions it has that are not partitioned themselves.
    pub fn num_leaves(self) -> usize {
        let children = self
            .range_table()
            .entries()
            .filter(|it| it.rtekind == sys::RTE_RELATION && partition::is_child(it));
        children.filter(|it| !partition::is_partitioned(it)).count()
    }
}
