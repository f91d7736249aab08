//! A partitioned table whose partitions the planner is about to open.

use core::marker::PhantomData;
use core::ptr::null_mut;

use super::attempt::attempt;
use super::mark::Mark;
use super::steps::{Comparison, Steps};
use super::values::{self, Lasts};
use pg::list::{List, tag};
use pg::sys::{self, PlannerInfo, RelOptInfo};

/// A partitioned table.
///
/// # Invariants
///
/// `rel` is a relation of `root` that has partitions. The planner has pruned them into `live_parts`,
/// and has yet to open those.
#[derive(Clone, Copy)]
pub struct Table<'p> {
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    _planning: PhantomData<&'p ()>,
}

impl<'p> Table<'p> {
    /// # Safety
    ///
    /// The invariants hold for `'p`.
    pub unsafe fn new(root: *mut PlannerInfo, rel: *mut RelOptInfo) -> Self {
        Self { root, rel, _planning: PhantomData }
    }

    /// The mark of the plan that is being made, if it has one.
    pub fn mark(self) -> Option<Mark<'p>> {
        // SAFETY: The invariant.
        unsafe { Mark::among((*(*self.root).glob).invalItems) }
    }

    /// How many partitions are left.
    pub fn live(self) -> u32 {
        // SAFETY: The invariant.
        unsafe { sys::bms_num_members((*self.rel).live_parts) as u32 }
    }

    /// Whether the planner may join or aggregate it partition by partition. The executor prunes nothing
    /// in such a plan.
    pub fn may_go_partitionwise(self) -> bool {
        // SAFETY: The invariant, and one thread.
        unsafe {
            let (root, query) = (&*self.root, &*(*self.root).parse);
            let joins = sys::bms_membership(root.all_baserels) == sys::BMS_MULTIPLE;
            let groups = query.hasAggs || !query.groupClause.is_null();
            (sys::enable_partitionwise_join && joins)
                || (sys::enable_partitionwise_aggregate && groups)
        }
    }

    /// The steps by which the executor would prune it further, unless those would be the planner's own.
    pub fn pruning(self) -> Option<Pruning<'p>> {
        // SAFETY: The invariant, and one thread.
        unsafe {
            let prunes = sys::enable_partition_pruning && !(*self.rel).baserestrictinfo.is_null();
            let steps =
                prunes.then(|| List::from_raw(sys::make_initial_pruning_steps(self.rel)))?;
            (!steps.is_empty()).then_some(Pruning { rel: self.rel, steps: Steps(steps) })
        }
    }
}

/// A table with its own steps.
///
/// # Invariants
///
/// `rel` is as for [`Table`], and `steps` were made for it.
pub struct Pruning<'p> {
    rel: *mut RelOptInfo,
    steps: Steps<'p>,
}

/// What a table has been pruned by.
pub struct Pruned {
    pub lasts: Lasts,
    /// Whether any step was left out because it may not be computed.
    pub is_partial: bool,
}

impl Pruning<'_> {
    /// Keeps only the partitions that the steps leave. If a value cannot be computed, this changes
    /// nothing and returns nothing.
    pub fn run(self) -> Option<Pruned> {
        let (steps, mut pruned) =
            (self.steps, Pruned { lasts: Lasts::Transaction, is_partial: false });
        // SAFETY: The invariants, and only what has been judged is computed. The context is filled in as
        // the planner does, which is enough because every value has become a constant.
        unsafe {
            let mut computed = null_mut();
            for step in steps.0.items::<sys::PartitionPruneStep>() {
                let step = match Comparison::of(step).map(|it| (it, values::judge_for_planner(it)))
                {
                    None => step,
                    Some((comparison, Some(lasts))) => {
                        pruned.lasts = pruned.lasts.min(lasts);
                        with_constants(comparison)?
                    }
                    Some((_, None)) => {
                        pruned.is_partial = true;
                        matching_all((*step).step_id)
                    }
                };
                computed = sys::lappend(computed, step.cast());
            }
            let (rel, scheme) = (&mut *self.rel, &*(*self.rel).part_scheme);
            let functions = steps.0.cells().len() * scheme.partnatts as usize;
            let mut context = sys::PartitionPruneContext {
                strategy: scheme.strategy,
                partnatts: scheme.partnatts.into(),
                nparts: rel.nparts,
                boundinfo: rel.boundinfo,
                partcollation: scheme.partcollation,
                partsupfunc: scheme.partsupfunc,
                stepcmpfuncs: sys::palloc0(functions * size_of::<sys::FmgrInfo>()).cast(),
                ppccontext: pg::memory::current(),
                planstate: null_mut(),
                exprcontext: null_mut(),
                exprstates: null_mut(),
            };
            let matching = sys::get_matching_partitions(&mut context, computed);
            rel.live_parts = sys::bms_int_members(rel.live_parts, matching);
            Some(pruned)
        }
    }
}

/// A copy of the step in which each value is a constant, if all can be computed.
///
/// # Safety
///
/// [`values::judge`] has accepted the step.
unsafe fn with_constants(comparison: Comparison) -> Option<*mut sys::PartitionPruneStep> {
    // SAFETY: The caller's promise, and the invariants of the step and of its values.
    unsafe {
        let copy = sys::palloc(size_of::<sys::PartitionPruneStepOp>());
        let copy = copy.cast::<sys::PartitionPruneStepOp>();
        copy.write(sys::PartitionPruneStepOp { exprs: null_mut(), ..comparison.0.read() });
        for (value, _) in comparison.values() {
            let node = value.0;
            let compute = || {
                let (modifier, collation) = (sys::exprTypmod(node), sys::exprCollation(node));
                sys::evaluate_expr(node.cast(), value.result_type(), modifier, collation).cast()
            };
            let constant = if tag(node) == sys::T_Const { node } else { attempt(compute)? };
            (*copy).exprs = sys::lappend((*copy).exprs, constant.cast());
        }
        Some(copy.cast())
    }
}

/// A step that combines no others, which to the server means that it prunes nothing.
fn matching_all(step_id: i32) -> *mut sys::PartitionPruneStep {
    // SAFETY: The new memory has room for it.
    unsafe {
        let step = sys::palloc0(size_of::<sys::PartitionPruneStepCombine>());
        let step = step.cast::<sys::PartitionPruneStep>();
        step.write(sys::PartitionPruneStep { type_: sys::T_PartitionPruneStepCombine, step_id });
        step
    }
}
