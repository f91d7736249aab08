//! Prepared statements and their plans.

use core::marker::PhantomData;

use pg::sys::{self, CachedPlan, CachedPlanSource};

use super::expression::Parameters;
use super::statement::{Queries, Statements};

/// A prepared statement.
///
/// # Invariants
///
/// It is complete, and is not dropped during `'a`.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    source: *mut CachedPlanSource,
    parameters: Parameters<'a>,
}

impl<'a> Source<'a> {
    /// # Safety
    ///
    /// The invariant holds, and the server is choosing a plan for it. `parameters` is null, or has its values.
    pub unsafe fn from_raw(source: *mut CachedPlanSource, parameters: sys::ParamListInfo) -> Self {
        // SAFETY: The caller's promise.
        Self { source, parameters: unsafe { Parameters::from_raw(parameters) } }
    }

    pub fn parameters(self) -> Parameters<'a> {
        self.parameters
    }

    /// What is to be planned.
    pub fn queries(self) -> Queries<'a> {
        // SAFETY: The invariant, as in all that follow.
        unsafe { Queries::from_raw((*self.source).query_list) }
    }

    /// Whether no plan has been made of it yet.
    pub fn is_unplanned(self) -> bool {
        // SAFETY: The invariant.
        unsafe { (*self.source).generation == 0 }
    }

    /// What its caller wants it planned with.
    pub fn options(self) -> core::ffi::c_int {
        // SAFETY: The invariant.
        unsafe { (*self.source).cursor_options }
    }

    /// Whether `choose_custom_plan` must see what its custom plans cost without early pruning: until it has
    /// first weighed the generic plan, and once it has used that, since it may then go back to it.
    pub fn needs_custom_costs(self) -> bool {
        const FORCED: u32 = sys::CURSOR_OPT_CUSTOM_PLAN | sys::CURSOR_OPT_GENERIC_PLAN;
        // SAFETY: The invariant, and one thread.
        let (source, mode) = unsafe { (&*self.source, sys::plan_cache_mode as u32) };
        let chooses_by_cost = !source.is_oneshot
            && mode == sys::PLAN_CACHE_MODE_AUTO
            && source.cursor_options as u32 & FORCED == 0;
        chooses_by_cost && (source.generic_cost < 0.0 || source.num_generic_plans > 0)
    }
}

/// A prepared statement's plan.
///
/// # Invariants
///
/// It is not freed during `'a`.
#[derive(Clone, Copy)]
pub struct Plan<'a>(*mut CachedPlan, PhantomData<&'a ()>);

impl<'a> Plan<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(plan: *mut CachedPlan) -> Self {
        Self(plan, PhantomData)
    }

    #[inline]
    pub fn statements(self) -> Statements<'a> {
        // SAFETY: The invariant.
        unsafe { Statements::from_raw((*self.0).stmt_list) }
    }
}
