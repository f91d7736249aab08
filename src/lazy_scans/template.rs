//! A template is a child that the server has started, and whose compiled expressions its siblings may share.

use core::cell::Cell;

use pg::executor::PlanState;

use super::server::{Functions, Part, ScanDriver, ScanPlan, StartingQuery, TemplateScan};

use super::reason::StockReason;

pub struct Template<'q> {
    scan: TemplateScan<'q>,
    pub previous: Option<&'q Self>,
    /// These two read the catalogs, so they wait for a sibling that needs them.
    function_obstacle: Cell<Option<Option<StockReason>>>,
    functions: [Cell<Option<Functions<'q>>>; 3],
}

impl<'q> Template<'q> {
    pub fn start(
        query: &StartingQuery<'q>,
        plan: ScanPlan<'q>,
        previous: Option<&'q Self>,
    ) -> &'q Self {
        let scan = TemplateScan::start(query, plan);
        query.context().alloc(Self {
            scan,
            previous,
            function_obstacle: Cell::new(None),
            functions: Default::default(),
        })
    }

    pub fn node(&self) -> PlanState<'q> {
        self.scan.node()
    }

    /// Starts `plan` on what was compiled for the template.
    ///
    /// Compiling has checked `EXECUTE` on the same functions for the same user, so that is not done again.
    #[inline]
    pub fn share<T: ScanDriver<'q>>(
        &'q self,
        query: &StartingQuery<'q>,
        plan: ScanPlan<'q>,
        state: T,
    ) -> Result<PlanState<'q>, StockReason> {
        // Among few siblings, even one comparison in vain would show.
        if let Some(reason) = self.scan.turned_down(query, plan) {
            return Err(reason);
        }
        let matched = self.scan.match_plan(query, plan)?;
        let started = match remembered(&self.function_obstacle, || self.scan.function_obstacle()) {
            Some(reason) => Err(reason),
            None => matched.start(state, |part| self.audit(query, part)),
        };
        match started {
            // Another template may be more like it.
            Ok(_) | Err(StockReason::Different) => {}
            Err(reason) => matched.turn_down(reason),
        }
        started
    }

    /// Tells `object_access_hook` what it would have been told if this part were compiled again.
    fn audit(&self, query: &StartingQuery<'q>, part: Part) {
        if pg::is_audited() {
            remembered(&self.functions[part as usize], || self.scan.functions(query, part))
                .announce();
        }
    }
}

fn remembered<T: Copy>(cell: &Cell<Option<T>>, make: impl FnOnce() -> T) -> T {
    let value = cell.get().unwrap_or_else(make);
    cell.set(Some(value));
    value
}
