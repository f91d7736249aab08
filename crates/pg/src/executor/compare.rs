//! Whether two scans' expressions compile to the same steps.
//!
//! A compiled expression reads whichever row is in its context, and knows no table. So this is the
//! server's `equal`, except that it ignores which table a column is of, and what only the planner
//! reads. It accepts only kinds of expression whose steps hold nothing of the node that they are for.

use crate::list::{List, tag};
use crate::relation::Columns;
use crate::sys::{self, Node};

/// A longer constant may take longer to compare than the scan takes to start.
const LONGEST_CONSTANT: usize = 16 << 10;

/// Why a scan cannot borrow.
#[derive(Clone, Copy, PartialEq)]
pub enum Unfit {
    /// Its expressions or its columns are not the lender's.
    Different,
    /// A subquery's state belongs to one node.
    Subquery,
    /// A whole-row reference remembers its table's row type.
    WholeRow,
    /// It has a kind of expression that is not known to be safe.
    Expression,
    /// Its table is not a heap.
    TableAm,
    /// It orders by an operator, such as `<->`, for which a node has more state.
    Ordering,
    /// It reads a `name` from an index, and converts that in memory which siblings share.
    NameColumn,
}

#[inline]
pub(super) fn require(alike: bool) -> Result<(), Unfit> {
    if alike { Ok(()) } else { Err(Unfit::Different) }
}

/// The columns of the two tables.
pub(super) struct Comparison<'a>(pub Columns<'a>, pub Columns<'a>);

