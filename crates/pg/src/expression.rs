//! Expressions, constants, and the values of a statement's parameters.

use core::ffi::CStr;
use core::marker::PhantomData;
use core::ptr::{self, null_mut};

use crate::memory::Context;
use crate::node::{self, List, Tagged};
use crate::sys::{self, NodeTag, Oid};

/// An expression's node, which nobody changes during `'a`.
#[derive(Clone, Copy)]
pub struct Expr<'a>(*mut sys::Node, PhantomData<&'a ()>);

impl<'a> Expr<'a> {
    /// Wraps a node.
    ///
    /// # Safety
    ///
    /// It is an expression that nobody changes during `'a`.
    pub unsafe fn from_raw(node: *mut impl Sized) -> Self {
        Self(node.cast(), PhantomData)
    }

    /// For C, which must not change it.
    pub fn as_ptr(self) -> *mut sys::Node {
        self.0
    }

    /// `nodeTag`.
    pub fn tag(self) -> NodeTag {
        // SAFETY: An expression is a node.
        unsafe { node::tag(self.0) }
    }

    /// Its struct, if it is a `T`.
    pub fn cast<T: Tagged>(self) -> Option<&'a T> {
        // SAFETY: The node stays as it is during `'a`.
        unsafe { node::cast(self.0) }
    }

    /// `exprType`.
    pub fn result_type(self) -> Oid {
        // SAFETY: It takes any expression.
        unsafe { sys::exprType(self.0) }
    }

    /// What a `RelabelType` relabels, or else the expression itself.
    pub fn without_relabel(self) -> Self {
        self.cast::<sys::RelabelType>().map_or(self, |it| Self(it.arg.cast(), PhantomData))
    }

    /// The function that an operator, a function call, `NULLIF` or `IS DISTINCT FROM` calls.
    pub fn function(self) -> Option<Oid> {
        match self.tag() {
            sys::T_OpExpr | sys::T_NullIfExpr | sys::T_DistinctExpr => {
                // SAFETY: These three share their struct.
                Some(unsafe { (*self.0.cast::<sys::OpExpr>()).opfuncid })
            }
            _ => self.cast::<sys::FuncExpr>().map(|call| call.funcid),
        }
    }

    /// The operator and the two sides of `left OP right` or `left OP ANY (right)`, and whether it is the latter.
    pub fn comparison(self) -> Option<(Oid, [Self; 2], bool)> {
        let (operator, arguments, is_any) = match self.cast::<sys::OpExpr>() {
            Some(it) => (it.opno, it.args, false),
            None => self
                .cast::<sys::ScalarArrayOpExpr>()
                .filter(|it| it.useOr)
                .map(|it| (it.opno, it.args, true))?,
        };
        // SAFETY: The arguments are part of this expression.
        let arguments = unsafe { List::from_raw(arguments) };
        (arguments.len() == 2)
            .then(|| (operator, [0, 1].map(|n| Self(arguments.nth(n), PhantomData)), is_any))
    }

    /// Whether any of its arguments passes `test`. No further one is looked at then.
    pub fn any_argument(self, mut test: impl FnMut(Self) -> bool) -> bool {
        self.any_argument_dyn(&mut test)
    }

    fn any_argument_dyn(self, test: &mut dyn FnMut(Self) -> bool) -> bool {
        // SAFETY: What lies below an expression is expressions and lists of them, which stay as they are too.
        unsafe {
            node::walk(self.0, |child| match Self::from_raw(child) {
                list if list.tag() == sys::T_List => list.any_argument_dyn(test),
                argument => test(argument),
            })
        }
    }

    /// Whether the expression itself is a subquery, or a parameter that the executor sets.
    pub fn is_set_by_executor(self) -> bool {
        matches!(self.tag(), sys::T_SubPlan | sys::T_AlternativeSubPlan)
            || self.cast::<sys::Param>().is_some_and(|it| it.paramkind != sys::PARAM_EXTERN)
    }

    /// Whether it or any part of it passes `test`.
    pub fn contains(self, test: fn(Self) -> bool) -> bool {
        test(self) || self.any_argument(|argument| argument.contains(test))
    }

    /// Whether it has no column and calls no volatile function, and so is the same for every row of a scan.
    pub fn is_pseudo_constant(self) -> bool {
        // SAFETY: Both take any expression.
        unsafe { !sys::contain_var_clause(self.0) && !sys::contain_volatile_functions(self.0) }
    }

    /// The expression as a constant, if it is one.
    pub fn as_const(self) -> Option<Const<'a>> {
        self.cast().map(Const)
    }

    /// Its text, unless that can be told only together with its plan. A column in it raises an error.
    pub fn deparse<'m>(self, context: Context<'m>) -> Option<&'m CStr> {
        // SAFETY: Without a subquery it needs no plan, and the result is a C string in the current context.
        let deparse =
            || unsafe { CStr::from_ptr(sys::deparse_expression(self.0, null_mut(), false, false)) };
        (!self.contains(Self::is_set_by_executor)).then(|| context.make_current(deparse))
    }

    /// `evaluate_expr`, but with parameters and without an executor. The result is not toasted.
    ///
    /// # Safety
    ///
    /// The expression has no column, subquery or executor's parameter.
    pub unsafe fn evaluate<'m>(self, parameters: ParamList, context: Context<'m>) -> Const<'m> {
        let (type_, mut length, mut by_value, mut is_null) = (self.result_type(), 0, false, false);
        // SAFETY: Such an expression reads nothing of an `ExprContext` but its memory contexts and its parameters.
        context.make_current(|| unsafe {
            let mut state = sys::ExprContext {
                type_: sys::T_ExprContext,
                ecxt_per_query_memory: context.as_ptr(),
                ecxt_per_tuple_memory: context.as_ptr(),
                ecxt_param_list_info: parameters.0,
                ..core::mem::zeroed()
            };
            let compiled = sys::ExecInitExprWithParams(self.0.cast(), parameters.0);
            let run = (*compiled).evalfunc.expect("a compiled expression has a function");
            let result = run(compiled, &mut state, &mut is_null);
            sys::get_typlenbyval(type_, &mut length, &mut by_value);
            // The result may be a parameter's own memory, which need not last as long as `context`.
            let copy = match length {
                _ if is_null => 0,
                -1 => sys::pg_detoast_datum_copy(result as *mut sys::varlena) as sys::Datum,
                _ => sys::datumCopy(result, by_value, length.into()),
            };
            Const(&*sys::makeConst(type_, -1, 0, length.into(), copy, is_null, by_value))
        })
    }
}

