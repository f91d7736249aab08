//! Prepared statements and their plans.

use core::marker::PhantomData;

use super::statement::{Queries, Statement};
use crate::executor::Notes;
use crate::list::List;
use crate::sys::{self, CachedPlan, CachedPlanSource};

/// The values of a statement's parameters.
///
/// # Invariants
///
/// It is null, or the values for the statement that it is used with.
#[derive(Clone, Copy)]
pub struct Parameters<'a>(pub(super) sys::ParamListInfo, PhantomData<&'a ()>);

impl Parameters<'_> {
    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn from_raw(parameters: sys::ParamListInfo) -> Self {
        Self(parameters, PhantomData)
    }

    /// Whether there are none, in which case the server makes no custom plan.
    pub fn are_absent(self) -> bool {
        self.0.is_null()
    }
}

/// A prepared statement.
///
/// # Invariants
///
/// It is complete, and is not dropped during `'a`.
#[derive(Clone, Copy)]
pub struct Source<'a>(pub(super) *mut CachedPlanSource, PhantomData<&'a ()>);

impl<'a> Source<'a> {
    /// # Safety
    ///
    /// The invariant holds, and the server is choosing a plan for it.
    pub unsafe fn from_raw(source: *mut CachedPlanSource) -> Self {
        Self(source, PhantomData)
    }

    /// What is to be planned.
    pub fn queries(self) -> Queries<'a> {
        // SAFETY: The invariant, as in all that follow.
        unsafe { Queries::from_raw((*self.0).query_list) }
    }

    /// How many generic plans it has run.
    pub fn generic_plans(self) -> i64 {
        // SAFETY: The invariant.
        unsafe { (*self.0).num_generic_plans }
    }

    /// The cost of its last generic plan.
    pub fn generic_cost(self) -> f64 {
        // SAFETY: The invariant.
        unsafe { (*self.0).generic_cost }
    }

    /// How many custom plans it has run, and their total cost.
    pub fn custom_plans(self) -> (i64, f64) {
        // SAFETY: The invariant.
        unsafe { ((*self.0).num_custom_plans, (*self.0).total_custom_cost) }
    }

    /// Whether it gets custom plans whatever they cost.
    pub fn is_always_custom(self) -> bool {
        // SAFETY: The invariant, and one thread.
        unsafe {
            (*self.0).is_oneshot
                || sys::plan_cache_mode as u32 == sys::PLAN_CACHE_MODE_FORCE_CUSTOM_PLAN
                || (*self.0).cursor_options as u32 & sys::CURSOR_OPT_CUSTOM_PLAN != 0
        }
    }

    /// Its generic plan, if it has one and is told of invalidations.
    #[inline]
    pub fn generic_plan(self) -> Option<Plan<'a>> {
        // SAFETY: The invariant. Only choosing a plan for it releases that one.
        unsafe {
            let plan = (*self.0).gplan;
            (!plan.is_null() && (*self.0).is_saved).then(|| Plan::from_raw(plan))
        }
    }
}

/// A prepared statement's plan.
///
/// # Invariants
///
/// It is not freed during `'a`. If it is generic, it has a memory context of its own.
#[derive(Clone, Copy)]
pub struct Plan<'a>(pub(super) *mut CachedPlan, PhantomData<&'a ()>);

impl<'a> Plan<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(plan: *mut CachedPlan) -> Self {
        Self(plan, PhantomData)
    }

    /// Whether it may run now, as `CheckCachedPlan` judges once it has the locks.
    #[inline]
    pub fn is_valid(self) -> bool {
        // SAFETY: The invariant, as in all that follow, and one thread.
        unsafe {
            let plan = &*self.0;
            plan.is_valid
                && (!plan.dependsOnRole || plan.planRoleId == sys::GetUserId())
                && (plan.saved_xmin == 0 || plan.saved_xmin == sys::TransactionXmin)
        }
    }

    /// One for each of the rewritten queries.
    #[inline]
    pub fn statements(self) -> impl ExactSizeIterator<Item = Statement<'a>> + use<'a> {
        // SAFETY: The invariant.
        unsafe {
            List::<'a>::from_raw((*self.0).stmt_list).items().map(|it| Statement::from_raw(it))
        }
    }

    /// Its note, which it is given if it has none. It must be generic.
    #[inline]
    pub fn note<T: Default>(self, notes: &'static Notes<T>) -> &'a T {
        // SAFETY: The invariant.
        unsafe {
            assert!(!(*self.0).is_oneshot);
            let (context, owner) = ((*self.0).context, self.0.cast());
            notes.find_in(context, owner).unwrap_or_else(|| notes.add_in(context, owner))
        }
    }

    /// The plan that `statement` is part of, and its note, if it [prunes](Statement::prunes) and has one.
    #[inline]
    pub fn noted<T: Default>(
        statement: Statement<'a>,
        notes: &'static Notes<T>,
    ) -> Option<(Self, &'a T)> {
        // SAFETY: A list is a chunk. Only `note` gives a plan's context a note with an owner, and the
        // plan goes only with that context.
        unsafe {
            let list = statement.prunes().then(|| (*statement.0).partPruneInfos)?;
            let context = sys::GetMemoryChunkContext(list.cast());
            let is_cached = core::ffi::CStr::from_ptr((*context).name) == c"CachedPlan";
            let (owner, note) =
                is_cached.then(|| notes.all_in(context).find(|it| !it.0.is_null()))??;
            Some((Self::from_raw(owner.cast()), note))
        }
    }
}
