//! The steps by which the executor prunes one partitioned table as it starts.

use core::marker::PhantomData;

use super::expression::{Expression, Function};
use pg::list::{List, tag};
use pg::sys;

/// Steps, of which each compares the partition key with values or combines earlier steps.
///
/// # Invariants
///
/// It is a list of `PartitionPruneStep`s.
#[derive(Clone, Copy)]
pub struct Steps<'a>(pub(super) List<'a>);

impl<'a> Steps<'a> {
    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Those that compare.
    pub fn comparisons(self) -> impl Iterator<Item = Comparison<'a>> + use<'a> {
        // SAFETY: The invariant.
        self.0.items().filter_map(|step| unsafe { Comparison::of(step) })
    }
}

/// A step that compares.
///
/// # Invariants
///
/// It lasts for `'a`.
#[derive(Clone, Copy)]
pub struct Comparison<'a>(pub(super) *mut sys::PartitionPruneStepOp, PhantomData<&'a ()>);

impl<'a> Comparison<'a> {
    /// # Safety
    ///
    /// `step` is a step that lasts for `'a`.
    pub(super) unsafe fn of(step: *mut sys::PartitionPruneStep) -> Option<Self> {
        // SAFETY: The caller's promise.
        let compares = unsafe { tag(step) } == sys::T_PartitionPruneStepOp;
        compares.then_some(Self(step.cast(), PhantomData))
    }

    /// What each of the key's columns is compared with, and the function that compares or hashes it.
    pub fn values(self) -> impl Iterator<Item = (Expression<'a>, Function)> + use<'a> {
        // SAFETY: The invariant. The one list is of expressions, and the other of OIDs.
        unsafe {
            let values = List::<'a>::from_raw((*self.0).exprs).items();
            let functions = List::<'a>::from_raw((*self.0).cmpfns).cells();
            let functions = functions.iter().map(|cell| Function(cell.oid_value));
            values.map(|value| Expression::from_raw(value)).zip(functions)
        }
    }
}