impl Comparison<'_> {
    /// Compares two lists of expressions.
    #[inline]
    pub fn lists(&self, a: List, b: List) -> Result<(), Unfit> {
        require(a.cells().len() == b.cells().len())?;
        // SAFETY: The lists' invariant.
        a.items().zip(b.items()).try_for_each(|(a, b)| unsafe { self.nodes(a, b) })
    }

    /// Most nodes are leaves, so those are compared without a call.
    ///
    /// # Safety
    ///
    /// Each is null or a node of a plan's expression.
    #[inline(always)]
    unsafe fn nodes(&self, mut a: *mut Node, mut b: *mut Node) -> Result<(), Unfit> {
        if a.is_null() || b.is_null() {
            return require(a == b);
        }
        // SAFETY: The caller's promise, and each cast follows the tag.
        unsafe {
            if tag(a) == sys::T_TargetEntry && tag(b) == sys::T_TargetEntry {
                [a, b] = [a, b].map(|it| (*it.cast::<sys::TargetEntry>()).expr.cast());
            }
            require(tag(a) == tag(b))?;
            match tag(a) {
                sys::T_Var => self.columns(&*a.cast(), &*b.cast()),
                sys::T_Const => require(same_constant(&*a.cast(), &*b.cast())),
                _ => self.compounds(a, b),
            }
        }
    }

    #[inline]
    fn columns(&self, a: &sys::Var, b: &sys::Var) -> Result<(), Unfit> {
        require(a.varattno == b.varattno)?;
        if a.varattno == 0 {
            return Err(Unfit::WholeRow);
        }
        require(a.vartype == b.vartype && a.vartypmod == b.vartypmod)?;
        // The server checks a column's type only for the first row that an expression sees.
        let number = a.varattno as usize;
        require(a.varno == sys::INDEX_VAR || self.0.type_of(number) == self.1.type_of(number))
    }

    /// # Safety
    ///
    /// They are nodes of plans' expressions, with the same tag.
    unsafe fn compounds(&self, a: *mut Node, b: *mut Node) -> Result<(), Unfit> {
        macro_rules! alike {
            ($struct:ident: $($field:ident)*; $($child:ident)*) => {{
                let (a, b) = (&*a.cast::<sys::$struct>(), &*b.cast::<sys::$struct>());
                require(true $(&& a.$field == b.$field)*)?;
                $(self.child(a.$child.cast(), b.$child.cast())?;)*
                Ok(())
            }};
        }
        // SAFETY: The caller's promise, and each cast follows the tag.
        unsafe {
            match tag(a) {
                sys::T_OpExpr | sys::T_DistinctExpr | sys::T_NullIfExpr => {
                    alike!(OpExpr: opno opfuncid opresulttype inputcollid; args)
                }
                sys::T_FuncExpr => {
                    alike!(FuncExpr: funcid funcresulttype funcvariadic inputcollid; args)
                }
                sys::T_ScalarArrayOpExpr => {
                    alike!(ScalarArrayOpExpr: opno opfuncid hashfuncid negfuncid useOr inputcollid; args)
                }
                sys::T_Param => alike!(Param: paramkind paramid paramtype;),
                sys::T_BoolExpr => alike!(BoolExpr: boolop; args),
                sys::T_NullTest => alike!(NullTest: nulltesttype argisrow; arg),
                sys::T_BooleanTest => alike!(BooleanTest: booltesttype; arg),
                sys::T_RelabelType => alike!(RelabelType: resulttype resulttypmod; arg),
                sys::T_CoerceViaIO => alike!(CoerceViaIO: resulttype; arg),
                sys::T_CoerceToDomain => alike!(CoerceToDomain: resulttype resulttypmod; arg),
                sys::T_ArrayCoerceExpr => alike!(ArrayCoerceExpr: resulttype; arg elemexpr),
                sys::T_CaseExpr => alike!(CaseExpr: casetype; arg args defresult),
                sys::T_CaseWhen => alike!(CaseWhen: ; expr result),
                sys::T_CaseTestExpr => alike!(CaseTestExpr: typeId;),
                sys::T_CoalesceExpr => alike!(CoalesceExpr: coalescetype; args),
                sys::T_MinMaxExpr => alike!(MinMaxExpr: minmaxtype inputcollid op; args),
                sys::T_ArrayExpr => {
                    alike!(ArrayExpr: array_typeid element_typeid multidims; elements)
                }
                sys::T_RowExpr => alike!(RowExpr: row_typeid; args colnames),
                sys::T_FieldSelect => alike!(FieldSelect: fieldnum resulttype; arg),
                sys::T_RowCompareExpr => {
                    alike!(RowCompareExpr: cmptype; opnos opfamilies inputcollids largs rargs)
                }
                sys::T_SubscriptingRef => alike!(SubscriptingRef: refcontainertype refrestype;
                    refexpr refupperindexpr reflowerindexpr refassgnexpr),
                sys::T_SQLValueFunction => alike!(SQLValueFunction: op typmod;),
                sys::T_JsonValueExpr => alike!(JsonValueExpr: ; raw_expr formatted_expr format),
                sys::T_JsonIsPredicate => {
                    alike!(JsonIsPredicate: item_type unique_keys; expr format)
                }
                sys::T_JsonBehavior => alike!(JsonBehavior: btype coerce; expr),
                sys::T_JsonConstructorExpr => {
                    alike!(JsonConstructorExpr: type_ absent_on_null unique;
                    args func coercion returning)
                }
                sys::T_JsonExpr => {
                    alike!(JsonExpr: op use_io_coercion use_json_coercion wrapper omit_quotes;
                    formatted_expr format path_spec returning passing_names passing_values on_empty on_error)
                }
                // These have no column in them.
                sys::T_OidList | sys::T_String | sys::T_JsonFormat | sys::T_JsonReturning => {
                    require(sys::equal(a.cast(), b.cast()))
                }
                sys::T_SubPlan => Err(Unfit::Subquery),
                sys::T_ConvertRowtypeExpr => Err(Unfit::WholeRow),
                _ => Err(Unfit::Expression),
            }
        }
    }

    /// # Safety
    ///
    /// Each is null, or a node or a list of a plan's expression.
    #[inline(never)]
    unsafe fn child(&self, a: *mut Node, b: *mut Node) -> Result<(), Unfit> {
        // SAFETY: The caller's promise.
        unsafe {
            sys::check_stack_depth();
            if [a, b].iter().all(|&node| !node.is_null() && tag(node) == sys::T_List) {
                return self.lists(List::from_raw(a.cast()), List::from_raw(b.cast()));
            }
            self.nodes(a, b)
        }
    }
}

#[inline]
fn same_constant(a: &sys::Const, b: &sys::Const) -> bool {
    let is_short = |it: &sys::Const| {
        // SAFETY: A constant that is not null has a value of its type.
        unsafe { sys::datumGetSize(it.constvalue, false, it.constlen) <= LONGEST_CONSTANT }
    };
    // SAFETY: The same, and the types are equal.
    let same_bytes = || unsafe { sys::datumIsEqual(a.constvalue, b.constvalue, false, a.constlen) };
    a.consttype == b.consttype
        && a.constisnull == b.constisnull
        && (a.constisnull
            || a.constvalue == b.constvalue
            || (!a.constbyval && is_short(a) && same_bytes()))
}
