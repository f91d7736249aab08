//! Finding a table's conditions among its quals.

use pg::list::{List, tag};
use pg::sys::{self, Node};

use crate::key_ranges::key;
use crate::prune_early::server::condition::{Column, Condition};
use crate::prune_early::server::{Expression, Table};

impl<'p> Table<'p> {
    /// Its quals that a btree of a supported type could be searched by.
    pub fn conditions(self) -> impl Iterator<Item = Condition<'p>> {
        // SAFETY: The invariant. The planner does not change the list while it waits for us.
        unsafe {
            List::from_raw((*self.rel).baserestrictinfo)
                .items()
                .filter_map(move |it| self.condition(it))
        }
    }

    /// # Safety
    ///
    /// `qual` is one of its own.
    unsafe fn condition(self, qual: *mut sys::RestrictInfo) -> Option<Condition<'p>> {
        // SAFETY: The caller's promise, and each cast follows the tag.
        unsafe {
            let clause = (*qual).clause;
            let (operator, arguments, is_array) = match tag(clause) {
                sys::T_OpExpr => (
                    (*clause.cast::<sys::OpExpr>()).opno,
                    (*clause.cast::<sys::OpExpr>()).args,
                    false,
                ),
                sys::T_ScalarArrayOpExpr => {
                    let it =
                        Some(&*clause.cast::<sys::ScalarArrayOpExpr>()).filter(|it| it.useOr)?;
                    (it.opno, it.args, true)
                }
                _ => return None,
            };
            let [left, right] = List::from_raw(arguments).cells() else { return None };
            let (left, right) = (left.ptr_value.cast::<Node>(), right.ptr_value.cast::<Node>());
            let (column, value, is_commuted) = match self.column(left) {
                Some(column) => (column, right, false),
                None => (self.column(right).filter(|_| !is_array)?, left, true),
            };

            let value_type = sys::exprType(value);
            let value_type = if is_array { sys::get_element_type(value_type) } else { value_type };
            let strategy =
                sys::get_op_opfamily_strategy(operator, key::family(column.type_)?) as u32;
            let is_condition = strategy != 0
                && key::are_comparable(column.type_, value_type)
                // That is, row security would let an index be searched by it.
                && sys::restriction_is_securely_promotable(qual, self.rel)
                && !sys::contain_var_clause(value)
                && !sys::contain_volatile_functions(value);
            let strategy = if is_commuted { key::commuted(strategy) } else { strategy };
            is_condition.then(|| Condition { column, strategy, value: Expression::from_raw(value) })
        }
    }

    /// # Safety
    ///
    /// `operand` is an expression in one of its quals.
    unsafe fn column(self, operand: *mut Node) -> Option<Column> {
        // SAFETY: The caller's promise, and each cast follows the tag.
        unsafe {
            let is_relabelled = tag(operand) == sys::T_RelabelType;
            let bare = if is_relabelled {
                (*operand.cast::<sys::RelabelType>()).arg.cast()
            } else {
                operand
            };
            let var = (tag(bare) == sys::T_Var).then(|| &*bare.cast::<sys::Var>())?;
            let type_ = sys::exprType(operand);
            (var.varno as sys::Index == (*self.rel).relid && var.varattno > 0).then_some(Column {
                table: self.entry().relid,
                number: var.varattno.into(),
                type_,
            })
        }
    }
}
