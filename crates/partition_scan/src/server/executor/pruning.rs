//! Prunes by parameters and stable functions, with the server's own steps.

use core::cell::UnsafeCell;
use core::ptr::{self, null_mut};

use pg::bitmapset::Bitmapset;
use pg::memory::{Context, Growing};
use pg::node::{self, List};
use pg::partition::{PartitionedTable, Partitions};
use pg::sys::{self, Oid, PlanState};

use crate::server::scan_plan::ScanPlan;
use crate::streams::{Child, PackedChild};

/// The pruning that is done again for each scan.
pub struct Pruning<'q> {
    /// A level that was pruned as the executor started has no children.
    levels: &'q [Level<'q>],
}

#[derive(Default)]
struct Level<'q> {
    /// By their index in the executor's descriptor, if the level has steps for each scan.
    children: &'q [PackedChild],
    steps: Option<Steps<'q>>,
}

/// # Invariants
///
/// `context` is ready for `steps`, and the executor's directory keeps the key and the bounds that it points into.
struct Steps<'q> {
    steps: List<'q>,
    context: UnsafeCell<sys::PartitionPruneContext>,
}

struct Builder<'a, 'q> {
    plan: &'a ScanPlan<'q>,
    node: *mut PlanState,
    has_values: bool,
    context: Context<'q>,
    /// Where each level's partitions begin in the plan's arrays.
    starts: &'a [usize],
    levels: &'q mut [Level<'q>],
    survivors: &'a mut Growing<'q, u32>,
}

impl<'q> Pruning<'q> {
    /// Adds to `survivors` the leaves that are left as the executor starts. `has_values` is false for `EXPLAIN (GENERIC_PLAN)`.
    ///
    /// # Safety
    ///
    /// `node` is being started for `plan`, and `context` is its query's and the current one.
    pub unsafe fn begin(
        plan: &ScanPlan<'q>,
        node: *mut PlanState,
        has_values: bool,
        survivors: &mut Growing<'q, u32>,
        context: Context<'q>,
    ) -> Option<Self> {
        if plan.levels.is_empty() {
            survivors.extend(0..plan.leaves.len() as u32);
            return None;
        }
        let mut starts = Growing::new(context, plan.levels.len());
        plan.levels.iter().fold(0, |start, level| {
            starts.push(start);
            start + level.num_partitions as usize
        });
        let levels = context.collect(plan.levels.iter().map(|_| Level::default()));
        let mut builder =
            Builder { plan, node, has_values, context, starts: &starts, levels, survivors };
        // SAFETY: The node is being started.
        unsafe { builder.begin_level(0) };
        let levels = builder.levels;
        levels.iter().any(|it| it.steps.is_some()).then_some(Self { levels })
    }

    /// Adds the leaves that are left by the parameters as they are now.
    pub fn prune(&self, leaves: &mut Growing<u32>) {
        self.prune_below(Child::Level(0), leaves);
    }

    fn prune_below(&self, child: Child, leaves: &mut Growing<u32>) {
        let level = match child {
            Child::Pruned => return,
            Child::Leaf(leaf) => return leaves.push(leaf as u32),
            Child::Level(level) => &self.levels[level],
        };
        let mut descend = |child: PackedChild| self.prune_below(child.get(), leaves);
        match &level.steps {
            Some(steps) => {
                // SAFETY: The per-row memory is not reset while the set is in use.
                let matching = unsafe { steps.run() };
                matching.members().for_each(|it| descend(level.children[it]));
            }
            None => level.children.iter().copied().for_each(descend),
        }
    }
}

