//! Partitioned tables. A partition goes by its index in its table's `PartitionDesc`.

use core::ffi::c_void;
use core::ptr::null_mut;

use crate::bitmapset::Bitmapset;
use crate::expression::{self, Expr};
use crate::memory::{Context, array};
use crate::node::{self, List, RangeTable};
use crate::sys::{self, Oid};

/// A partitioned table that is open and locked during `'t`, with one version of its partitions.
#[derive(Clone, Copy)]
pub struct PartitionedTable<'t> {
    relation: sys::Relation,
    desc: &'t sys::PartitionDescData,
}

/// Which version of a table's partitions is wanted.
#[derive(Clone, Copy)]
pub enum Partitions {
    /// Those that the active snapshot sees as attached.
    Visible,
    /// Also one that is being detached.
    All,
    /// Those that this directory of the planner's has pinned.
    Pinned(sys::PartitionDirectory),
}

impl<'t> PartitionedTable<'t> {
    /// Calls `read` while the table is open, unless the table has been dropped.
    ///
    /// # Safety
    ///
    /// The transaction has locked `oid`, which is a partitioned table's or nothing's. A directory is in use.
    #[inline]
    pub unsafe fn with<R>(
        oid: Oid,
        which: Partitions,
        read: impl FnOnce(PartitionedTable<'_>) -> R,
    ) -> Option<R> {
        // SAFETY: The table is locked, and the relcache keeps every descriptor of an open table.
        unsafe {
            let relation = sys::RelationIdGetRelation(oid);
            if relation.is_null() {
                return None;
            }
            let desc = match which {
                Partitions::Visible => sys::RelationGetPartitionDesc(relation, true),
                Partitions::All => sys::RelationGetPartitionDesc(relation, false),
                Partitions::Pinned(directory) => sys::PartitionDirectoryLookup(directory, relation),
            };
            let result = read(PartitionedTable { relation, desc: &*desc });
            sys::RelationClose(relation);
            Some(result)
        }
    }

    /// For C.
    pub fn as_ptr(self) -> sys::Relation {
        self.relation
    }

    /// Its partitions' bounds, which are null if it has none.
    pub fn bounds(self) -> sys::PartitionBoundInfo {
        self.desc.boundinfo
    }

    /// `RelationGetRelid`.
    pub fn oid(self) -> Oid {
        // SAFETY: The table is open.
        unsafe { (*self.relation).rd_id }
    }

    /// `RelationGetPartitionKey`.
    pub fn key(self) -> &'t sys::PartitionKeyData {
        // SAFETY: A partitioned table has a key, which the relcache never replaces while the table is open.
        unsafe { &*sys::RelationGetPartitionKey(self.relation) }
    }

    /// Its partitions' OIDs.
    pub fn oids(self) -> &'t [Oid] {
        // SAFETY: The descriptor has one for each partition.
        unsafe { array(self.desc.oids, self.desc.nparts) }
    }

    fn leaf_flags(self) -> &'t [u8] {
        // SAFETY: The descriptor has a `bool` for each partition. As bytes they are searched by `memchr`.
        unsafe { array(self.desc.is_leaf.cast(), self.desc.nparts) }
    }

    /// Whether a partition is not partitioned itself.
    pub fn is_leaf(self, partition: usize) -> bool {
        self.leaf_flags()[partition] != 0
    }

    /// How many of these partitions come before the first that is partitioned itself.
    pub fn num_leading_leaves(self, partitions: core::ops::Range<usize>) -> usize {
        let flags = &self.leaf_flags()[partitions];
        core::ffi::CStr::from_bytes_until_nul(flags).map_or(flags.len(), |it| it.count_bytes())
    }

    /// Whether any partition is partitioned itself.
    pub fn has_subpartitions(self) -> bool {
        self.leaf_flags().contains(&0)
    }

    /// Its default partition.
    pub fn default_partition(self) -> Option<usize> {
        // SAFETY: The bounds are part of the descriptor, and are null without partitions.
        usize::try_from(unsafe { self.desc.boundinfo.as_ref() }?.default_index).ok()
    }

    /// `get_matching_partitions`.
    ///
    /// # Safety
    ///
    /// `steps` are `PartitionPruneStep`s for this table, in which every value is a `Const`.
    pub unsafe fn matching_partitions<'m>(
        self,
        steps: List,
        context: Context<'m>,
    ) -> Bitmapset<'m> {
        // SAFETY: Steps that have only constants need no executor.
        context.make_current(|| unsafe {
            let mut pruning = self.prune_context(steps, context);
            Bitmapset::copy_of(context, sys::get_matching_partitions(&mut pruning, steps.as_ptr()))
        })
    }

    /// The context that `prune_append_rel_partitions` fills in for these steps. It points into the table's key and bounds.
    pub fn prune_context(self, steps: List, context: Context) -> sys::PartitionPruneContext {
        let key = self.key();
        let size = steps.len() * key.partnatts as usize * size_of::<sys::FmgrInfo>();
        sys::PartitionPruneContext {
            strategy: key.strategy as _,
            partnatts: key.partnatts.into(),
            nparts: self.desc.nparts,
            boundinfo: self.desc.boundinfo,
            partcollation: key.partcollation,
            partsupfunc: key.partsupfunc,
            // SAFETY: The context exists.
            stepcmpfuncs: unsafe { sys::MemoryContextAllocZero(context.as_ptr(), size) }.cast(),
            ppccontext: context.as_ptr(),
            planstate: null_mut(),
            exprcontext: null_mut(),
            exprstates: null_mut(),
        }
    }
}

