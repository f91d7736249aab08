//! The path of an Append or a MergeAppend whose partitions the executor may prune for each scan.

use core::ffi::c_void;
use core::marker::PhantomData;
use core::ptr::null_mut;

use pg::bitmapset::Bitmapset;
use pg::expression::Expr;
use pg::memory::{self, Context, array};
use pg::node::{self, List, tag};
use pg::sys::{self, Node, Path, PlannerInfo, RelOptInfo};

#[derive(Clone, Copy)]
pub struct Cost {
    pub startup: f64,
    pub total: f64,
}

/// `cpu_operator_cost` and `random_page_cost`.
pub fn unit_costs() -> (f64, f64) {
    // SAFETY: Only this thread writes the settings.
    unsafe { (sys::cpu_operator_cost, sys::random_page_cost) }
}

/// The path of an Append or a MergeAppend.
///
/// # Invariants
///
/// `path` scans a partitioned table of `root` by `children`, which are paths of its descendants.
pub struct Append<'p> {
    root: *mut PlannerInfo,
    path: *mut Path,
    children: List<'p>,
    /// The current memory context, which is deleted once the path has its cost.
    pub scratch: Context<'p>,
}

/// One of its subpaths.
pub struct Subpath {
    /// That of its relation.
    pub rt_index: usize,
    pub cost: Cost,
    pub rows: f64,
    /// Those of its table, and of any one index that it reads.
    pub pages: f64,
}

impl<'p> Append<'p> {
    /// Calls `cost` with the path, if it has children to prune and the executor may have a parameter to do
    /// that by. What `cost` allocates is freed afterwards, since a table can have many such paths.
    ///
    /// # Safety
    ///
    /// `path` is an AppendPath or a MergeAppendPath of `root` with these subpaths, and is not yet in use.
    pub unsafe fn with(
        root: *mut PlannerInfo,
        path: *mut Path,
        children: *mut sys::List,
        cost: fn(&Append),
    ) {
        // SAFETY: The path has its relation, and only this thread writes the setting.
        unsafe {
            let (it, children) = (&*path, List::from_raw(children));
            let is_table = matches!(
                (*it.parent).reloptkind,
                sys::RELOPT_BASEREL | sys::RELOPT_OTHER_MEMBER_REL
            );
            let has_parameters =
                !it.param_info.is_null() || !(*(*root).glob).paramExecTypes.is_null();
            let is_pruned = sys::enable_partition_pruning && is_table && is_partitioned(it.parent);
            if is_pruned && has_parameters && children.len() > 1 {
                memory::with_scratch(c"pg_amapi join costs", |scratch| {
                    cost(&Append { root, path, children, scratch })
                });
            }
        }
    }

    pub fn cost(&self) -> Cost {
        // SAFETY: The planner keeps the path while we cost it.
        cost_of(unsafe { &*self.path })
    }

    pub fn set_cost(&self, cost: Cost) {
        // SAFETY: Nothing else uses the path yet.
        unsafe {
            ((*self.path).startup_cost, (*self.path).total_cost) = (cost.startup, cost.total)
        };
    }

    pub fn children(&self) -> impl Iterator<Item = Subpath> {
        // SAFETY: Each child is a path, which has its relation.
        self.children.items::<Path>().map(|path| unsafe {
            let (it, table) = (&*path, &*(*path).parent);
            let index_pages =
                node::cast::<sys::IndexPath>(path).map_or(0, |it| (*it.indexinfo).pages);
            let pages = f64::from(table.pages) + f64::from(index_pages);
            Subpath { rt_index: table.relid as usize, cost: cost_of(it), rows: it.rows, pages }
        })
    }

    /// How often a nested loop will scan it, if it has parameters. Like `get_loop_count`, this takes the
    /// smallest of the relations that those come from.
    pub fn loops(&self) -> Option<f64> {
        // SAFETY: The path has parameters, each from a range table index of `root`. One that is an outer join's has no
        // relation.
        unsafe {
            let outer =
                Bitmapset::copy_of(self.scratch, (*self.path).param_info.as_ref()?.ppi_req_outer);
            let relations =
                array((*self.root).simple_rel_array, (*self.root).simple_rel_array_size);
            let rows = outer
                .members()
                .filter_map(|rt_index| Some(relations.get(rt_index)?.as_ref()?.rows));
            Some(rows.reduce(f64::min).unwrap_or(1.0).max(1.0))
        }
    }