impl<'q> Builder<'_, 'q> {
    /// # Safety
    ///
    /// The node is being started, and the current context is its query's.
    unsafe fn begin_level(&mut self, number: usize) {
        let (level, start) = (self.plan.levels[number], self.starts[number]);
        let range = start..start + level.num_partitions as usize;
        let planned = &self.plan.children[range.clone()];
        let mut children = planned;
        // SAFETY: The plan has two lists of steps for each level, whose table is locked. The executor's directory keeps a table open.
        unsafe {
            let [initial, each_scan] =
                [0, 1].map(|n| List::from_raw(self.plan.steps.nth(2 * number + n)));
            if !initial.is_empty() || !each_scan.is_empty() {
                let estate = (*self.node).state;
                if (*estate).es_partition_directory.is_null() {
                    (*estate).es_partition_directory =
                        sys::CreatePartitionDirectory(self.context.as_ptr(), false);
                }
                super::partitions::lock_in_worker(level.table);
                let begin = |table: PartitionedTable| {
                    children =
                        renumber(children, &self.plan.oids[range], table.oids(), self.context);
                    if !initial.is_empty() && self.has_values {
                        let matching = Steps::new(initial, table, self.node, self.context).run();
                        children = narrow(children, &matching, !each_scan.is_empty(), self.context);
                    }
                    (!each_scan.is_empty())
                        .then(|| Steps::new(each_scan, table, self.node, self.context))
                };
                let steps = PartitionedTable::with(
                    level.table,
                    Partitions::Pinned((*estate).es_partition_directory),
                    begin,
                );
                self.levels[number].steps = steps.expect("a table that is locked exists");
            }
            self.levels[number].children = children;
            if self.plan.levels.len() == 1 && ptr::eq(children, planned) {
                return self.survivors.extend(0..self.plan.leaves.len() as u32);
            }
            for child in children {
                match child.get() {
                    Child::Pruned => {}
                    Child::Leaf(leaf) => self.survivors.push(leaf as u32),
                    Child::Level(level) => self.begin_level(level),
                }
            }
        }
    }
}

/// The children that match. With `keep_places`, the others are there as pruned ones.
fn narrow<'q>(
    children: &[PackedChild],
    matching: &Bitmapset,
    keep_places: bool,
    context: Context<'q>,
) -> &'q [PackedChild] {
    if !keep_places {
        let left = matching.members().map(|index| children[index]);
        return context.collect_up_to(matching.num_members() as usize, left);
    }
    let left = context.collect(children.iter().map(|_| Child::Pruned.pack()));
    matching.members().for_each(|index| left[index] = children[index]);
    left
}

/// The children in the order of the executor's partitions, of which some may have been attached or detached since planning.
fn renumber<'q>(
    children: &'q [PackedChild],
    planned: &[Oid],
    actual: &[Oid],
    context: Context<'q>,
) -> &'q [PackedChild] {
    if planned == actual {
        return children;
    }
    // Both lists are in the order of the bounds.
    let mut next = 0;
    context.collect(actual.iter().map(
        |oid| match planned[next..].iter().position(|it| it == oid) {
            Some(distance) => {
                next += distance + 1;
                children[next - 1]
            }
            None => Child::Pruned.pack(),
        },
    ))
}

impl<'q> Steps<'q> {
    /// # Safety
    ///
    /// `steps` are for `table`, which the executor's directory has. `node` is being started, and `context` is its query's.
    unsafe fn new(
        steps: List<'q>,
        table: PartitionedTable,
        node: *mut PlanState,
        context: Context<'q>,
    ) -> Self {
        let mut pruning = table.prune_context(steps, context);
        let num_columns = pruning.partnatts as usize;
        let states = context.collect((0..steps.len() * num_columns).map(|_| null_mut()));
        // SAFETY: A step has an expression for each of the key's first columns, except those that it takes to be null.
        unsafe {
            for step in steps
                .items::<sys::Node>()
                .filter_map(|it| node::cast::<sys::PartitionPruneStepOp>(it))
            {
                let columns =
                    (0..num_columns).filter(|&it| !sys::bms_is_member(it as i32, step.nullkeys));
                for (column, value) in columns.zip(List::from_raw(step.exprs).items::<sys::Expr>())
                {
                    if node::tag(value) != sys::T_Const {
                        states[step.step.step_id as usize * num_columns + column] =
                            sys::ExecInitExpr(value, node);
                    }
                }
            }
            (pruning.planstate, pruning.exprcontext) = (node, (*node).ps_ExprContext);
        }
        pruning.exprstates = states.as_mut_ptr();
        Self { steps, context: UnsafeCell::new(pruning) }
    }

    /// The partitions that match.
    ///
    /// # Safety
    ///
    /// The node's per-row memory, which has the result, is not reset during `'m`.
    unsafe fn run<'m>(&self) -> Bitmapset<'m> {
        // SAFETY: The context is ready for the steps.
        unsafe {
            let memory =
                Context::from_raw((*(*self.context.get()).exprcontext).ecxt_per_tuple_memory);
            let run = || sys::get_matching_partitions(self.context.get(), self.steps.as_ptr());
            Bitmapset::copy_of(memory, memory.make_current(run))
        }
    }
}
