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

    /// Its generic plan, if that seems valid and is told of invalidations.
    #[inline]
    pub fn valid_generic_plan(self) -> Option<Plan<'a>> {
        // SAFETY: The invariant. Only choosing a plan for it releases that one.
        unsafe {
            let source = &*self.source;
            let is_there = !source.gplan.is_null() && source.is_saved && source.is_valid;
            is_there.then(|| Plan::from_raw(source.gplan)).filter(|plan| plan.is_valid())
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

/// A generic plan that can be pruned, and is told of invalidations.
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
        let plan = source.valid_generic_plan()?;
        let (raw, statement) = (plan.0, plan.statements().iter().find(|it| it.prunes())?);
        // SAFETY: The invariants. A generic plan has a memory context of its own.
        unsafe {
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