    /// Whether the planner will charge for only a part of its rows, as under `LIMIT` or `EXISTS`.
    pub fn is_read_in_part(&self) -> bool {
        // SAFETY: The planner keeps `root` and the path while we cost it.
        unsafe { (*self.path).param_info.is_null() && (*self.root).tuple_fraction > 0.0 }
    }

    /// How many of so many fetches from so many pages are not found in the cache.
    pub fn pages_read(&self, fetches: f64, pages: f64) -> f64 {
        // SAFETY: The planner has worked out `total_table_pages` before it makes any path.
        unsafe {
            // The planner's total has no indexes, and must not be less than these.
            let more = (pages - (*self.root).total_table_pages).max(0.0) + 1.0;
            sys::index_pages_fetched(fetches, pages as sys::BlockNumber, more, self.root)
        }
    }

    /// Its table, with the quals that `create_append_plan` will prune that by.
    pub fn top(&self) -> Level<'p> {
        // SAFETY: The path's relation is partitioned, and both lists are of its `RestrictInfo`s.
        unsafe {
            let rel = (*self.path).parent;
            let joined = (*self.path).param_info.as_ref().map_or(null_mut(), |it| it.ppi_clauses);
            let quals = sys::extract_actual_clauses(
                sys::list_concat_copy((*rel).baserestrictinfo, joined),
                false,
            );
            Level::new(self.root, rel, with_parameters(quals.cast(), (*rel).relids.cast()).cast())
        }
    }
}

/// Whether it can change from scan to scan.
fn is_exec_param(value: Expr) -> bool {
    value.cast::<sys::Param>().is_some_and(|it| it.paramkind == sys::PARAM_EXEC)
}

fn cost_of(path: &Path) -> Cost {
    Cost { startup: path.startup_cost, total: path.total_cost }
}

/// `IS_PARTITIONED_REL`, for a relation that may be empty.
///
/// # Safety
///
/// `rel` is a relation of the planner's.
unsafe fn is_partitioned(rel: *mut RelOptInfo) -> bool {
    // SAFETY: The planner keeps its relations until it ends.
    let rel = unsafe { &*rel };
    !rel.part_scheme.is_null()
        && !rel.boundinfo.is_null()
        && rel.nparts > 0
        && !rel.part_rels.is_null()
}

/// A copy in which other relations' values are parameters, as they will be under a nested loop.
///
/// # Safety
///
/// `node` is null, or an expression or a list of them. `own` is a set of rt_indexes.
unsafe extern "C" fn with_parameters(node: *mut Node, own: *mut c_void) -> *mut Node {
    if node.is_null() {
        return node;
    }
    // SAFETY: Each cast follows the tag, and `own` is a set. Zeros are valid in a parameter.
    unsafe {
        let is_outer = match tag(node) {
            sys::T_Var => !sys::bms_is_member((*node.cast::<sys::Var>()).varno, own.cast()),
            sys::T_PlaceHolderVar => {
                !sys::bms_overlap((*node.cast::<sys::PlaceHolderVar>()).phrels, own.cast())
            }
            _ => false,
        };
        if !is_outer {
            return sys::expression_tree_mutator_impl(node, Some(with_parameters), own);
        }
        let parameter = sys::palloc0(size_of::<sys::Param>()).cast::<sys::Param>();
        ((*parameter).xpr.type_, (*parameter).paramkind) = (sys::T_Param, sys::PARAM_EXEC);
        ((*parameter).paramtype, (*parameter).paramcollid) =
            (sys::exprType(node), sys::exprCollation(node));
        parameter.cast()
    }
}

/// A partitioned table at any level under an Append.
///
/// # Invariants
///
/// `rel` is a partitioned relation of `root`, `quals` are in its columns, and `steps` were made of those.
pub struct Level<'p> {
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    quals: *mut sys::List,
    steps: List<'p>,
}

/// One of its partitions that the planner has not pruned.
#[derive(Clone, Copy)]
pub struct Partition<'p> {
    rel: *mut RelOptInfo,
    pub rt_index: usize,
    pub tuples: f64,
    _planning: PhantomData<&'p ()>,
}

/// One of its steps, which name each other by their rt_indexes.
pub enum Step<Steps> {
    /// The key's first so many columns are equal to values, some of which change from scan to scan.
    Equal {
        columns: usize,
    },
    Union(Steps),
    Intersection(Steps),
    Other,
}

