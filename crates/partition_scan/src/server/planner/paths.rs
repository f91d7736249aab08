//! Wraps each of the stand-in's paths in a path of the partitioned table.

use core::ptr::{self, null_mut};

use pg::memory::array;
use pg::node::{self, List};
use pg::sys::{self, AttrNumber, IndexOptInfo, IndexPath, Path, PathKey};

use super::ranges;
use super::table::Table;
use super::tree::Level;
use crate::server::columns::Columns;
use crate::server::scan_plan::SortKey;
use crate::streams::{self, Child, OrderedLevel};

const METHODS: &sys::CustomPathMethods = &sys::CustomPathMethods {
    CustomName: crate::server::executor::NAME.as_ptr(),
    PlanCustomPath: Some(super::plan::create),
    ReparameterizeCustomPathByChild: None,
};

/// A `CustomPath` whose only child is the stand-in's path.
#[repr(C)]
pub struct ScanPath<'p> {
    pub base: sys::CustomPath,
    pub table: &'p Table<'p>,
    /// Those that the nodes above may need. The path's target can change later, but not to need more.
    pub columns: &'p Columns<'p>,
    pub order: Order<'p>,
    /// The fraction of the leaves that key ranges are expected to leave to each scan.
    pub share_in_range: f64,
}

/// In which order a path returns its rows.
#[derive(Clone, Copy, Default)]
pub struct Order<'p> {
    pub keys: &'p [SortKey],
    /// Each leaf's, if there are several.
    pub streams: &'p [u32],
    pub num_streams: u32,
}

/// Keeps the stand-in's paths, and spares the server making an Append of them.
///
/// # Safety
///
/// The planner has just made those paths.
pub unsafe fn take_from_stand_in(table: &Table) {
    // SAFETY: The stand-in is a relation of the planner's. Marking it frees none of its paths.
    unsafe {
        if sys::is_dummy_rel(table.stand_in) {
            return;
        }
        table.stand_in_paths.set((*table.stand_in).pathlist);
        // The server cannot make an Append of no children for a table that has lateral references.
        if (*table.stand_in).lateral_relids.is_null() {
            sys::mark_dummy_rel(table.stand_in);
        }
    }
}

/// # Safety
///
/// The planner has just made the partitioned table's own paths.
pub unsafe fn give_to_table<'p>(table: &'p Table<'p>) {
    // SAFETY: The stand-in's paths are still in the planner's memory.
    unsafe {
        let (rel, paths) = (table.rel, List::from_raw(table.stand_in_paths.get()));
        if paths.is_empty() {
            return;
        }
        let columns = table.planning.context.alloc(Columns::new(table.planning.context));
        columns.add_from((*(*rel).reltarget).exprs, (*rel).relid);
        ((*rel).pathlist, (*rel).partial_pathlist) = (null_mut(), null_mut());
        for path in paths.items::<Path>() {
            // A nested loop's inner side needs no order, for which a lookup of one row would merge every partition.
            let index_path =
                node::cast::<IndexPath>(path).filter(|it| it.path.param_info.is_null());
            let order = index_path.map_or(Order::default(), |it| Order::of(table, it));
            add(table, path, columns, order);
            if order.num_streams > 1 {
                add(table, path, columns, Order::default());
            }
        }
        table.has_paths.set(true);
    }
}

