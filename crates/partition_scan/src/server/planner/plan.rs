//! Makes the node's plan out of the plan that the server has made for the stand-in.

use core::ptr::{self, null_mut};

use pg::memory::{Context, Growing, array};
use pg::node::{self, List};
use pg::sys::{self, AttrNumber, IndexOptInfo, IndexPath, Oid, Path, Plan, PlannerInfo};

use super::paths::ScanPath;
use super::ranges::RangedSearch;
use super::steps::run_time_steps;
use super::table::Table;
use crate::reason::Reason;
use crate::rule::{self, Choice};
use crate::server::columns::Columns;
use crate::server::executor::PLAN_METHODS;
use crate::server::scan_plan::{self, BitmapStep, Method, PlanLevel, Scalars, ScanPlan};

/// # Safety
///
/// As for `PlanCustomPath`.
pub unsafe extern "C" fn create(
    _: *mut PlannerInfo,
    rel: *mut sys::RelOptInfo,
    path: *mut sys::CustomPath,
    targets: *mut sys::List,
    quals: *mut sys::List,
    children: *mut sys::List,
) -> *mut Plan {
    // SAFETY: Only a `ScanPath` has our methods, and the server has planned its one child.
    unsafe {
        let path = &*path.cast::<ScanPath>();
        let planning = path.table.planning;
        let node = planning.context.alloc(sys::CustomScan {
            flags: path.base.flags,
            methods: PLAN_METHODS,
            ..node::blank()
        });
        (node.scan.scanrelid, node.scan.plan.targetlist) = ((*rel).relid, targets);
        if let Err(reason) = fill_in(node, path, List::from_raw(children).nth(0), quals) {
            planning.reject(reason);
        }
        ptr::from_mut(node).cast()
    }
}

/// How the stand-in's plan finds its rows.
struct Search<'p> {
    method: Method,
    is_backward: bool,
    /// The index conditions, on the stand-in's columns.
    conditions: *mut sys::List,
    /// Each index, with its conditions on its own columns.
    indexes: Growing<'p, (Oid, *mut sys::List)>,
    bitmap: Growing<'p, BitmapStep>,
}

/// # Safety
///
/// `child` is the plan of the path's child, and `table_quals` are the `RestrictInfo`s of the partitioned table.
unsafe fn fill_in(
    node: &mut sys::CustomScan,
    path: &ScanPath,
    child: *mut Plan,
    table_quals: *mut sys::List,
) -> Result<(), Reason> {
    let (table, tree) = (path.table, &path.table.tree);
    let (context, map) = (table.planning.context, tree.leaves[0].map);
    // SAFETY: The child's expressions are on the stand-in, and the server has replaced a nested loop's columns by parameters in them.
    unsafe {
        let varno = (*table.rel).relid;
        let translate = |list: *mut sys::List| map.translate(list, (*table.stand_in).relid, varno);
        // A policy that has no column is checked once for the stand-in, though it would be for each row of the partitioned table.
        let (child, once) = match node::cast::<sys::Result>(child) {
            Some(result) => (result.plan.lefttree, result.resconstantqual.cast()),
            None => (child, null_mut()),
        };
        let once =
            sys::list_difference(translate(once), sys::extract_actual_clauses(table_quals, true));
        let child_path = List::from_raw(path.base.custom_paths).nth::<Path>(0);
        let index = node::cast::<IndexPath>(child_path).map(|it| &*it.indexinfo);
        let search = Search::of(child, index, context)?;
        let (conditions, filter) = (translate(search.conditions), translate((*child).qual));
        let predicate = translate(index.map_or(null_mut(), |it| it.indpred));

        let mut filtered = Columns::new(context);
        filtered.add_from(filter, varno);
        let mut columns = Columns::new(context);
        columns.add_all(path.columns);
        columns.add_all(&filtered);
        columns.add_from(conditions, varno);
        columns.add_from(predicate, varno);
        path.order.keys.iter().for_each(|key| columns.add(key.column));
        // A row's own address does not survive the sort that stands in for a missing index.
        let is_kept = |column: AttrNumber| match i32::from(column) {
            sys::SelfItemPointerAttributeNumber => path.order.keys.is_empty(),
            column => column > 0 || column == sys::TableOidAttributeNumber,
        };
        if !columns.iter().all(is_kept) {
            return Err(Reason::Columns);
        }

        let all_quals = sys::list_concat_copy(conditions, filter);
        let steps = context.collect(tree.levels.iter().map(|level| match level.oids {
            [] => [null_mut(); 2],
            _ => run_time_steps(level.rel, all_quals),
        }));
        let is_pruned_at_run_time = steps.iter().flatten().any(|it| !it.is_null());
        let is_rival = |it: &IndexOptInfo| {
            filtered.contains(map.in_table(*it.indexkeys as AttrNumber))
                && search.indexes.iter().all(|used| used.0 != it.indexoid)
        };
        rule::check_choice(&Choice {
            partitions: tree.leaves.len(),
            is_sequential: search.method == Method::Sequential,
            cost: (*child_path).total_cost,
            rows_fetched: selectivity(child_path) * (*table.stand_in).tuples,
            fraction: fraction_run(&*table.root, &path.base.path),
            is_unpruned_inner: !(*child_path).param_info.is_null()
                && steps.iter().all(|it| it[1].is_null())
                && !rule::is_few(path.share_in_range)
                && !has_one_outer_row(table, &*(*child_path).param_info),
            is_pruned_at_run_time,
            has_rival_index: List::from_raw((*table.stand_in).indexlist).structs().any(is_rival),
        })?;

        let levels = if is_pruned_at_run_time { tree.levels } else { &[] };
        let (mut oids, mut children) = (Growing::new(context, 0), Growing::new(context, 0));
        for level in levels {
            oids.extend(level.oids.iter().copied());
            children.extend(level.children.iter().copied());
        }
        let ranged = RangedSearch::of(table, child_path);
        let is_ordered_by_ranges = ranged.as_ref().is_some_and(|it| it.gives(&path.order));
        let ranged = ranged.filter(|it| is_ordered_by_ranges || it.has_strict_condition());
        let plan = ScanPlan {
            scalars: Scalars {
                method: search.method,
                num_streams: path.order.num_streams,
                num_pruned: tree.num_pruned() as u32,
                indexes_locked_in: match tree.has_index_locks {
                    true => scan_plan::current_subtransaction(),
                    false => [0; 2],
                },
                ranged_type: ranged.map_or(0, |it| it.type_),
                is_backward: search.is_backward,
                is_ordered_by_ranges,
                unused: 0,
            },
            leaves: tree.leaves.oids,
            flags: context.collect(tree.leaves.flags()),
            streams: path.order.streams,
            indexes: indexes(table, &search),
            bitmap: &search.bitmap,
            columns: context
                .collect_up_to(columns.iter().count(), columns.iter().filter(|&it| it > 0)),
            index_columns: index.map_or(&[], |it| returned_columns(table, it, &columns)),
            sort_keys: path.order.keys,
            levels: context.collect(
                levels
                    .iter()
                    .map(|it| PlanLevel { table: it.oid, num_partitions: it.oids.len() as u32 }),
            ),
            oids: &oids,
            children: &children,
            once: List::from_raw(once),
            conditions: List::from_raw(conditions),
            predicate: List::from_raw(predicate),
            index_conditions: List::from_raw(node::list_of(search.indexes.iter().map(|it| it.1))),
            steps: List::from_raw(node::list_of(steps[..levels.len()].iter().flatten().copied())),
        };
        plan.store(node, context);
        node.scan.plan.qual = filter;
    }
    Ok(())
}

