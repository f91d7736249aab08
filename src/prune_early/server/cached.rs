//! Prepared statements and their plans.

use core::marker::PhantomData;

use super::statement::{Queries, Statement};
use pg::list::List;
use pg::notes::Notes;
use pg::sys::{self, CachedPlan, CachedPlanSource};

/// A prepared statement.
///
/// # Invariants
///
/// It is complete, and is not dropped during `'a`. `parameters` is null, or has its values.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    source: *mut CachedPlanSource,
    pub(super) parameters: sys::ParamListInfo,
    _choosing: PhantomData<&'a ()>,
}

impl<'a> Source<'a> {
    /// # Safety
    ///
    /// The invariant holds, and the server is choosing a plan for it.
    pub unsafe fn from_raw(source: *mut CachedPlanSource, parameters: sys::ParamListInfo) -> Self {
        Self { source, parameters, _choosing: PhantomData }
    }

    /// Whether it has any, without which the server makes no custom plan.
    pub fn has_parameters(self) -> bool {
        !self.parameters.is_null()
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

    /// The cost of its last generic plan.
    pub fn generic_cost(self) -> f64 {
        // SAFETY: The invariant.
        unsafe { (*self.source).generic_cost }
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

    /// Its generic plan, if it has one and is told of invalidations.
    #[inline]
    pub(super) fn generic_plan(self) -> Option<Plan<'a>> {
        // SAFETY: The invariant. Only choosing a plan for it releases that one.
        unsafe {
            let plan = (*self.source).gplan;
            (!plan.is_null() && (*self.source).is_saved).then(|| Plan::from_raw(plan))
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
}

/// A static that names one kind of value, of which each generic plan has one.
pub struct PlanNotes<T>(Notes<(*mut CachedPlan, T)>);

impl<T: Default> PlanNotes<T> {
    pub const fn new() -> Self {
        Self(Notes::new())
    }

    /// The note of a generic plan, which is given one if it has none.
    #[inline]
    pub fn of<'a>(&'static self, plan: Plan<'a>) -> &'a T {
        // SAFETY: The plan's invariant.
        unsafe {
            assert!(!(*plan.0).is_oneshot);
            let context = (*plan.0).context;
            &self.0.find(context).unwrap_or_else(|| self.0.add(context, (plan.0, T::default()))).1
        }
    }

    /// The plan that `statement` is part of, and its note, if it [prunes](Statement::prunes) and has one.
    #[inline]
    pub fn find<'a>(&'static self, statement: Statement<'a>) -> Option<(Plan<'a>, &'a T)> {
        // SAFETY: A list is a chunk, and a plan goes only with the context that has its note.
        unsafe {
            let list = statement.prunes().then(|| statement.get().partPruneInfos)?;
            let (plan, note) = self.0.find(sys::GetMemoryChunkContext(list.cast()))?;
            Some((Plan::from_raw(*plan), note))
        }
    }
}
