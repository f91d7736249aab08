//! A partitioned table whose partitions the planner is about to open.

use core::marker::PhantomData;
use core::ptr::null_mut;

use super::mark::Mark;
use super::steps::{Comparison, Steps};
use crate::list::{List, tag};
use crate::sys::{self, PlannerInfo, RelOptInfo};

/// A partitioned table.
///
/// # Invariants
///
/// `rel` is a relation of `root` that has partitions. The planner has pruned them into `live_parts`,
/// and has yet to open those. `make_steps` makes new steps for it, in the current memory context.
#[derive(Clone, Copy)]
pub struct Table<'p> {
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    make_steps: unsafe extern "C" fn(*mut RelOptInfo) -> *mut sys::List,
    _planning: PhantomData<&'p ()>,
}

impl<'p> Table<'p> {
    /// # Safety
    ///
    /// The invariants hold for `'p`.
    pub unsafe fn new(
        root: *mut PlannerInfo,
        rel: *mut RelOptInfo,
        make_steps: unsafe extern "C" fn(*mut RelOptInfo) -> *mut sys::List,
    ) -> Self {
        Self { root, rel, make_steps, _planning: PhantomData }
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

    /// The steps by which the executor would prune it further. There are none if those would be the
    /// planner's own.
    pub fn steps(self) -> Steps<'p> {
        // SAFETY: The invariant, and one thread.
        unsafe {
            let prunes = sys::enable_partition_pruning && !(*self.rel).baserestrictinfo.is_null();
            Steps(List::from_raw(if prunes { (self.make_steps)(self.rel) } else { null_mut() }))
        }
    }

    /// Keeps only the partitions that [`steps`](Self::steps) leave, of which a comparison that `wanted`
    /// refuses is left out. `wanted` must refuse all that [`attempt`](crate::error::attempt) may not run.
    ///
    /// If a value cannot be computed, this changes nothing and returns false.
    pub fn prune(self, steps: Steps<'p>, mut wanted: impl FnMut(Comparison) -> bool) -> bool {
        // SAFETY: The invariants. The context is filled in as the planner does, which is enough because
        // every value has become a constant.
        unsafe {
            let mut computed = null_mut();
            for step in steps.0.items::<sys::PartitionPruneStep>() {
                let step = match Comparison::of(step) {
                    None => step,
                    Some(comparison) if wanted(comparison) => match with_constants(comparison) {
                        Some(step) => step,
                        None => return false,
                    },
                    Some(_) => matching_all((*step).step_id),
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
                ppccontext: crate::memory::current(),
                planstate: null_mut(),
                exprcontext: null_mut(),
                exprstates: null_mut(),
            };
            let matching = sys::get_matching_partitions(&mut context, computed);
            rel.live_parts = sys::bms_int_members(rel.live_parts, matching);
            true
        }
    }
}

/// A copy of the step in which each value is a constant, if all can be computed.
fn with_constants(comparison: Comparison) -> Option<*mut sys::PartitionPruneStep> {
    // SAFETY: The invariants of the step and of its values.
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
            let constant =
                if tag(node) == sys::T_Const { node } else { crate::error::attempt(compute)? };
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