/// For each of the search's indexes, every leaf's equal one, or 0.
fn indexes<'p>(table: &Table<'p>, search: &Search) -> &'p [Oid] {
    let leaves = table.tree.leaves;
    let mut all = Growing::new(table.planning.context, search.indexes.len() * leaves.len());
    for &(oid, _) in search.indexes.iter() {
        all.extend(leaves.indexes(table.definition(oid)).iter().copied());
    }
    all.into_slice()
}

/// For each of an index's columns, the one of `needed` that it returns, or 0.
///
/// # Safety
///
/// `index` is one of the stand-in's.
unsafe fn returned_columns<'p>(
    table: &Table<'p>,
    index: &IndexOptInfo,
    needed: &Columns,
) -> &'p [AttrNumber] {
    // SAFETY: Both arrays have an element for each column.
    let (keys, can_return) =
        unsafe { (array(index.indexkeys, index.ncolumns), array(index.canreturn, index.ncolumns)) };
    let column = |(&key, &can_return): (&i32, &bool)| {
        let column = table.tree.leaves[0].map.in_table(key as AttrNumber);
        if can_return && needed.contains(column) { column } else { 0 }
    };
    table.planning.context.collect(keys.iter().zip(can_return).map(column))
}

/// Whether a nested loop's outer side is one table, of which a qual picks a row by a column whose values all differ.
///
/// # Safety
///
/// `parameters` are those of a path of the table's, and the planner has estimated the size of each relation.
unsafe fn has_one_outer_row(table: &Table, parameters: &sys::ParamPathInfo) -> bool {
    let mut relid = 0;
    // SAFETY: The array has an element for each member of the set, and a relation's quals are `RestrictInfo`s.
    unsafe {
        if !sys::bms_get_singleton_member(parameters.ppi_req_outer, &mut relid) {
            return false;
        }
        let outer = *(*table.root).simple_rel_array.add(relid as usize);
        let ours = table.planning.tables().find(|it| it.rel == outer);
        let Some(outer) = ours.map_or(outer, |it| it.stand_in).as_ref() else { return false };
        // A value that the statistics lack is expected in far less than a row, though it may since have become common.
        let picks_one = |qual: &sys::RestrictInfo| {
            let operator = node::cast::<sys::OpExpr>(qual.clause).map(|it| it.opno);
            operator.is_some_and(|it| sys::get_oprrest(it) == sys::F_EQSEL)
                && (0.5..1.5).contains(&(qual.norm_selec * outer.tuples))
        };
        outer.rtekind == sys::RTE_RELATION
            && List::from_raw(outer.baserestrictinfo).structs().any(picks_one)
    }
}