/// A `Const` node. Unless it is null, its value is of its type.
#[derive(Clone, Copy)]
pub struct Const<'a>(&'a sys::Const);

impl<'a> Const<'a> {
    /// The constant as any expression.
    pub fn as_expr(self) -> Expr<'a> {
        Expr(ptr::from_ref(self.0).cast_mut().cast(), PhantomData)
    }

    /// Its type.
    pub fn type_(self) -> Oid {
        self.0.consttype
    }

    /// Its value, unless that is null.
    pub fn value(self) -> Option<sys::Datum> {
        (!self.0.constisnull).then_some(self.0.constvalue)
    }

    /// Whether the two have the same type and the same bits.
    pub fn equals(self, other: Const) -> bool {
        // SAFETY: `equal` takes any two nodes.
        unsafe { sys::equal(self.as_expr().0.cast(), other.as_expr().0.cast()) }
    }
}

/// A `ParamListInfo` that lasts for `'a`, or null if the statement has no parameters.
#[derive(Clone, Copy)]
pub struct ParamList<'a>(sys::ParamListInfo, PhantomData<&'a ()>);

impl ParamList<'_> {
    /// Wraps the list.
    ///
    /// # Safety
    ///
    /// It is null, or lasts as long as the result.
    pub unsafe fn from_raw(parameters: sys::ParamListInfo) -> Self {
        Self(parameters, PhantomData)
    }

    /// Whether there are any, without which the server makes no custom plan.
    pub fn is_given(self) -> bool {
        !self.0.is_null()
    }
}

/// Whether a function is compiled into the server.
pub fn is_built_in(function: Oid) -> bool {
    // SAFETY: It takes any OID.
    unsafe { sys::amapi_shim_is_built_in(function) }
}

/// `func_volatile`: one of `PROVOLATILE_*`.
pub fn volatility(function: Oid) -> u8 {
    // SAFETY: It takes any OID, and raises an error if there is no such function.
    unsafe { sys::func_volatile(function) as u8 }
}

/// `get_element_type`, which is 0 for what is no array.
pub fn element_type(array: Oid) -> Oid {
    // SAFETY: It takes any OID.
    unsafe { sys::get_element_type(array) }
}

/// `get_op_opfamily_strategy`, which is 0 for an operator that the family lacks.
pub fn strategy(operator: Oid, family: Oid) -> u32 {
    // SAFETY: It takes any OIDs.
    unsafe { sys::get_op_opfamily_strategy(operator, family) as u32 }
}
