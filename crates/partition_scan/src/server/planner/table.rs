//! Decides whether a partitioned table is planned once, and makes its first leaf stand in for all of them.

use core::cell::Cell;
use core::iter::successors;
use core::ptr::{self, null_mut};

use pg::bitmapset::Bitmapset;
use pg::memory::Context;
use pg::node::{List, RangeTable};
use pg::partition::{PartitionedTable, Partitions};
use pg::sys::{self, AttrNumber, HeapTuple, IndexOptInfo, PlannerInfo, RelOptInfo};

use super::Planning;
use super::tree::Tree;
use crate::reason::Reason;
use crate::rule::{self, unless};
use crate::server::cache::{IndexDefinition, Leaf};
use crate::server::columns::Columns;
use crate::server::patches;

/// How many entries an index is taken to have on a page, if it has never been counted.
const ENTRIES_PER_PAGE: f64 = 250.0;

/// A partitioned table that is planned once.
///
/// # Invariants
///
/// The planner is at work on `root` during `'p`. `rel` and `stand_in` are relations of it, and the latter is the tree's first leaf.
pub struct Table<'p> {
    pub planning: &'p Planning<'p>,
    pub previous: Option<&'p Self>,
    pub root: *mut PlannerInfo,
    pub rel: *mut RelOptInfo,
    pub stand_in: *mut RelOptInfo,
    pub stand_in_entry: *mut sys::RangeTblEntry,
    pub tree: Tree<'p>,
    /// Whether the statement has no other table with children.
    pub is_alone: bool,
    /// The merged rows of `pg_statistic`, by the stand-in's column numbers.
    statistics: &'p [(AttrNumber, HeapTuple)],
    pub stand_in_paths: Cell<*mut sys::List>,
    pub has_paths: Cell<bool>,
}

/// The columns by which a query reads a table.
struct Uses<'p> {
    /// Those in a qual or a join.
    restricted: Columns<'p>,
    /// Also those that it sorts or groups by.
    searched: Columns<'p>,
    /// This is false if subqueries for `min` and `max` may replace the scan.
    needs_scan: bool,
}

impl<'p> Table<'p> {
    /// Ends the expansion of `rel`, unless there is a reason to leave it to the server.
    ///
    /// # Safety
    ///
    /// The planner is expanding the partitioned table `rel`, and has just read the catalogs for its first leaf, `stand_in`.
    pub unsafe fn take_over(
        planning: &'p Planning<'p>,
        root: *mut PlannerInfo,
        rel: *mut RelOptInfo,
        stand_in: *mut RelOptInfo,
    ) -> Result<&'p Self, Reason> {
        // SAFETY: The server has each table above the leaf open and pruned, and nothing else refers to the leaf's relation yet.
        unsafe {
            let entry = |rel: *mut RelOptInfo| *(*root).simple_rte_array.add((*rel).relid as usize);
            let parent = ancestors(root, stand_in).next().expect("a partition has a parent");
            let levels = || ancestors(root, stand_in).take_while(|&it| it != rel).chain([rel]);
            if levels().all(|it| sys::bms_membership((*it).live_parts) == sys::BMS_SINGLETON) {
                rule::check_count(1)?;
            }
            if parent == rel {
                check_top_level(root, &*rel, (*entry(rel)).relid, planning.context)?;
            }
            let has_pruned_below =
                patches::prune_early().is_some_and(|it| (it.has_pruned_below)(root));
            unless(has_pruned_below, Reason::PrunedBelow)?;
            check_placement(&*root, &*rel, &*entry(rel))?;
            let uses = Uses::of(&*root, &*rel, planning.context);
            let has_no_index = uses.searched.is_empty() || (*stand_in).indexlist.is_null();
            unless(has_no_index && uses.needs_scan, Reason::Sequential)?;

            let table = sys::RelationIdGetRelation((*entry(rel)).relid);
            let tree = Tree::new(root, rel, table, planning.cache, planning.context);
            let statistics = check_leaves(&tree, &uses)
                .and_then(|()| merge_statistics(planning, &tree, &uses, table));
            sys::RelationClose(table);
            let statistics = match statistics {
                Ok(statistics) => statistics,
                Err(reason) => {
                    tree.prepare_for_stock();
                    return Err(reason);
                }
            };

            // The server's loops go on to the next partition that is left, so they end here. Each is at its last relation.
            for level in levels() {
                let live = Bitmapset::copy_of(planning.context, (*level).live_parts);
                let is_ahead = |&index: &usize| (*(*level).part_rels.add(index)).is_null();
                let mut ahead = Bitmapset::new(planning.context);
                let first = live.members().filter(is_ahead).nth(usize::from(level == parent));
                if let Some(first) = first {
                    ahead.add_range(first..live.span().end);
                }
                (*level).live_parts = sys::bms_del_members((*level).live_parts, ahead.as_ptr());
            }
            // The table now has one child, and must not be joined or grouped partition by partition.
            (*rel).part_scheme = null_mut();
            let is_alone = is_alone(&*root, rel);
            if !is_alone {
                tree.add_to_query(root, planning.context);
            }
            if let Some(prune_early) = patches::prune_early() {
                (prune_early.add_locks)(root, tree.all_locked, tree.lock_mode);
            }
            enlarge(&mut *stand_in, &tree, &uses);
            Ok(planning.context.alloc(Self {
                planning,
                previous: planning.tables.get(),
                root,
                rel,
                stand_in,
                stand_in_entry: entry(stand_in),
                tree,
                is_alone,
                statistics,
                stand_in_paths: Cell::new(null_mut()),
                has_paths: Cell::new(false),
            }))
        }
    }

    /// Answers for a column of the stand-in, if that has merged statistics.
    pub fn give_statistics(&self, column: AttrNumber, result: &mut sys::VariableStatData) -> bool {
        extern "C" fn keep(_: HeapTuple) {}
        let Some(&(_, row)) = self.statistics.iter().find(|it| it.0 == column) else {
            return false;
        };
        let column = self.tree.leaves[0].map.in_table(column);
        result.statsTuple = row;
        result.freefunc = Some(keep);
        // SAFETY: The table is a base relation of `root`.
        result.acl_ok = unsafe { sys::amapi_shim_may_see_column(self.root, self.rel, column) };
        true
    }

    /// The definition of one of the stand-in's indexes.
    pub fn definition(&self, index: sys::Oid) -> &'p IndexDefinition<'p> {
        definition(self.tree.leaves[0], index)
            .expect("`enlarge` has left the stand-in only such indexes")
    }
}

