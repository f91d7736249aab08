//! A model is a child that stock has started, and that its siblings may borrow from.

use core::cell::Cell;

use super::server::{Functions, Lender, Node, Part, Query, Run, ScanPlan};

use super::reason::Reason;

pub struct Model<'q> {
    lender: Lender<'q>,
    pub previous: Option<&'q Self>,
    /// These two read the catalogs, so they wait for a sibling that needs them.
    function_obstacle: Cell<Option<Option<Reason>>>,
    functions: [Cell<Option<Functions<'q>>>; 3],
}

impl<'q> Model<'q> {
    pub fn start(query: &Query<'q>, plan: ScanPlan<'q>, previous: Option<&'q Self>) -> &'q Self {
        let lender = Lender::start(query, plan);
        query.keep(Self {
            lender,
            previous,
            function_obstacle: Cell::new(None),
            functions: Default::default(),
        })
    }

    pub fn node(&self) -> Node<'q> {
        self.lender.node()
    }

    /// Starts `plan` on what was compiled for the model.
    ///
    /// Compiling has checked `EXECUTE` on the same functions for the same user, so that is not done again.
    #[inline]
    pub fn lend<T: Run<'q>>(
        &'q self,
        query: &Query<'q>,
        plan: ScanPlan<'q>,
        state: T,
    ) -> Result<Node<'q>, Reason> {
        // Among few siblings, even one comparison in vain would show.
        if let Some(reason) = self.lender.turned_down(query, plan) {
            return Err(reason);
        }
        let twin = self.lender.twin(query, plan)?;
        if let Some(reason) =
            remembered(&self.function_obstacle, || self.lender.function_obstacle())
        {
            twin.turn_down(reason);
            return Err(reason);
        }
        twin.start(state, |part| self.audit(query, part))
    }

    /// Tells `object_access_hook` what it would have been told if this part were compiled again.
    #[inline]
    fn audit(&self, query: &Query<'q>, part: Part) {
        if pg::is_audited() {
            remembered(&self.functions[part as usize], || self.lender.functions(query, part))
                .announce();
        }
    }
}

#[inline]
fn remembered<T: Copy>(cell: &Cell<Option<T>>, make: impl FnOnce() -> T) -> T {
    let value = cell.get().unwrap_or_else(make);
    cell.set(Some(value));
    value
}
