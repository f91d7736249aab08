//! A statement before and after planning.

use core::ffi::c_void;
use core::marker::PhantomData;
use core::ptr::null_mut;

use pg::executor::Executor;
use pg::list::{List, tag};
use pg::sys::{self, Node, Oid, PlannedStmt};

use super::generic::Run;
use super::notes::{Note, Notes};
use pg::set::Set;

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

    /// Whether it is plain to see that the planner will leave one partition: it has one table, of one level,
    /// and a qual gives that table's key as a constant.
    pub fn name_their_partition(self) -> bool {
        // SAFETY: The invariant, and each cast follows the tag. The parser has locked the table.
        self.0.items::<sys::Query>().all(|query| unsafe {
            let [entry] = List::from_raw((*query).rtable).cells() else { return false };
            let (entry, quals) =
                (&*entry.ptr_value.cast::<sys::RangeTblEntry>(), (*(*query).jointree).quals);
            if (*query).hasSubLinks
                || !(*query).cteList.is_null()
                || entry.relkind as u8 != sys::RELKIND_PARTITIONED_TABLE
            {
                return false;
            }
            let table = sys::table_open(entry.relid, sys::NoLock as sys::LOCKMODE);
            let key = &*sys::RelationGetPartitionKey(table);
            let is_given = List::from_raw(sys::make_ands_implicit(quals.cast()))
                .items()
                .any(|qual| gives(key, qual));
            let is_flat = || {
                let partitions = &*sys::RelationGetPartitionDesc(table, true);
                let count = partitions.nparts as usize;
                count == 0
                    || !core::slice::from_raw_parts(partitions.is_leaf.cast::<u8>(), count)
                        .contains(&0)
            };
            let names_it = is_given && is_flat();
            sys::table_close(table, sys::NoLock as sys::LOCKMODE);
            names_it
        })
    }

    /// Whether it scans a partitioned table, or calls a function that the planner may replace by such a scan.
    pub fn may_have_partitions(self) -> bool {
        // SAFETY: The invariant.
        self.0.items().any(|query| unsafe { may_have_partitions(query, null_mut()) })
    }
}

/// Whether `qual` equates a key of one column with a constant.
///
/// # Safety
///
/// `qual` is an expression in the columns of the table that has this key.
unsafe fn gives(key: &sys::PartitionKeyData, qual: *mut Node) -> bool {
    // SAFETY: The caller's promise, and each cast follows the tag.
    unsafe {
        let Some(it) = (tag(qual) == sys::T_OpExpr).then(|| &*qual.cast::<sys::OpExpr>()) else {
            return false;
        };
        let [left, right] = List::from_raw(it.args).cells() else { return false };
        let is_hash = key.strategy == sys::PARTITION_STRATEGY_HASH;
        let equality =
            if is_hash { sys::HTEqualStrategyNumber } else { sys::BTEqualStrategyNumber };
        // The planner does not prune by a comparison that depends on the time zone.
        let is_immutable = || {
            let types = [*key.parttypid, (*right.ptr_value.cast::<sys::Const>()).consttype];
            types[0] == types[1] || !types.contains(&sys::TIMESTAMPTZOID)
        };
        key.partnatts == 1
            && (tag(left.ptr_value), tag(right.ptr_value)) == (sys::T_Var, sys::T_Const)
            && (*left.ptr_value.cast::<sys::Var>()).varattno == *key.partattrs
            && is_immutable()
            && sys::get_op_opfamily_strategy(it.opno, *key.partopfamily) as u32 == equality
    }
}

/// # Safety
///
/// `node` is null, or part of a query.
unsafe extern "C" fn may_have_partitions(node: *mut Node, nothing: *mut c_void) -> bool {
    if node.is_null() {
        return false;
    }
    // SAFETY: The caller's promise, and each cast follows the tag or the kind.
    unsafe {
        if tag(node) != sys::T_Query {
            return sys::expression_tree_walker_impl(node, Some(may_have_partitions), nothing);
        }
        let query = node.cast::<sys::Query>();
        let is_users = |it: *mut sys::RangeTblFunction| {
            let call = (*it).funcexpr;
            tag(call) == sys::T_FuncExpr
                && !sys::amapi_shim_is_built_in((*call.cast::<sys::FuncExpr>()).funcid)
        };
        let mut entries = List::from_raw((*query).rtable).items::<sys::RangeTblEntry>();
        let has_more_queries = (*query).hasSubLinks || !(*query).cteList.is_null();
        sys::check_stack_depth();
        entries.any(|entry| match (*entry).rtekind {
            sys::RTE_RELATION => {
                (*entry).inh && (*entry).relkind as u8 == sys::RELKIND_PARTITIONED_TABLE
            }
            sys::RTE_SUBQUERY => may_have_partitions((*entry).subquery.cast(), nothing),
            sys::RTE_FUNCTION => List::from_raw((*entry).functions).items().any(is_users),
            _ => false,
        }) || (has_more_queries
            && sys::query_tree_walker_impl(
                query,
                Some(may_have_partitions),
                nothing,
                SUBQUERIES_DONE,
            ))
    }
}

