//! Prepared statements and their plans.

use core::marker::PhantomData;

use pg::sys::{self, CachedPlan, CachedPlanSource};

use super::expression::Parameters;
use super::layout::Layout;
use super::statement::{Queries, Statement, Statements};
use crate::prune_early::choice::Account;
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

    /// What its caller wants it planned with.
    pub fn options(self) -> core::ffi::c_int {
        // SAFETY: The invariant.
        unsafe { (*self.source).cursor_options }
    }

    /// That includes the server's charge for planning. There is none until the server has made a generic
    /// plan to compare with.
    pub fn mean_custom_cost(self) -> Option<f64> {
        // SAFETY: The invariant.
        let source = unsafe { &*self.source };
        (source.generic_cost >= 0.0)
            .then(|| source.total_custom_cost / source.num_custom_plans as f64)
    }

    /// Whether it is kept, and nothing forces one kind of plan on it.
    #[inline]
    pub fn chooses_by_cost(self) -> bool {
        const FORCED: u32 = sys::CURSOR_OPT_CUSTOM_PLAN | sys::CURSOR_OPT_GENERIC_PLAN;
        // SAFETY: The invariant, and one thread.
        unsafe {
            (*self.source).is_saved
                && sys::plan_cache_mode as u32 == sys::PLAN_CACHE_MODE_AUTO
                && self.options() as u32 & FORCED == 0
        }
    }

    #[inline]
    pub fn account(self) -> Option<&'a Account> {
        // SAFETY: The invariant. Only `open_account` sets that field.
        unsafe { (*self.source).prune_memo.cast::<Account>().as_ref() }
    }

    /// The same, which it is given if it has none.
    pub fn open_account(self) -> &'a Account {
        // SAFETY: The invariant. The memory lasts as long as the statement.
        self.account().unwrap_or_else(|| unsafe {
            let account = sys::MemoryContextAlloc((*self.source).context, size_of::<Account>());
            account.cast::<Account>().write(Account::default());
            (*self.source).prune_memo = account;
            &*account.cast()
        })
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

/// A generic plan whose runs may cost less than it says, and is told of invalidations.
///
/// # Invariants
///
/// It is the plan's `prune_memo`, and is in the plan's memory.
pub struct Generic<'a> {
    layout: Layout<'a>,
    history: History,
}

impl<'a> Generic<'a> {
    /// That of `source`, if it has one that seems valid and has a statement of that kind.
    #[inline]
    pub fn of(source: Source<'a>, is_of_use: impl Fn(Statement) -> bool) -> Option<&'a Self> {
        let plan = source.valid_generic_plan()?;
        let (raw, statement) = (plan.0, plan.statements().iter().find(|&it| is_of_use(it))?);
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