impl<'p> Level<'p> {
    /// # Safety
    ///
    /// `rel` is a partitioned relation of `root`, and `quals` are in its columns.
    unsafe fn new(root: *mut PlannerInfo, rel: *mut RelOptInfo, quals: *mut sys::List) -> Self {
        // SAFETY: The relation is partitioned, and the quals are in its columns.
        let steps = unsafe { List::from_raw(sys::make_exec_pruning_steps(rel, quals)) };
        Self { root, rel, quals, steps }
    }

    pub fn partitions(&self) -> impl Iterator<Item = Partition<'p>> {
        // SAFETY: A partitioned relation has an element for each partition, which is null if that is pruned.
        let all = unsafe { array((*self.rel).part_rels, (*self.rel).nparts) };
        all.iter().filter(|rel| !rel.is_null()).map(|&rel| {
            // SAFETY: The planner keeps its relations until it ends.
            let (rt_index, tuples) = unsafe { ((*rel).relid as usize, (*rel).tuples.max(0.0)) };
            Partition { rel, rt_index, tuples, _planning: PhantomData }
        })
    }

    /// The same for a partition that is partitioned itself.
    pub fn below(&self, partition: Partition<'p>) -> Option<Self> {
        // SAFETY: Both are relations of `root`, and the quals are translated only for a partition of this table.
        unsafe {
            sys::check_stack_depth();
            (is_partitioned(partition.rel) && (*partition.rel).parent == self.rel).then(|| {
                let quals = sys::adjust_appendrel_attrs_multilevel(
                    self.root,
                    self.quals.cast(),
                    partition.rel,
                    self.rel,
                );
                Self::new(self.root, partition.rel, quals.cast())
            })
        }
    }

    /// The one whose result counts, if it has any.
    pub fn last_step(&self) -> Option<usize> {
        self.steps.len().checked_sub(1)
    }

    pub fn step(&self, position: usize) -> Step<impl Iterator<Item = usize> + use<'p>> {
        // SAFETY: The list is of steps, and each cast follows the tag.
        unsafe {
            let step = self.steps.nth::<Node>(position);
            if tag(step) == sys::T_PartitionPruneStepCombine {
                let it = &*step.cast::<sys::PartitionPruneStepCombine>();
                let sources = List::<'p>::from_raw(it.source_stepids);
                let steps = sources.ints().map(|id| id as usize);
                return match it.combineOp {
                    _ if sources.is_empty() => Step::Other,
                    sys::PARTPRUNE_COMBINE_UNION => Step::Union(steps),
                    _ => Step::Intersection(steps),
                };
            }
            let it = &*step.cast::<sys::PartitionPruneStepOp>();
            let is_hash =
                (*(*self.rel).part_scheme).strategy as u32 == sys::PARTITION_STRATEGY_HASH;
            let columns =
                List::from_raw(it.exprs).len() + sys::bms_num_members(it.nullkeys) as usize;
            let is_equal = is_hash || u32::from(it.opstrategy) == sys::BTEqualStrategyNumber;
            let mut values =
                List::from_raw(it.exprs).items::<Node>().map(|value| Expr::from_raw(value));
            if is_equal && values.any(|value| value.contains(is_exec_param)) {
                Step::Equal { columns }
            } else {
                Step::Other
            }
        }
    }

    /// The most partitions that rows can be in whose key's first so many columns are the same.
    pub fn most_with_prefix(&self, columns: usize) -> u32 {
        // SAFETY: A partitioned relation has a scheme and bounds. Only a range's key has prefixes, and its bounds have
        // a value or a kind for each column.
        unsafe {
            let (scheme, bounds) = (&*(*self.rel).part_scheme, &*(*self.rel).boundinfo);
            if columns >= scheme.partnatts as usize || bounds.kind.is_null() {
                return 1;
            }
            let is_same = |at: usize, column: usize| {
                let values = [at - 1, at].map(|at| *(*bounds.datums.add(at)).add(column));
                let (by_value, length) =
                    (*scheme.parttypbyval.add(column), *scheme.parttyplen.add(column));
                [at - 1, at].iter().all(|&at| {
                    *(*bounds.kind.add(at)).add(column) == sys::PARTITION_RANGE_DATUM_VALUE
                }) && sys::datumIsEqual(values[0], values[1], by_value, length.into())
            };
            let (mut run, mut longest) = (1, 1);
            for at in 1..bounds.ndatums as usize {
                run = if (0..columns).all(|column| is_same(at, column)) { run + 1 } else { 1 };
                longest = longest.max(run);
            }
            // There is a partition on either side of each of those bounds.
            longest + 1
        }
    }
}
