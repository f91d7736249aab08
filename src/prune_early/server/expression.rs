//! The expressions that partitions are pruned by, and their results.

use core::ffi::{CStr, c_void};
use core::marker::PhantomData;
use core::ptr::null_mut;

use pg::list::tag;
use pg::sys::{self, Node, Oid};

/// What an expression does with its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    /// A constant, a parameter of the statement, or what only picks among its arguments or tests them.
    Plain,
    /// A function or an operator.
    Call(Oid),
    /// `current_date`, `current_user` and their like.
    Keyword(sys::SQLValueFunctionOp),
    /// A cast through text.
    ThroughText,
    /// A cast to a domain that has constraints.
    Domain,
    /// A subquery, or a parameter that the executor sets.
    Subquery,
    /// Anything else.
    Other,
}

/// An expression.
///
/// # Invariants
///
/// It is an expression's node that stays as it is for `'a`, and the current memory context lasts as long.
#[derive(Clone, Copy)]
pub struct Expression<'a>(pub(super) *mut Node, PhantomData<&'a ()>);

impl<'a> Expression<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    pub(super) unsafe fn from_raw(node: *mut Node) -> Self {
        Self(node, PhantomData)
    }

    pub(super) fn term(self) -> Term {
        let node = self.0;
        // SAFETY: The invariant, and each cast follows the tag.
        unsafe {
            match tag(node) {
                sys::T_Param if (*node.cast::<sys::Param>()).paramkind == sys::PARAM_EXTERN => {
                    Term::Plain
                }
                sys::T_Param | sys::T_SubPlan | sys::T_AlternativeSubPlan => Term::Subquery,
                sys::T_Const
                | sys::T_RelabelType
                | sys::T_CoalesceExpr
                | sys::T_MinMaxExpr
                | sys::T_CaseExpr
                | sys::T_CaseTestExpr
                | sys::T_BoolExpr
                | sys::T_NullTest
                | sys::T_BooleanTest
                | sys::T_ArrayExpr
                | sys::T_ArrayCoerceExpr => Term::Plain,
                sys::T_FuncExpr => Term::Call((*node.cast::<sys::FuncExpr>()).funcid),
                sys::T_OpExpr | sys::T_NullIfExpr | sys::T_DistinctExpr => {
                    Term::Call((*node.cast::<sys::OpExpr>()).opfuncid)
                }
                sys::T_SQLValueFunction => {
                    Term::Keyword((*node.cast::<sys::SQLValueFunction>()).op)
                }
                sys::T_CoerceViaIO => Term::ThroughText,
                sys::T_CoerceToDomain => Term::Domain,
                _ => Term::Other,
            }
        }
    }

    /// Whether any of its arguments passes. No further one is looked at then.
    pub(super) fn any_argument(self, mut passes: impl FnMut(Self) -> bool) -> bool {
        /// # Safety
        ///
        /// `node` is null, or an expression or a list of them. `test` points to such a closure.
        unsafe extern "C" fn visit(node: *mut Node, test: *mut c_void) -> bool {
            // SAFETY: The caller's promise.
            !node.is_null()
                && unsafe {
                    match tag(node) {
                        sys::T_List => sys::expression_tree_walker_impl(node, Some(visit), test),
                        _ => (*test.cast::<&mut dyn FnMut(Expression) -> bool>())(
                            Expression::from_raw(node),
                        ),
                    }
                }
        }
        let mut test: &mut dyn FnMut(Self) -> bool = &mut passes;
        // SAFETY: The invariant, which holds for an expression's arguments too.
        unsafe { sys::expression_tree_walker_impl(self.0, Some(visit), (&raw mut test).cast()) }
    }

    /// Whether any part of it is a [`Term::Subquery`].
    pub(super) fn has_subquery(self) -> bool {
        self.term() == Term::Subquery || self.any_argument(Self::has_subquery)
    }

    /// The type of its result.
    pub(super) fn result_type(self) -> Oid {
        // SAFETY: The invariant.
        unsafe { sys::exprType(self.0) }
    }

    /// Itself, if it is one.
    pub(super) fn constant(self) -> Option<Constant<'a>> {
        // SAFETY: The invariant.
        unsafe { (tag(self.0) == sys::T_Const).then(|| Constant::from_raw(self.0.cast())) }
    }

    /// Its text, unless that can be told only together with its plan.
    pub fn to_sql(self) -> Option<&'a CStr> {
        // SAFETY: The invariant. Such an expression needs no context, and fails cleanly if it has a column.
        (!self.has_subquery()).then(|| unsafe {
            CStr::from_ptr(sys::deparse_expression(self.0, null_mut(), false, false))
        })
    }
}

/// A constant. Its value is not toasted.
#[derive(Clone, Copy)]
pub struct Constant<'a>(pub(super) &'a sys::Const);

impl Constant<'_> {
    /// # Safety
    ///
    /// It is one, and stays as it is.
    pub(super) unsafe fn from_raw(constant: *const sys::Const) -> Self {
        // SAFETY: The caller's promise.
        Self(unsafe { &*constant })
    }

    /// For C to read.
    pub(super) fn as_node(self) -> *mut Node {
        core::ptr::from_ref(self.0).cast_mut().cast()
    }

    /// Whether the two have the same bits.
    pub fn equals(self, other: Constant) -> bool {
        // SAFETY: Both are nodes.
        unsafe { sys::equal(self.as_node().cast(), other.as_node().cast()) }
    }
}

/// The values of a statement's parameters.
///
/// # Invariants
///
/// It is null, or such a list that lasts for `'a`.
#[derive(Clone, Copy)]
pub struct Parameters<'a>(pub(super) sys::ParamListInfo, PhantomData<&'a ()>);

impl Parameters<'_> {
    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn from_raw(parameters: sys::ParamListInfo) -> Self {
        Self(parameters, PhantomData)
    }

    /// Whether there are any, without which the server makes no custom plan.
    pub fn are_given(self) -> bool {
        !self.0.is_null()
    }
}