/// A relation's parent, that one's parent, and so on.
///
/// # Safety
///
/// The planner is at work on `root` while the result is in use, and `rel` is one of its simple relations.
pub unsafe fn ancestors(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
) -> impl Iterator<Item = *mut RelOptInfo> {
    // SAFETY: Both arrays have an element for each such relation, and a child's parent has been built before the child.
    let parent = move |&rel: &*mut RelOptInfo| unsafe {
        if (*rel).reloptkind != sys::RELOPT_OTHER_MEMBER_REL {
            return None;
        }
        let parentage = *(*root).append_rel_array.add((*rel).relid as usize);
        Some(*(*root).simple_rel_array.add((*parentage).parent_relid as usize))
    };
    successors(parent(&rel), parent)
}

/// Refuses a table that has only a few leaves left, and nothing below them, before any of those is looked at.
///
/// # Safety
///
/// The planner is expanding `rel`, which is the partitioned table `oid`.
unsafe fn check_top_level(
    root: *mut PlannerInfo,
    rel: &RelOptInfo,
    oid: sys::Oid,
    context: Context,
) -> Result<(), Reason> {
    // SAFETY: The planner has locked and pruned the table, and has made its directory.
    unsafe {
        let Err(reason) = rule::check_count(sys::bms_num_members(rel.live_parts) as usize) else {
            return Ok(());
        };
        let live = Bitmapset::copy_of(context, rel.live_parts);
        let are_leaves = |table: PartitionedTable| live.members().all(|it| table.is_leaf(it));
        let which = Partitions::Pinned((*(*root).glob).partition_directory);
        unless(PartitionedTable::with(oid, which, are_leaves) == Some(true), reason)
    }
}

fn definition<'p>(leaf: &Leaf<'p>, index: sys::Oid) -> Option<&'p IndexDefinition<'p>> {
    leaf.indexes.iter().find(|it| it.oid == index)?.definition
}

