//! A model is a child that stock has started, and that its siblings may borrow from.

use core::cell::Cell;

use super::server::{Functions, Lender, Node, Part, Query, Run, ScanPlan};

use super::reason::Reason;

pub struct Model<'q> {
    lender: Lender<'q>,
    pub previous: Option<&'q Self>,
    /// These two read the catalogs, so they wait for a sibling that needs them.
    is_volatile: Cell<Option<bool>>,
    functions: [Cell<Option<Functions<'q>>>; 3],
}

impl<'q> Model<'q> {
    pub fn start(query: &Query<'q>, plan: ScanPlan<'q>, previous: Option<&'q Self>) -> &'q Self {
        let lender = Lender::start(query, plan);
        query.keep(Self {
            lender,
            previous,
            is_volatile: Cell::new(None),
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
        if self.lender.has_turned_down(query, plan) {
            return Err(Reason::Volatile);
        }
        let twin = self.lender.twin(query, plan)?;
        // Siblings share `fn_extra`, in which such a function may count its calls.
        if remembered(&self.is_volatile, || self.lender.is_volatile()) {
            twin.turn_down();
            return Err(Reason::Volatile);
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
