//! The steps by which the executor would prune a table as it starts, run ahead of it.

use core::ptr::{from_mut, null_mut};

use pg::bitmapset::Bitmapset;
use pg::expression::{Const, Expr};
use pg::memory::Context;
use pg::node::{self, List, list_of};
use pg::partition::PartitionedTable;
use pg::sys::{self, Oid, PartitionPruneStep, PartitionPruneStepOp};

/// # Invariants
///
/// `steps` is a list of `PartitionPruneStep`s for `table`.
#[derive(Clone, Copy)]
pub struct PruneSteps<'a, 't> {
    pub(super) table: PartitionedTable<'t>,
    pub(super) steps: List<'a>,
    /// Whether the executor would also prune the table while it runs, by a value from a subquery.
    pub prunes_later: bool,
}

impl<'a> PruneSteps<'a, '_> {
    pub fn is_empty(self) -> bool {
        self.steps.is_empty()
    }

    /// The partitions that the steps leave. `compute` is given each of their values, and the function that compares
    /// that with the bounds or hashes it. A step for which it has no result prunes nothing.
    pub fn matching(
        self,
        context: Context<'a>,
        mut compute: impl FnMut(Expr<'a>, Oid) -> Option<Const<'a>>,
    ) -> Bitmapset<'a> {
        // SAFETY: The steps are this table's. Each that has values is replaced by one that has only constants, or none.
        context.make_current(|| unsafe {
            let computed = self.steps.items::<PartitionPruneStep>().map(|step| {
                match node::cast::<PartitionPruneStepOp>(step) {
                    Some(step) => with_constants(step, context, &mut compute)
                        .unwrap_or_else(|| matching_all(step, context)),
                    None => step,
                }
            });
            self.table.matching_partitions(List::from_raw(list_of(computed)), context)
        })
    }
}

/// A copy of the step in which each value is a constant, if `compute` has a result for all.
fn with_constants<'a>(
    step: &'a PartitionPruneStepOp,
    context: Context<'a>,
    compute: &mut impl FnMut(Expr<'a>, Oid) -> Option<Const<'a>>,
) -> Option<*mut PartitionPruneStep> {
    let mut constants = null_mut();
    // SAFETY: The one list is of expressions and the other of functions, and both are part of the step.
    unsafe {
        for (value, function) in
            List::from_raw(step.exprs).items::<sys::Node>().zip(List::from_raw(step.cmpfns).oids())
        {
            let value = Expr::from_raw(value);
            let constant =
                compute(value, function).filter(|it| it.type_() == value.result_type())?;
            constants = sys::lappend(constants, constant.as_expr().as_ptr().cast());
        }
    }
    Some(from_mut(context.alloc(PartitionPruneStepOp { exprs: constants, ..*step })).cast())
}

/// A step that combines no others, which to the server means that it prunes nothing.
fn matching_all(replaced: &PartitionPruneStepOp, context: Context) -> *mut PartitionPruneStep {
    let step = PartitionPruneStep {
        type_: sys::T_PartitionPruneStepCombine,
        step_id: replaced.step.step_id,
    };
    let combine = sys::PartitionPruneStepCombine {
        step,
        combineOp: sys::PARTPRUNE_COMBINE_UNION,
        source_stepids: null_mut(),
    };
    from_mut(context.alloc(combine)).cast()
}