/// Whether a range table entry is a partitioned table's.
pub fn is_partitioned(entry: &sys::RangeTblEntry) -> bool {
    entry.rtekind == sys::RTE_RELATION && entry.relkind as u8 == sys::RELKIND_PARTITIONED_TABLE
}

/// Whether a table is read as a partition, or as a child by inheritance. Privileges are checked only on the table that
/// the query names.
#[cfg(postgres_18)]
pub fn is_child(entry: &sys::RangeTblEntry) -> bool {
    entry.perminfoindex == 0
}

/// Whether a query may read a partitioned table: it names one, or it has a function in `FROM` that might be inlined.
///
/// # Safety
///
/// `node` is null, or part of a query that has been rewritten.
pub unsafe fn may_be_in(node: *mut sys::Node) -> bool {
    /// # Safety
    ///
    /// As for `may_be_in`.
    unsafe extern "C" fn walker(node: *mut sys::Node, _: *mut c_void) -> bool {
        // SAFETY: The server passes each part of the query.
        unsafe { may_be_in(node) }
    }
    // SAFETY: The walkers take any part of a query, and each list has what its field's name says.
    unsafe {
        let Some(query) = node::cast::<sys::Query>(node) else {
            return node::walk(node, |child| may_be_in(child));
        };
        sys::check_stack_depth();
        let is_users = |it: &sys::RangeTblFunction| {
            node::cast::<sys::FuncExpr>(it.funcexpr)
                .is_some_and(|call| !expression::is_built_in(call.funcid))
        };
        let is_in_from =
            RangeTable::from_raw(query.rtable).entries().any(|entry| match entry.rtekind {
                sys::RTE_SUBQUERY => may_be_in(entry.subquery.cast()),
                sys::RTE_FUNCTION => List::from_raw(entry.functions).structs().any(is_users),
                _ => entry.inh && is_partitioned(entry),
            });
        let flags = sys::QTW_IGNORE_RT_SUBQUERIES as i32;
        let is_elsewhere = || sys::amapi_shim_walk_query(node.cast(), Some(walker), flags);
        is_in_from || ((query.hasSubLinks || !query.cteList.is_null()) && is_elsewhere())
    }
}

/// Whether a query has one table, of one level, and a qual that gives that table's key as a constant.
///
/// # Safety
///
/// The query has been rewritten, and its tables are locked.
pub unsafe fn is_named_by(query: &sys::Query) -> bool {
    // SAFETY: A query has a range table and a join tree, whose quals are an expression or null.
    unsafe {
        let mut entries = RangeTable::from_raw(query.rtable).entries();
        let (Some(entry), None) = (entries.next(), entries.next()) else { return false };
        if query.hasSubLinks || !query.cteList.is_null() || !is_partitioned(entry) {
            return false;
        }
        let quals = sys::make_ands_implicit((*query.jointree).quals.cast());
        let mut quals = List::from_raw(quals).items::<sys::Node>();
        let is_named = |table: PartitionedTable| {
            quals.any(|qual| gives_key(table.key(), Expr::from_raw(qual)))
                && !table.has_subpartitions()
        };
        PartitionedTable::with(entry.relid, Partitions::Visible, is_named) == Some(true)
    }
}

/// Whether `qual` equates a partition key of one column with a constant.
fn gives_key(key: &sys::PartitionKeyData, qual: Expr) -> bool {
    let Some((operator, [left, right], false)) = qual.comparison() else { return false };
    let (Some(column), Some(value), 1) = (left.cast::<sys::Var>(), right.as_const(), key.partnatts)
    else {
        return false;
    };
    // SAFETY: Each of the key's arrays has an element for its one column.
    let (number, type_, family) = unsafe { (*key.partattrs, *key.parttypid, *key.partopfamily) };
    let is_hash = key.strategy as u8 == sys::AMAPI_SHIM_STRATEGY_HASH;
    let equality = if is_hash { sys::HTEqualStrategyNumber } else { sys::BTEqualStrategyNumber };
    // The planner does not prune by a comparison that depends on the time zone.
    let is_immutable =
        type_ == value.type_() || ![type_, value.type_()].contains(&sys::TIMESTAMPTZOID);
    column.varattno == number && is_immutable && expression::strategy(operator, family) == equality
}