/// # Safety
///
/// `child` is a path of the stand-in's, whose first pathkeys `order` has.
unsafe fn add<'p>(
    table: &'p Table<'p>,
    child: *mut Path,
    columns: &'p Columns<'p>,
    order: Order<'p>,
) {
    // SAFETY: The planner is at work on the table, and frees a path that it drops as one chunk.
    unsafe {
        let (rel, of_child) = (table.rel, &*child);
        let outer = of_child.param_info.as_ref().map_or(null_mut(), |it| it.ppi_req_outer);
        let param_info = sys::get_baserel_parampathinfo(table.root, rel, outer);
        let join_quals = param_info.as_ref().map_or(null_mut(), |it| it.ppi_clauses);
        let share_in_range = ranges::share_in_range(table, child);
        let share = share_reached(table, [(*rel).baserestrictinfo, join_quals]).min(share_in_range);

        // The child's cost has one descent of one index. A merge makes the first of each stream before it returns a row.
        let descent = match of_child.pathtype {
            sys::T_IndexScan | sys::T_IndexOnlyScan => sys::random_page_cost,
            // Each partition has a bitmap of its own, which gains nothing on a row or two. A sequential scan means planning again.
            _ => 2.0 * sys::random_page_cost,
        };
        let descents = |count: f64| (count * share - 1.0).max(0.0) * descent;
        let streams = f64::from(order.num_streams.max(1));
        let rows = sys::clamp_row_est(of_child.rows * share);
        let merging =
            rows * 2.0 * sys::cpu_operator_cost * f64::from(order.num_streams.max(1).ilog2());
        let running = (of_child.total_cost - of_child.startup_cost) * share;
        #[allow(clippy::needless_update, reason = "only PostgreSQL 18 has `disabled_nodes`")]
        let path = Path {
            type_: sys::T_CustomPath,
            pathtype: sys::T_CustomScan,
            parent: rel,
            pathtarget: (*rel).reltarget,
            param_info,
            parallel_aware: false,
            parallel_safe: of_child.parallel_safe && (*rel).consider_parallel,
            parallel_workers: 0,
            rows: if outer.is_null() { of_child.rows } else { rows },
            startup_cost: of_child.startup_cost + descents(streams),
            total_cost: of_child.startup_cost
                + running
                + descents(table.tree.leaves.len() as f64)
                + merging,
            // `list_copy_head` crashes on an empty list in 15.1.
            pathkeys: sys::list_truncate(
                sys::list_copy(of_child.pathkeys),
                order.keys.len() as i32,
            ),
            ..*of_child
        };
        let base = sys::CustomPath {
            path,
            flags: sys::CUSTOMPATH_SUPPORT_PROJECTION,
            custom_paths: node::list_of([child]),
            methods: METHODS,
            ..node::blank()
        };
        let path = ScanPath { base, table, columns, order, share_in_range };
        let path = table.planning.context.alloc(path);
        sys::add_path(rel, ptr::from_mut(path).cast());
    }
}

/// The fraction of the leaves that a scan is expected to reach. It is less than 1 if the top level's whole key equals values that are
/// known by then.
///
/// # Safety
///
/// Each list has `RestrictInfo`s of the table's.
unsafe fn share_reached(table: &Table, quals: [*mut sys::List; 2]) -> f64 {
    let top = &table.tree.levels[0];
    // SAFETY: A qual that can be merged is an operator with two arguments, and a level has one expression for each key column.
    let is_given = |key: &*mut sys::List| unsafe {
        let key = List::from_raw(*key).nth::<sys::Node>(0);
        let quals =
            quals.into_iter().flat_map(|it| List::from_raw(it).structs::<sys::RestrictInfo>());
        let equalities = quals.filter(|it| !it.mergeopfamilies.is_null());
        let mut sides = equalities
            .filter_map(|it| Some(pg::expression::Expr::from_raw(it.clause).comparison()?.1));
        sides.any(|sides| {
            sides.iter().any(|it| sys::equal(it.without_relabel().as_ptr().cast(), key.cast()))
        })
    };
    // SAFETY: The level has its scheme, and as many expressions as that has columns. Only this thread writes the variable.
    let is_pruned = unsafe {
        sys::enable_partition_pruning
            && array(top.rel.partexprs, (*top.rel.part_scheme).partnatts.into())
                .iter()
                .all(is_given)
    };
    if is_pruned {
        1.0 / top.children.iter().filter(|it| it.get() != Child::Pruned).count() as f64
    } else {
        1.0
    }
}