/// # Safety
///
/// The planner is at work on `root`.
unsafe fn check_placement(
    root: &PlannerInfo,
    rel: &RelOptInfo,
    entry: &sys::RangeTblEntry,
) -> Result<(), Reason> {
    // SAFETY: Each level of the query has its own `Query`, and lasts while those below it are planned.
    let locks_rows = unsafe {
        successors(Some(root), |it| it.parent_root.as_ref())
            .any(|it| !(*it.parse).rowMarks.is_null())
    };
    if locks_rows {
        Err(Reason::Writes)
    } else if rel.reloptkind != sys::RELOPT_BASEREL || !entry.tablesample.is_null() {
        Err(Reason::Placement)
    } else if super::is_on(c"pg_hint_plan.enable_hint_table") {
        Err(Reason::Hinted)
    } else {
        Ok(())
    }
}

/// Before its tables are planned, a query has a grouped relation only for a path of subqueries that find each `min` and `max`.
fn has_min_max_path(root: &PlannerInfo) -> bool {
    !root.upper_rels[sys::UPPERREL_GROUP_AGG as usize].is_null()
}

/// Whether the statement is a single query, in which only `rel` has children.
///
/// # Safety
///
/// The planner is at work on `root`.
unsafe fn is_alone(root: &PlannerInfo, rel: *mut RelOptInfo) -> bool {
    // SAFETY: Each entry of the query's has an element in the array of relations, which may be null.
    unsafe {
        let mut relations = RangeTable::from_raw((*root.parse).rtable).entries().enumerate();
        let may_have_children = |(index, entry): (usize, &sys::RangeTblEntry)| {
            let other = (*root.simple_rel_array.add(index + 1)).as_ref();
            let is_other =
                other.is_some_and(|it| it.reloptkind == sys::RELOPT_BASEREL && !ptr::eq(it, rel));
            is_other && (entry.inh || entry.rtekind == sys::RTE_SUBQUERY)
        };
        // The query for a `min` or a `max` has the same table as its parent. No other is planned between that one's target list
        // and its relations.
        let is_min_max = |parent: &PlannerInfo| {
            !parent.processed_tlist.is_null() && parent.simple_rel_array.is_null()
        };
        root.parent_root.as_ref().is_none_or(|it| it.parent_root.is_null() && is_min_max(it))
            && (*root.glob).subplans.is_null()
            && !relations.any(may_have_children)
    }
}

impl<'p> Uses<'p> {
    /// # Safety
    ///
    /// `rel` is a base relation of `root`, whose quals and pathkeys have been distributed.
    unsafe fn of(root: &PlannerInfo, rel: &RelOptInfo, context: Context<'p>) -> Self {
        let (mut restricted, mut searched) = (Columns::new(context), Columns::new(context));
        // SAFETY: Each list has what its field's name says.
        unsafe {
            for quals in [rel.baserestrictinfo, rel.joininfo] {
                for qual in List::from_raw(quals).structs::<sys::RestrictInfo>() {
                    restricted.add_from(qual.clause, rel.relid);
                }
            }
            for index in Bitmapset::copy_of(context, rel.eclass_indexes).members() {
                let class = &*List::from_raw(root.eq_classes).nth::<sys::EquivalenceClass>(index);
                let members = List::from_raw(class.ec_members);
                let columns = if members.len() > 1 { &mut restricted } else { &mut searched };
                for member in members.structs::<sys::EquivalenceMember>() {
                    columns.add_from(member.em_expr, rel.relid);
                }
            }
        }
        searched.add_all(&restricted);
        Self { restricted, searched, needs_scan: !has_min_max_path(root) }
    }

    /// Those of a leaf's indexes that might serve the query.
    fn indexes<'c>(&self, leaf: &Leaf<'c>) -> impl Iterator<Item = &'c IndexDefinition<'c>> {
        leaf.indexes
            .iter()
            .filter_map(|it| it.definition)
            .filter(|it| it.columns.overlaps(&self.searched))
    }
}

/// Whether the leaves are so alike that the first one's plan suits them all.
fn check_leaves<'p>(tree: &Tree<'p>, uses: &Uses) -> Result<(), Reason> {
    tree.check_storage()?;
    rule::check_count(tree.leaves.len())?;
    let (leaves, first) = (tree.leaves, tree.leaves[0]);
    let has_all_of =
        |leaf: &Leaf<'p>, other| uses.indexes(other).all(|it| leaf.index(it).is_some());
    let is_alike = |&leaf: &&'p Leaf<'p>| {
        leaf.index_set == first.index_set || (has_all_of(leaf, first) && has_all_of(first, leaf))
    };
    unless(!leaves.have_equal_indexes && !leaves.iter().all(is_alike), Reason::Indexes)?;
    let mut xmins = leaves.iter().flat_map(|leaf| leaf.indexes).filter_map(|it| it.xmin);
    if leaves.has_new_index && !xmins.all(is_old_enough) {
        return Err(Reason::Indexes);
    }
    unless(leaves.own_checks.overlaps(&uses.restricted), Reason::Check)?;
    unless(
        leaves.has_extended_statistics && !uses.restricted.is_empty(),
        Reason::ExtendedStatistics,
    )?;
    unless(uses.needs_scan && uses.indexes(first).next().is_none(), Reason::Sequential)
}

