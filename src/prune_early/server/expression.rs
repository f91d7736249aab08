//! The expressions that partitions are pruned by.

use core::marker::PhantomData;
use core::ptr::null_mut;

use pg::list::{List, tag};
use pg::sys::{self, Node, Oid};

/// What an expression does with its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    /// A constant, or one of its arguments as it is.
    Plain,
    /// One of the statement's parameters.
    Parameter,
    /// A function or an operator.
    Call(Function),
    /// `current_date`, `localtimestamp` and their like, which follow from the transaction's start.
    Clock,
    /// A cast through text.
    ThroughText,
    /// Anything else.
    Other,
}

/// An expression.
///
/// # Invariants
///
/// It is an expression's node that stays as it is for `'a`.
#[derive(Clone, Copy)]
pub struct Expression<'a>(pub(super) *mut Node, PhantomData<&'a ()>);

impl<'a> Expression<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    pub(super) unsafe fn from_raw(node: *mut Node) -> Self {
        Self(node, PhantomData)
    }

    /// What it does, and to which arguments. Those of an `Other` are left out.
    pub fn parts(self) -> (Term, impl Iterator<Item = Self> + Clone + use<'a>) {
        let (node, none) = (self.0, (null_mut(), null_mut()));
        // SAFETY: The invariant, and each cast follows the tag.
        let (term, (one, many)) = unsafe {
            sys::check_stack_depth();
            match tag(node) {
                sys::T_Const => (Term::Plain, none),
                sys::T_Param if (*node.cast::<sys::Param>()).paramkind == sys::PARAM_EXTERN => {
                    (Term::Parameter, none)
                }
                sys::T_SQLValueFunction
                    if (*node.cast::<sys::SQLValueFunction>()).op
                        <= sys::SVFOP_LOCALTIMESTAMP_N =>
                {
                    (Term::Clock, none)
                }
                sys::T_FuncExpr => {
                    let it = &*node.cast::<sys::FuncExpr>();
                    (Term::Call(Function(it.funcid)), (null_mut(), it.args))
                }
                sys::T_OpExpr => {
                    let it = &*node.cast::<sys::OpExpr>();
                    (Term::Call(Function(it.opfuncid)), (null_mut(), it.args))
                }
                sys::T_CoerceViaIO => {
                    (Term::ThroughText, ((*node.cast::<sys::CoerceViaIO>()).arg, null_mut()))
                }
                sys::T_RelabelType => {
                    (Term::Plain, ((*node.cast::<sys::RelabelType>()).arg, null_mut()))
                }
                sys::T_CoalesceExpr => {
                    (Term::Plain, (null_mut(), (*node.cast::<sys::CoalesceExpr>()).args))
                }
                sys::T_MinMaxExpr => {
                    (Term::Plain, (null_mut(), (*node.cast::<sys::MinMaxExpr>()).args))
                }
                _ => (Term::Other, none),
            }
        };
        // SAFETY: The invariant holds for an expression's arguments too, and they are pointers.
        let many = unsafe { List::<'a>::from_raw(many).cells().iter().map(|it| it.ptr_value) };
        let all = (!one.is_null()).then_some(one.cast()).into_iter().chain(many);
        (term, all.map(|node| Self(node.cast(), PhantomData)))
    }

    /// The type of its result.
    pub fn result_type(self) -> Oid {
        // SAFETY: The invariant.
        unsafe { sys::exprType(self.0) }
    }

    /// The same, but a domain's is its base type, and any enum's is `anyenum`. This reads the catalogs.
    pub fn base_type(self) -> Oid {
        match self.result_type() {
            built_in @ ..sys::FirstGenbkiObjectId => built_in,
            // SAFETY: Both take any OID.
            other => unsafe {
                let base = sys::getBaseType(other);
                if sys::type_is_enum(base) { sys::ANYENUMOID } else { base }
            },
        }
    }
}

/// A function, by its OID.
#[derive(Clone, Copy, PartialEq)]
pub struct Function(pub Oid);

impl Function {
    /// Whether it is one of the C functions that are compiled into the server.
    pub fn is_built_in(self) -> bool {
        // SAFETY: It takes any OID.
        unsafe { sys::amapi_shim_is_built_in(self.0) }
    }

    /// One of `PROVOLATILE_*`. This reads the catalogs.
    pub fn volatility(self) -> u8 {
        // SAFETY: It takes any OID, and raises an error if there is no such function.
        unsafe { sys::func_volatile(self.0) as u8 }
    }
}
