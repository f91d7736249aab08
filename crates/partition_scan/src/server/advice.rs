//! Finds the [`Cause`] in a finished plan, for `EXPLAIN (PG_AMAPI)`.

use core::ptr::null_mut;

use pg::executor::PlanState;
use pg::explain::Explain;
use pg::expression::Expr;
use pg::memory::{Context, Growing, array};
use pg::node::{self, List, RangeTable};
use pg::partition::{PartitionedTable, Partitions};
use pg::sys::{self, Index, Oid, Plan};
use pg_amapi_table::ranges::Range;
use registry::settings::{JOIN_COSTS, PARTITION_SCAN, PRUNE_EARLY};

use super::columns::{ColumnMap, Columns};
use super::{executor, patches, ranges};
use crate::advice::{Cause, MANY, Untried};
use crate::rule;

/// A scan of many partitions.
pub struct ManyScans<'q> {
    /// That of the partitioned table.
    pub rt_index: Index,
    /// On that table's columns, with 1 for its place in the range table.
    pub quals: *mut sys::List,
    /// Each partition's index, if they are searched by a condition.
    pub indexes: &'q [Oid],
    pub is_searched: bool,
}

/// Adds the cause and the help to an Append, a MergeAppend or a node of ours that has many partitions.
pub fn explain(node: PlanState, ancestors: List, output: Explain) {
    let (context, statement) = (node.executor().context(), node.executor().statement());
    // SAFETY: The plan's tables are locked while it is explained, and `ancestors` has plans.
    context.make_current(|| unsafe {
        let entries = node.executor().range_table();
        let scans = of_append(node.plan(), entries, context).or_else(|| executor::many_scans(node));
        let Some(scans) = scans else { return };
        let table = entries.fetch(scans.rt_index).relid;
        let classify = |table: PartitionedTable| Key::of(table, context).cause(&scans, ancestors);
        let Some(cause) = PartitionedTable::with(table, Partitions::All, classify) else { return };
        if cause == Cause::Generic && patches::bulk_locks().is_some() {
            return;
        }
        let only_reads = statement.commandType == sys::CMD_SELECT && statement.rowMarks.is_null();
        let untried = Untried {
            partition_scan: !PARTITION_SCAN.is_on() && only_reads,
            prune_early: !PRUNE_EARLY.is_on() && patches::has(|it| it.prune_early.is_some()),
            join_costs: !JOIN_COSTS.is_on() && patches::has(|it| it.has_join_costs),
        };
        output.text(c"Many Partitions", cause.words());
        output.text(c"Would Help", cause.help(untried, scans.is_searched));
    });
}

/// An Append's or a MergeAppend's relations and children.
///
/// # Safety
///
/// `plan` is a node of a plan that lasts for `'q`.
unsafe fn append<'q>(plan: *const Plan) -> Option<(*mut sys::Bitmapset, List<'q>)> {
    // SAFETY: Each tag has its struct.
    unsafe {
        let (relids, children) = match node::tag(plan) {
            sys::T_Append => {
                plan.cast::<sys::Append>().as_ref().map(|it| (it.apprelids, it.appendplans))?
            }
            sys::T_MergeAppend => {
                plan.cast::<sys::MergeAppend>().as_ref().map(|it| (it.apprelids, it.mergeplans))?
            }
            _ => return None,
        };
        Some((relids, List::from_raw(children)))
    }
}

/// Adds the scans of tables that lie below `plan`, such as under a Sort.
///
/// # Safety
///
/// `plan` is null or a node of a plan.
unsafe fn add_scans(plan: *const Plan, scans: &mut Growing<*const Plan>) {
    // SAFETY: A node's children are nodes of the same plan.
    unsafe {
        let Some(node) = plan.as_ref() else { return };
        match (node.type_, append(plan)) {
            (_, Some((_, children))) => children.items().for_each(|it| add_scans(it, scans)),
            (
                sys::T_SeqScan | sys::T_IndexScan | sys::T_IndexOnlyScan | sys::T_BitmapHeapScan,
                _,
            ) => scans.push(plan),
            _ => add_scans(node.lefttree, scans),
        }
    }
}