const SUBQUERIES_DONE: core::ffi::c_int = sys::QTW_IGNORE_RT_SUBQUERIES as _;

/// What the planner has made of those.
///
/// # Invariants
///
/// It is a list of statements.
#[derive(Clone, Copy)]
pub struct Statements<'a>(List<'a>);

impl<'a> Statements<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(list: *mut sys::List) -> Self {
        // SAFETY: The caller's promise.
        Self(unsafe { List::from_raw(list) })
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Statement<'a>> + use<'a> {
        // SAFETY: The invariant.
        self.0.items().map(|it| unsafe { Statement::from_raw(it) })
    }

    /// The statement, if there is just one.
    #[inline]
    pub fn only(self) -> Option<Statement<'a>> {
        self.iter().next().filter(|_| self.iter().len() == 1)
    }
}

/// A planned statement.
///
/// # Invariants
///
/// It stays as it is for `'a`, and the current memory context lasts as long.
#[derive(Clone, Copy)]
pub struct Statement<'a>(*mut PlannedStmt, PhantomData<&'a ()>);

impl<'a> Statement<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(statement: *mut PlannedStmt) -> Self {
        Self(statement, PhantomData)
    }

    /// The one that an executor runs.
    pub fn of(executor: Executor<'a>) -> Self {
        Self(core::ptr::from_ref(executor.statement()).cast_mut(), PhantomData)
    }

    #[inline]
    pub(super) fn get(self) -> &'a PlannedStmt {
        // SAFETY: The invariant, as in all that follow.
        unsafe { &*self.0 }
    }

    /// The range table's entry at this position, from 1.
    pub(super) fn entry(self, position: usize) -> &'a sys::RangeTblEntry {
        // SAFETY: The invariant.
        unsafe { &*List::from_raw(self.get().rtable).cells()[position - 1].ptr_value.cast() }
    }

    #[inline]
    pub fn notes(self) -> Option<Notes<'a>> {
        // SAFETY: The invariant.
        unsafe { Notes::among(self.get().invalItems) }
    }

    /// Whether it has any `PartitionPruneInfo`.
    #[inline]
    pub fn prunes(self) -> bool {
        !self.get().partPruneInfos.is_null()
    }

    /// How many partitions it has that are not partitioned themselves.
    pub fn leaves(self) -> usize {
        // SAFETY: The invariant.
        let count = unsafe { List::from_raw(self.get().rtable) }.cells().len();
        let is_leaf = |entry: &&sys::RangeTblEntry| {
            entry.rtekind == sys::RTE_RELATION
                && entry.perminfoindex == 0
                && entry.relkind as u8 != sys::RELKIND_PARTITIONED_TABLE
        };
        (1..=count).map(|position| self.entry(position)).filter(is_leaf).count()
    }
}

/// Whether a query lacks this partition, and has pruned one of its ancestors by key ranges.
pub fn is_ruled_out(executor: Executor, partition: Oid) -> bool {
    let statement = Statement::of(executor);
    let Some(notes) =
        Run::notes_of(executor).or(statement.notes()).filter(|notes| notes.have_relied())
    else {
        return false;
    };
    // SAFETY: The catalogs are asked about any OID, and give a list of those. The executor's set lasts as long as it does.
    unsafe {
        let ancestors = sys::get_partition_ancestors(partition);
        let is_about_it = |note| matches!(note, Note::Ranges(it) if sys::list_member_oid(ancestors, it.column.table));
        let unpruned = Set::copy_of((*executor.as_ptr()).es_unpruned_relids);
        notes.iter().any(is_about_it)
            && unpruned.members().all(|position| statement.entry(position).relid != partition)
    }
}
