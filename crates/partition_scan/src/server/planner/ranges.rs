//! Which of the stand-in's paths key ranges can serve, and how much they would save.

use pg::node::{self, List};
use pg::relation::Relation;
use pg::sys::{self, AttrNumber, IndexClause, IndexPath, Oid, Path};
use pg_amapi_table::ranges::Range;

use super::paths::Order;
use super::table::Table;
use crate::server::executor::open_index;
use crate::server::patches;
use crate::server::ranges::{Ranges, overlap};

/// A search of one index that can have a range.
///
/// # Invariants
///
/// `path` is one of the table's stand-in's.
pub struct RangedSearch<'a> {
    table: &'a Table<'a>,
    path: &'a IndexPath,
    /// The index's first column, by its number in the partitioned table.
    column: AttrNumber,
    pub type_: Oid,
    family: Oid,
}

impl<'a> RangedSearch<'a> {
    /// There is none on the partition key, by which the bounds prune.
    ///
    /// # Safety
    ///
    /// `path` is one of the stand-in's.
    pub unsafe fn of(table: &'a Table<'a>, path: *mut Path) -> Option<Self> {
        let key_ranges = patches::key_ranges()?;
        // SAFETY: Each tag has its struct. An index has a first column, and so has a partition key.
        unsafe {
            let is_bitmap = node::tag(path) == sys::T_BitmapHeapPath;
            let path =
                if is_bitmap { (*path.cast::<sys::BitmapHeapPath>()).bitmapqual } else { path };
            let path = node::cast::<IndexPath>(path)?;
            let index = &*path.indexinfo;
            let (type_, family) = (*index.opcintype, *index.opfamily);
            let column = table.tree.leaves[0].map.in_table(*index.indexkeys as AttrNumber);
            let key = List::from_raw(*table.tree.levels[0].rel.partexprs).nth::<sys::Node>(0);
            let is_key = node::cast::<sys::Var>(key).is_some_and(|it| it.varattno == column);
            let can_serve =
                index.relam == sys::BTREE_AM_OID && (key_ranges.supports)(type_, family);
            (can_serve && !is_key).then_some(Self { table, path, column, type_, family })
        }
    }

    /// Its conditions on the index's first column.
    fn conditions(&self) -> impl Iterator<Item = &'a sys::RestrictInfo> {
        // SAFETY: The list has the path's `IndexClause`s, and each has its clause.
        unsafe {
            let clauses = List::from_raw(self.path.indexclauses).structs::<IndexClause>();
            clauses.filter(|it| it.indexcol == 0).map(|it| &*it.rinfo)
        }
    }

    /// Whether it has any that no null satisfies.
    pub fn has_strict_condition(&self) -> bool {
        // SAFETY: A clause is an expression.
        let null_test = |it: &sys::RestrictInfo| unsafe { node::cast::<sys::NullTest>(it.clause) };
        self.conditions().any(|it| null_test(it).is_none_or(|it| it.nulltesttype != sys::IS_NULL))
    }

    /// Whether each leaf is a stream, and its range says how soon its first row can come. A range knows nothing of nulls.
    pub fn gives(&self, order: &Order) -> bool {
        let Some(key) = order.keys.first() else { return false };
        // SAFETY: The table's relation has a set of column numbers, or null.
        let is_not_null = unsafe {
            sys::bms_is_member(self.column.into(), sys::amapi_shim_not_null_columns(self.table.rel))
        };
        order.num_streams as usize == self.table.tree.leaves.len()
            && (key.column, key.family) == (self.column, self.family)
            && (!key.nulls_first || is_not_null || self.has_strict_condition())
    }
}

/// The fraction of the leaves that key ranges leave to each scan of a path. It is less than 1 only for a nested loop's inner side.
///
/// # Safety
///
/// `path` is one of the stand-in's.
pub unsafe fn share_in_range<'p>(table: &'p Table<'p>, path: *mut Path) -> f64 {
    // SAFETY: The path is the stand-in's. Opening and measuring an index runs no query, and so asks for no other ranges.
    unsafe {
        let is_inner = !(*path).param_info.is_null() && !pg::relation::is_serializable();
        let search = is_inner.then(|| RangedSearch::of(table, path)).flatten();
        let (Some(search), Some(key_ranges)) = (search, patches::key_ranges()) else { return 1.0 };
        if search.conditions().all(|it| it.mergeopfamilies.is_null()) {
            return 1.0;
        }
        let leaves = table.tree.leaves;
        let indexes = leaves.indexes(table.definition((*search.path.indexinfo).indexoid));
        let ranges = Ranges::of(indexes);
        for leaf in (0..leaves.len()).filter(|&leaf| ranges.get(leaf).is_none()) {
            if let Some(index) = open_index(indexes[leaf], leaves[leaf].oid).as_mut() {
                ranges.learn(leaf, Relation::from_raw(index), key_ranges);
                sys::RelationClose(index);
            }
        }
        overlap(leaves.len(), |leaf| ranges.get(leaf).unwrap_or(Range::ALL))
    }
}