/// A scan's index conditions, and the index that it searches by any.
///
/// # Safety
///
/// `scan` is one that `add_scans` has found.
unsafe fn search_of(scan: *const Plan) -> (*mut sys::List, Oid) {
    // SAFETY: Each tag has its struct, and a bitmap heap scan has a child.
    let (conditions, index) = unsafe {
        match node::tag(scan) {
            sys::T_IndexScan => (
                (*scan.cast::<sys::IndexScan>()).indexqualorig,
                (*scan.cast::<sys::IndexScan>()).indexid,
            ),
            sys::T_IndexOnlyScan => (
                (*scan.cast::<sys::IndexOnlyScan>()).recheckqual,
                (*scan.cast::<sys::IndexOnlyScan>()).indexid,
            ),
            sys::T_BitmapHeapScan => {
                let only = node::cast::<sys::BitmapIndexScan>((*scan).lefttree);
                (
                    (*scan.cast::<sys::BitmapHeapScan>()).bitmapqualorig,
                    only.map_or(0, |it| it.indexid),
                )
            }
            _ => (null_mut(), 0),
        }
    };
    (conditions, if conditions.is_null() { 0 } else { index })
}

/// The first partition's quals stand for those of all.
///
/// # Safety
///
/// `plan` is a node of the plan that has these entries, whose tables are locked. `context` is the current one.
unsafe fn of_append<'q>(
    plan: &Plan,
    entries: RangeTable,
    context: Context<'q>,
) -> Option<ManyScans<'q>> {
    // SAFETY: Each scan is of a table. If that is no partition, there is no map.
    unsafe {
        let (mut rt_index, mut scans) = (0, Growing::new(context, MANY));
        if !sys::bms_get_singleton_member(append(plan)?.0, &mut rt_index) {
            return None;
        }
        let table = entries.fetch(rt_index as Index);
        add_scans(plan, &mut scans);
        if !pg::partition::is_partitioned(table) || scans.len() < MANY {
            return None;
        }
        let (first, mut varno) = (scans[0], (*scans[0].cast::<sys::Scan>()).scanrelid);
        let [table, leaf] =
            [table, entries.fetch(varno)].map(|it| sys::RelationIdGetRelation(it.relid));
        let mut map = ColumnMap::new(leaf, table, context);
        [table, leaf].into_iter().for_each(|it| sys::RelationClose(it));
        if node::tag(first) == sys::T_IndexOnlyScan {
            let columns = List::from_raw((*first.cast::<sys::IndexOnlyScan>()).indextlist);
            (map, varno) = (map.of_index(columns, context), sys::INDEX_VAR as Index);
        }
        let quals = sys::list_concat_copy(search_of(first).0, (*first).qual);
        let indexes = scans.iter().map(|&it| search_of(it).1).filter(|&it| it != 0);
        Some(ManyScans {
            rt_index: rt_index as Index,
            quals: map.translate(quals, varno, 1),
            indexes: context.collect_up_to(scans.len(), indexes),
            is_searched: scans.iter().any(|&it| node::tag(it) != sys::T_SeqScan),
        })
    }
}

/// The key of the table that the query names.
struct Key<'t> {
    table: PartitionedTable<'t>,
    /// The columns that it has, or that its expressions read.
    columns: Columns<'t>,
    context: Context<'t>,
}

impl<'t> Key<'t> {
    fn of(table: PartitionedTable<'t>, context: Context<'t>) -> Self {
        let mut key = Self { table, columns: Columns::new(context), context };
        key.numbers().iter().filter(|&&it| it != 0).for_each(|&it| key.columns.add(it));
        // SAFETY: The list has the key's expressions.
        unsafe { key.columns.add_from(table.key().partexprs, 1) };
        key
    }

