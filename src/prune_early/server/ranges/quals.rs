//! Finding a table's conditions among its quals.

use pg::expression::{self, Expr};
use pg::node::List;
use pg::sys;

use crate::key_ranges::key;
use crate::prune_early::server::assumptions::{Column, Condition};
use crate::prune_early::server::table::PlannerTable;

impl<'p> PlannerTable<'p> {
    /// Its quals that a btree of a supported type could be searched by.
    pub fn conditions(self) -> impl Iterator<Item = Condition<'p>> {
        // SAFETY: It is a list of `RestrictInfo`s, which the planner does not change while it waits for us.
        unsafe {
            List::from_raw((*self.rel).baserestrictinfo).items::<sys::RestrictInfo>().filter_map(
                move |qual| {
                    let condition = self.condition(Expr::from_raw((*qual).clause))?;
                    // That is, row security would let an index be searched by it.
                    sys::restriction_is_securely_promotable(qual, self.rel).then_some(condition)
                },
            )
        }
    }

    fn condition(self, qual: Expr<'p>) -> Option<Condition<'p>> {
        let (operator, [left, right], is_array) = qual.comparison()?;
        let (column, value, is_commuted) = match self.column(left) {
            Some(column) => (column, right, false),
            None => (self.column(right).filter(|_| !is_array)?, left, true),
        };
        let value_type = if is_array {
            expression::element_type(value.result_type())
        } else {
            value.result_type()
        };
        let strategy = expression::strategy(operator, key::family(column.type_)?);
        let is_condition = strategy != 0
            && key::are_comparable(column.type_, value_type)
            && value.is_pseudo_constant();
        let strategy = if is_commuted { key::commuted(strategy) } else { strategy };
        is_condition.then_some(Condition { rt_index: self.rt_index(), column, strategy, value })
    }

    fn column(self, operand: Expr) -> Option<Column> {
        let var = operand.without_relabel().cast::<sys::Var>()?;
        let is_ours = var.varno as sys::Index == self.rt_index() && var.varattno > 0;
        is_ours.then(|| Column {
            table: self.entry().relid,
            number: var.varattno.into(),
            type_: operand.result_type(),
        })
    }
}
