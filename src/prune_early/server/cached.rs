//! Prepared statements and their plans.

use core::marker::PhantomData;

use pg::sys::{self, CachedPlan, CachedPlanSource};

use super::expression::Parameters;
use super::layout::Layout;
use super::statement::{Queries, Statements};
use crate::prune_early::locking::History;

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

    /// How many generic plans it has run.
    pub fn generic_plans(self) -> i64 {
        // SAFETY: The invariant.
        unsafe { (*self.source).num_generic_plans }
    }

    /// How many custom plans it has run, and their total cost.
    pub fn custom_plans(self) -> (i64, f64) {
        // SAFETY: The invariant.
        unsafe { ((*self.source).num_custom_plans, (*self.source).total_custom_cost) }
    }

    /// Whether it gets custom plans whatever they cost.
    pub fn is_always_custom(self) -> bool {
        // SAFETY: The invariant, and one thread.
        unsafe {
            (*self.source).is_oneshot
                || sys::plan_cache_mode as u32 == sys::PLAN_CACHE_MODE_FORCE_CUSTOM_PLAN
                || (*self.source).cursor_options as u32 & sys::CURSOR_OPT_CUSTOM_PLAN != 0
        }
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

    #[inline]
    pub fn statements(self) -> Statements<'a> {
        // SAFETY: The invariant.
        unsafe { Statements::from_raw((*self.0).stmt_list) }
    }
}

/// A generic plan that has partitions to prune, and is told of invalidations.
///
/// # Invariants
///
/// It is the plan's `prune_memo`, and is in the plan's memory.
pub struct Generic<'a> {
    layout: Layout<'a>,
    history: History,
}

impl<'a> Generic<'a> {
    /// That of `source`, if it has one that seems valid.
    #[inline]
    pub fn of(source: Source<'a>) -> Option<&'a Self> {
        // SAFETY: The invariants. Only choosing a plan for the source releases its generic one, which has a
        // memory context of its own.
        unsafe {
            let raw = (*source.source).gplan;
            let plan =
                (!raw.is_null() && (*source.source).is_saved).then(|| Plan::from_raw(raw))?;
            let statement =
                plan.statements().iter().find(|it| it.prunes()).filter(|_| plan.is_valid())?;
            if (*raw).prune_memo.is_null() {
                let context = (&raw mut sys::CurrentMemoryContext).replace((*raw).context);
                let memo = sys::palloc(size_of::<Self>()).cast::<Self>();
                memo.write(Self {
                    layout: Layout::new(statement, Some(plan)),
                    history: History::default(),
                });
                sys::CurrentMemoryContext = context;
                (*raw).prune_memo = memo.cast();
            }
            Some(&*(*raw).prune_memo.cast())
        }
    }

    pub fn layout(&self) -> &Layout<'a> {
        &self.layout
    }

    pub fn history(&self) -> &History {
        &self.history
    }
}
