//! Prepared statements.

use pg::expression::ParamList;
use pg::sys::{self, CachedPlanSource};

use super::statement::Queries;

/// A prepared statement that is valid, while the server chooses a plan for it.
#[derive(Clone, Copy)]
pub struct PlanSource<'a> {
    source: &'a CachedPlanSource,
    parameters: ParamList<'a>,
}

impl<'a> PlanSource<'a> {
    /// # Safety
    ///
    /// The statement's tables are locked, and it is not changed during `'a`. `parameters` is null, or has its values.
    pub unsafe fn from_raw(source: *mut CachedPlanSource, parameters: sys::ParamListInfo) -> Self {
        // SAFETY: Both last for `'a`.
        unsafe { Self { source: &*source, parameters: ParamList::from_raw(parameters) } }
    }

    pub fn parameters(self) -> ParamList<'a> {
        self.parameters
    }

    /// What is to be planned.
    pub fn queries(self) -> Queries<'a> {
        // SAFETY: A valid statement has its rewritten queries, whose tables are locked.
        unsafe { Queries::from_raw(self.source.query_list) }
    }

    /// Whether no plan has been made of it yet.
    pub fn is_unplanned(self) -> bool {
        self.source.generation == 0
    }

    /// Whether `choose_custom_plan` must see what custom plans cost without early pruning. It must until it has first
    /// weighed the generic plan, and again once it has used that plan, since it may then go back to it.
    pub fn needs_custom_costs(self) -> bool {
        const FORCED: u32 = sys::CURSOR_OPT_CUSTOM_PLAN | sys::CURSOR_OPT_GENERIC_PLAN;
        // SAFETY: Only this thread writes the variable.
        let (source, mode) = (self.source, unsafe { sys::plan_cache_mode } as u32);
        let chooses_by_cost = !source.is_oneshot
            && mode == sys::PLAN_CACHE_MODE_AUTO
            && source.cursor_options as u32 & FORCED == 0;
        chooses_by_cost && (source.generic_cost < 0.0 || source.num_generic_plans > 0)
    }
}