impl<'p> Order<'p> {
    /// As many of the path's pathkeys as are plain columns of a btree.
    ///
    /// # Safety
    ///
    /// `path` is one of the stand-in's.
    unsafe fn of(table: &Table<'p>, path: &IndexPath) -> Self {
        let context = table.planning.context;
        // SAFETY: The path has its index, and a list of pathkeys.
        let (index, pathkeys) = unsafe { (&*path.indexinfo, List::from_raw(path.path.pathkeys)) };
        if index.relam != sys::BTREE_AM_OID || pathkeys.is_empty() {
            return Self::default();
        }
        // SAFETY: The index is the stand-in's btree.
        let keys = unsafe { pathkeys.structs().map_while(|it| sort_key(table, index, it)) };
        let keys = &*context.collect_up_to(pathkeys.len(), keys);
        if keys.is_empty() {
            return Self::default();
        }
        let levels = context.collect(table.tree.levels.iter().map(|it| ordered_level(it, keys)));
        if streams::is_plainly_one(levels) {
            return Self { keys, num_streams: 1, streams: &[] };
        }
        let streams = context.collect(table.tree.leaves.iter().map(|_| 0));
        Self { keys, num_streams: streams::assign(levels, streams), streams }
    }
}

/// # Safety
///
/// `index` is a btree of the stand-in's.
unsafe fn sort_key(table: &Table, index: &IndexOptInfo, pathkey: &PathKey) -> Option<SortKey> {
    // SAFETY: Each of the index's arrays and its target list have an element for each key column.
    unsafe {
        let (class, family) = (pathkey.pk_eclass, pathkey.pk_opfamily);
        let is_its = |&n: &usize| {
            let column = (*List::from_raw(index.indextlist).nth::<sys::TargetEntry>(n)).expr;
            *index.indexkeys.add(n) > 0
                && *index.opfamily.add(n) == family
                && *index.indexcollations.add(n) == (*class).ec_collation
                && !sys::find_ec_member_matching_expr(class, column, (*table.stand_in).relids)
                    .is_null()
        };
        let n = (0..index.nkeycolumns as usize).find(is_its)?;
        let (type_, strategy) =
            (*index.opcintype.add(n), sys::amapi_shim_pathkey_strategy(pathkey));
        Some(SortKey {
            column: table.tree.leaves[0].map.in_table(*index.indexkeys.add(n) as AttrNumber),
            is_descending: strategy as u32 == sys::BTGreaterStrategyNumber,
            nulls_first: pathkey.pk_nulls_first,
            family,
            operator: sys::get_opfamily_member(family, type_, type_, strategy as i16),
            collation: (*class).ec_collation,
        })
    }
}

/// Whether a level's bounds order its partitions as `keys` do, forwards or backwards.
fn ordered_level<'p>(level: &Level<'p>, keys: &[SortKey]) -> OrderedLevel<'p> {
    let mut ordered =
        OrderedLevel { children: level.children, is_ordered: false, exceptions: [None; 2] };
    // SAFETY: A level has a scheme, with an element in each array for each key column. It has bounds if it has partitions.
    unsafe {
        let (scheme, Some(bounds)) = (&*level.rel.part_scheme, level.rel.boundinfo.as_ref()) else {
            return ordered;
        };
        let agrees = |(n, key): (usize, &SortKey)| {
            let column = node::cast::<sys::Var>(
                List::from_raw(*level.rel.partexprs.add(n)).nth::<sys::Node>(0),
            );
            column.is_some_and(|it| it.varattno == key.column)
                && *scheme.partopfamily.add(n) == key.family
                && *scheme.partcollation.add(n) == key.collation
                && key.is_descending == keys[0].is_descending
        };
        let has_ordered_bounds = match scheme.strategy as u8 {
            sys::AMAPI_SHIM_STRATEGY_RANGE => true,
            // No partition may have a value between two of another's.
            sys::AMAPI_SHIM_STRATEGY_LIST => array(bounds.indexes, bounds.nindexes).is_sorted(),
            _ => false,
        };
        ordered.is_ordered = has_ordered_bounds
            && keys.iter().enumerate().take(scheme.partnatts as usize).all(agrees);
        ordered.exceptions =
            [bounds.default_index, bounds.null_index].map(|it| usize::try_from(it).ok());
    }
    ordered
}