    fn numbers(&self) -> &'t [sys::AttrNumber] {
        // SAFETY: The key has a number for each of its columns.
        unsafe { array(self.table.key().partattrs, self.table.key().partnatts.into()) }
    }

    fn is(&self, side: Expr) -> bool {
        let side = side.without_relabel();
        match side.cast::<sys::Var>() {
            Some(column) => self.numbers().contains(&column.varattno),
            // SAFETY: The list has expressions, and so is `side` one.
            None => unsafe { sys::list_member(self.table.key().partexprs, side.as_ptr().cast()) },
        }
    }

    fn is_in(&self, expression: Expr) -> bool {
        let mut columns = Columns::new(self.context);
        // SAFETY: It is an expression.
        unsafe { columns.add_from(expression.as_ptr(), 1) };
        columns.overlaps(&self.columns)
    }

    /// # Safety
    ///
    /// `ancestors` has the plans above `scans`, which is of this table.
    unsafe fn cause(&self, scans: &ManyScans, ancestors: List) -> Cause {
        // SAFETY: The quals are expressions, and the ancestors plans.
        let (of_quals, is_joined) = unsafe {
            let quals = List::from_raw(scans.quals).items::<sys::Node>();
            let of_quals = quals.map(|it| self.cause_in(Expr::from_raw(it))).min();
            (of_quals, ancestors.items().any(|it| self.is_joined_by(it, scans.rt_index)))
        };
        let causes = [of_quals, is_joined.then_some(Cause::Joined), of_ranges(scans.indexes)];
        causes.into_iter().flatten().min().unwrap_or(Cause::NoKey)
    }

    fn cause_in(&self, qual: Expr) -> Cause {
        if !self.is_in(qual) || qual.tag() == sys::T_NullTest {
            return Cause::NoKey;
        }
        if let Some(combination) = qual.cast::<sys::BoolExpr>() {
            // SAFETY: Its arguments are expressions.
            let arguments = unsafe {
                List::from_raw(combination.args).items::<sys::Node>().map(|it| Expr::from_raw(it))
            };
            let causes = arguments.map(|it| self.cause_in(it));
            let cause =
                if combination.boolop == sys::OR_EXPR { causes.max() } else { causes.min() };
            return match cause.unwrap_or(Cause::NoKey) {
                Cause::NoKey if combination.boolop != sys::OR_EXPR => Cause::NoKey,
                Cause::NoKey if self.has_policy_with_or() => Cause::PolicyWithOr,
                Cause::NoKey => Cause::Or,
                cause => cause,
            };
        }
        match qual.comparison() {
            Some((operator, [key, value], _)) if self.is(key) => cause_of_value(operator, value),
            Some((operator, [value, key], _)) if self.is(key) => cause_of_value(operator, value),
            _ => Cause::Hidden,
        }
    }

    /// Whether row security applies, with several permissive policies or with one that is an `OR`.
    fn has_policy_with_or(&self) -> bool {
        // SAFETY: The table is open, and its policies stay in place while no invalidation is accepted.
        unsafe {
            let applies =
                sys::check_enable_rls(self.table.oid(), 0, true) == sys::RLS_ENABLED as i32;
            let policies =
                (*self.table.as_ptr()).rd_rsdesc.as_ref().map_or(null_mut(), |it| it.policies);
            let policies = || List::from_raw(policies).structs::<sys::RowSecurityPolicy>();
            let is_or = |it: &sys::RowSecurityPolicy| {
                node::cast::<sys::BoolExpr>(it.qual).is_some_and(|it| it.boolop == sys::OR_EXPR)
            };
            applies && (policies().filter(|it| it.permissive).count() > 1 || policies().any(is_or))
        }
    }

    /// Whether a node joins by a column of the key. Such a `Var` still says which table's it was in the query.
    ///
    /// # Safety
    ///
    /// `plan` is a node.
    unsafe fn is_joined_by(&self, plan: *mut Plan, rt_index: Index) -> bool {
        // SAFETY: Each tag has its struct, whose clauses are expressions.
        unsafe {
            let clauses = match node::tag(plan) {
                sys::T_HashJoin => (*plan.cast::<sys::HashJoin>()).hashclauses,
                sys::T_MergeJoin => (*plan.cast::<sys::MergeJoin>()).mergeclauses,
                sys::T_NestLoop => (*plan.cast::<sys::Join>()).joinqual,
                _ => return false,
            };
            let is_key = |side: Expr| {
                let column = side.without_relabel().cast::<sys::Var>();
                column.is_some_and(|it| {
                    it.varnosyn == rt_index && self.columns.contains(it.varattnosyn)
                })
            };
            List::from_raw(clauses)
                .items::<sys::Node>()
                .any(|it| Expr::from_raw(it).any_argument(is_key))
        }
    }
}

fn cause_of_value(operator: Oid, value: Expr) -> Cause {
    // SAFETY: It takes any operator.
    let is_immutable = unsafe { sys::op_volatile(operator) } as u8 == sys::PROVOLATILE_IMMUTABLE;
    if value.contains(Expr::is_set_by_executor) {
        Cause::Joined
    } else if value.contains(|it| it.tag() == sys::T_Param) {
        Cause::Generic
    } else if !value.is_pseudo_constant() {
        Cause::NoKey
    } else if value.as_const().is_some() && is_immutable {
        Cause::Wide
    } else {
        Cause::Late
    }
}

/// There is none unless most of the indexes have a range.
fn of_ranges(indexes: &[Oid]) -> Option<Cause> {
    let range_of = patches::key_ranges()?.range_of;
    if 2 * indexes.iter().filter_map(|&it| range_of(it)).count() <= indexes.len() {
        return None;
    }
    let overlap = ranges::overlap(indexes.len(), |it| range_of(indexes[it]).unwrap_or(Range::ALL));
    Some(if rule::is_few(overlap) { Cause::OnlyRanges } else { Cause::RangesOverlap })
}