/// Whether this transaction may use an index that has `indcheckxmin`.
fn is_old_enough(xmin: sys::TransactionId) -> bool {
    // SAFETY: Only this thread writes the variable.
    unsafe { sys::TransactionIdPrecedes(xmin, sys::TransactionXmin) }
}

/// Measures the leaves, and merges their statistics for each column that is restricted.
///
/// # Safety
///
/// `table` is the tree's top, and is open. The node can read each leaf.
unsafe fn merge_statistics<'p>(
    planning: &Planning<'p>,
    tree: &Tree<'p>,
    uses: &Uses,
    table: sys::Relation,
) -> Result<&'p [(AttrNumber, HeapTuple)], Reason> {
    // SAFETY: The leaves are locked, and the table's descriptor has each column that the query names.
    unsafe {
        tree.leaves.measure_if_due();
        let numbers = || uses.restricted.iter().filter(|&it| it > 0);
        let column = |number| *sys::amapi_shim_column((*table).rd_att, i32::from(number) - 1);
        for column in numbers().map(column) {
            unless(!tree.leaves.are_analyzed(&column, planning.cache), Reason::NoStatistics)?;
        }
        let merge = |number| {
            let row = tree.leaves.statistics(&column(number), planning.cache);
            (tree.leaves[0].map.in_partition(number), row)
        };
        Ok(planning.context.collect_up_to(numbers().count(), numbers().map(merge)))
    }
}

/// Gives the stand-in the size of all the leaves, and takes away what is true of it alone.
///
/// # Safety
///
/// `get_relation_info` has just filled in `stand_in`, which is the tree's first leaf.
unsafe fn enlarge(stand_in: &mut RelOptInfo, tree: &Tree, uses: &Uses) {
    let total = tree.leaves.total();
    (stand_in.pages, stand_in.tuples) = (total.size.pages, total.size.tuples);
    stand_in.allvisfrac = total.size.all_visible;
    // The quals have already been simplified by the columns that are `NOT NULL` in every partition.
    // SAFETY: It only sets a field.
    unsafe { sys::amapi_shim_forget_not_null(stand_in) };
    stand_in.statlist = null_mut();
    // This keeps an index scan beside a bitmap scan that is cheaper only in one table.
    (stand_in.consider_startup, stand_in.consider_param_startup) = (true, true);

    let (largest, mut kept) = (total.largest, null_mut());
    // SAFETY: The list has the stand-in's own `IndexOptInfo`s.
    let indexes =
        unsafe { List::from_raw(stand_in.indexlist).items::<IndexOptInfo>().map(|it| &mut *it) };
    for index in indexes {
        let definition = definition(tree.leaves[0], index.indexoid);
        let Some(definition) = definition.filter(|it| it.columns.overlaps(&uses.searched)) else {
            continue;
        };
        // SAFETY: The cache has the rows of `pg_class`.
        let counted = largest.index(definition).and_then(|oid| unsafe {
            pg::syscache::read_row(sys::RELOID, oid, |it: &sys::FormData_pg_class| {
                (f64::from(it.relpages), f64::from(it.reltuples))
            })
        });
        let counted = counted.filter(|&(_, entries)| entries > 0.0);
        let share = match counted {
            Some((_, entries)) if !index.indpred.is_null() => {
                (entries / largest.size().tuples).min(1.0)
            }
            _ => 1.0,
        };
        index.tuples = stand_in.tuples * share;
        let per_page =
            counted.map_or(ENTRIES_PER_PAGE, |(pages, entries)| entries / (pages - 1.0).max(1.0));
        index.pages = (index.tuples / per_page) as u32 + 1;
        // No estimate may come from the pages of this one partition's index, or from its being unique there.
        (index.hypothetical, index.unique) = (true, false);
        (index.amcanparallel, index.amcanorderbyop) = (false, false);
        // SAFETY: The list is a new one of pointers.
        kept = unsafe { sys::lappend(kept, ptr::from_mut(index).cast()) };
    }
    stand_in.indexlist = kept;
}