/// The fraction of a table's rows that a path fetches.
///
/// # Safety
///
/// `path` is a scan's.
unsafe fn selectivity(path: *mut Path) -> f64 {
    let mut selectivity = 1.0;
    // SAFETY: Each tag has its struct, and the function takes an index's path or a tree of them.
    unsafe {
        match node::tag(path) {
            sys::T_IndexPath => sys::cost_bitmap_tree_node(path, &mut 0.0, &mut selectivity),
            sys::T_BitmapHeapPath => {
                sys::cost_bitmap_tree_node(
                    (*path.cast::<sys::BitmapHeapPath>()).bitmapqual,
                    &mut 0.0,
                    &mut selectivity,
                );
            }
            _ => {}
        }
    }
    selectivity
}

/// How much of a scan is expected to run. That cannot cost more than the whole query of which it is a part.
///
/// # Safety
///
/// The planner has made all the paths of `root`.
unsafe fn fraction_run(root: &PlannerInfo, scan: &Path) -> f64 {
    // SAFETY: The list has the query's final relation, which has paths.
    let cost = unsafe {
        // The query for a `min` or a `max` has none, and wants one row.
        let Some(query) = List::from_raw(root.upper_rels[sys::UPPERREL_FINAL as usize])
            .items::<sys::RelOptInfo>()
            .next()
        else {
            return 1.0 / scan.rows;
        };
        let best = &*sys::get_cheapest_fractional_path(query, root.tuple_fraction);
        // `EXISTS` wants one row too, and has no `LIMIT` to say so.
        let is_exists = root.tuple_fraction == 1.0 && (*root.parse).limitCount.is_null();
        let share = if is_exists { 1.0 / best.rows.max(1.0) } else { 1.0 };
        best.startup_cost + (best.total_cost - best.startup_cost) * share
    };
    let fraction = (cost - scan.startup_cost) / (scan.total_cost - scan.startup_cost);
    if fraction < 1.0 { fraction.max(0.0) } else { 1.0 }
}

impl<'p> Search<'p> {
    /// # Safety
    ///
    /// `plan` is the stand-in's, and `index` is that of an index scan or an index-only scan.
    unsafe fn of(
        plan: *mut Plan,
        index: Option<&IndexOptInfo>,
        context: Context<'p>,
    ) -> Result<Self, Reason> {
        let (indexes, bitmap) = (Growing::new(context, 1), Growing::new(context, 0));
        let mut search = Self {
            method: Method::Sequential,
            is_backward: false,
            conditions: null_mut(),
            indexes,
            bitmap,
        };
        // SAFETY: Each tag has its struct.
        unsafe {
            match node::tag(plan) {
                sys::T_SeqScan => {}
                sys::T_IndexScan => {
                    let scan = &*plan.cast::<sys::IndexScan>();
                    (search.method, search.conditions) = (Method::Index, scan.indexqualorig);
                    search.is_backward = scan.indexorderdir == sys::BackwardScanDirection;
                    search.indexes.push((scan.indexid, scan.indexqual));
                }
                sys::T_IndexOnlyScan => {
                    let scan = &*plan.cast::<sys::IndexOnlyScan>();
                    // A btree stores a `name` as a shorter C string.
                    let has_name = index.is_some_and(|it| {
                        array(it.opcintype, it.nkeycolumns).contains(&sys::NAMEOID)
                    });
                    search.method = if has_name { Method::Index } else { Method::IndexOnly };
                    search.conditions = scan.recheckqual;
                    search.is_backward = scan.indexorderdir == sys::BackwardScanDirection;
                    search.indexes.push((scan.indexid, scan.indexqual));
                }
                sys::T_BitmapHeapScan => {
                    search.method = Method::Bitmap;
                    search.conditions = (*plan.cast::<sys::BitmapHeapScan>()).bitmapqualorig;
                    search.add_bitmap((*plan).lefttree);
                }
                _ => return Err(Reason::NoPath),
            }
        }
        Ok(search)
    }

    /// # Safety
    ///
    /// `plan` is a BitmapAnd, a BitmapOr or a BitmapIndexScan.
    unsafe fn add_bitmap(&mut self, plan: *mut Plan) {
        // SAFETY: Each tag has its struct, and the first two have such plans below them.
        unsafe {
            let (is_and, children) = match node::tag(plan) {
                sys::T_BitmapAnd => {
                    (true, List::from_raw((*plan.cast::<sys::BitmapAnd>()).bitmapplans))
                }
                sys::T_BitmapOr => {
                    (false, List::from_raw((*plan.cast::<sys::BitmapOr>()).bitmapplans))
                }
                _ => {
                    let scan = &*plan.cast::<sys::BitmapIndexScan>();
                    self.bitmap.push(BitmapStep::Index(self.indexes.len() as u32));
                    return self.indexes.push((scan.indexid, scan.indexqual));
                }
            };
            let count = children.len() as u32;
            self.bitmap.push(if is_and { BitmapStep::And(count) } else { BitmapStep::Or(count) });
            children.items().for_each(|child| self.add_bitmap(child));
        }
    }
}
