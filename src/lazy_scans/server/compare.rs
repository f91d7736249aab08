//! Whether two scans' expressions compile to the same steps.
//!
//! A compiled expression reads whichever row is in its context, and knows no table. So this is the
//! server's `equal`, except that it ignores which table a column is of. It accepts only kinds of
//! expression whose steps hold nothing of the node that they are for.
//!
//! Every field of a node is compared, unless it is left out under a reason. One that is neither
//! stops the build.

use core::ffi::{CStr, c_char};

use crate::lazy_scans::reason::StockReason;
use pg::node::{List, tag};
use pg::sys::{self, Node};
use pg::tuple_desc::TupleDesc;

/// A longer constant may take longer to compare than the scan takes to start.
const LONGEST_CONSTANT: usize = 16 << 10;

pub(super) fn require(alike: bool) -> Result<(), StockReason> {
    if alike { Ok(()) } else { Err(StockReason::Different) }
}

/// Compares two nodes of a struct, and returns from the function if they differ. Fields are compared
/// by value, or as subtrees, or not at all for one of these reasons:
///
/// - `tag`: the caller has compared it.
/// - `position`: it is a place in the query's text.
/// - `printing`: it says only how to write the expression as SQL.
/// - `planning`: only the parser and the planner read it, or it describes the query's own result.
/// - `caller`: the caller compares it in a way of its own.
macro_rules! compare {
    ($self:ident, $a:ident, $b:ident as $struct:ident {
        values: $($value:ident)*;
        $(subtrees: $($subtree:ident)*;)?
        tag: $tag:ident;
        $(position: $($position:ident)*;)?
        $(printing: $($printing:ident)*;)?
        $(planning: $($planning:ident)*;)?
        $(caller: $($caller:ident)*;)?
    }) => {{
        let (a, b) = (&*$a.cast::<sys::$struct>(), &*$b.cast::<sys::$struct>());
        // Without `..`, this pattern must name every field.
        let sys::$struct {
            $tag: _, $($value: _,)* $($($subtree: _,)*)? $($($position: _,)*)?
            $($($printing: _,)*)? $($($planning: _,)*)? $($($caller: _,)*)?
        } = a;
        require(true $(&& a.$value == b.$value)*)?;
        $($($self.child(a.$subtree.cast(), b.$subtree.cast())?;)*)?
        (a, b)
    }};
}

/// The columns of the two tables.
pub(super) struct Comparison<'a>(pub TupleDesc<'a>, pub TupleDesc<'a>);

impl Comparison<'_> {
    /// Compares two lists of expressions.
    pub fn lists(&self, a: List, b: List) -> Result<(), StockReason> {
        require(a.len() == b.len())?;
        // SAFETY: Both are lists of a plan's expressions.
        a.items().zip(b.items()).try_for_each(|(a, b)| unsafe { self.nodes(a, b) })
    }

    /// Most nodes are leaves, so those are compared without a call.
    ///
    /// # Safety
    ///
    /// Each is null or a node of a plan's expression.
    #[inline(always)]
    unsafe fn nodes(&self, mut a: *mut Node, mut b: *mut Node) -> Result<(), StockReason> {
        if a.is_null() || b.is_null() {
            return require(a == b);
        }
        // SAFETY: Both are nodes of a plan, and each cast follows the tag.
        unsafe {
            if tag(a) == sys::T_TargetEntry && tag(b) == sys::T_TargetEntry {
                let (ours, theirs) = compare!(self, a, b as TargetEntry {
                    values: resno resjunk;
                    tag: xpr;
                    planning: ressortgroupref resorigtbl resorigcol;
                    caller: expr resname;
                });
                require(same_name(ours.resname, theirs.resname))?;
                (a, b) = (ours.expr.cast(), theirs.expr.cast());
            }
            require(tag(a) == tag(b))?;
            match tag(a) {
                sys::T_Var => self.columns(a, b),
                sys::T_Const => constants(a, b),
                _ => self.compounds(a, b),
            }
        }
    }

    /// # Safety
    ///
    /// They are `Var`s of the two scans.
    #[inline]
    unsafe fn columns(&self, a: *mut Node, b: *mut Node) -> Result<(), StockReason> {
        // SAFETY: Both are `Var`s.
        unsafe {
            // A whole row has its own table's type.
            if [a, b].iter().all(|&it| (*it.cast::<sys::Var>()).varattno == 0) {
                return Err(StockReason::WholeRow);
            }
            let (a, b) = compare!(self, a, b as Var {
                values: varattno vartype vartypmod varcollid varlevelsup varreturningtype;
                tag: xpr;
                position: location;
                printing: varnosyn varattnosyn;
                planning: varnullingrels;
                caller: varno;
            });
            // Each is of its own table, or else of its own index, whose columns the caller compares.
            if a.varno < 0 || b.varno < 0 {
                return require(a.varno == b.varno);
            }
            // The server checks a column's type only for the first row that an expression sees.
            let number = a.varattno as usize;
            require(self.0.type_of(number) == self.1.type_of(number))
        }
    }

    /// # Safety
    ///
    /// They are nodes of plans' expressions, with the same tag.
    unsafe fn compounds(&self, a: *mut Node, b: *mut Node) -> Result<(), StockReason> {
        macro_rules! alike {
            ($struct:ident $fields:tt) => {{
                compare!(self, a, b as $struct $fields);
                Ok(())
            }};
        }
        // SAFETY: Both have the tag that each cast follows.
        unsafe {
            match tag(a) {
                sys::T_OpExpr | sys::T_DistinctExpr | sys::T_NullIfExpr => alike!(OpExpr {
                    values: opno opfuncid opresulttype opretset opcollid inputcollid;
                    subtrees: args; tag: xpr; position: location;
                }),
                sys::T_FuncExpr => alike!(FuncExpr {
                    values: funcid funcresulttype funcretset funcvariadic funccollid inputcollid;
                    subtrees: args; tag: xpr; position: location; printing: funcformat;
                }),
                sys::T_ScalarArrayOpExpr => alike!(ScalarArrayOpExpr {
                    values: opno opfuncid hashfuncid negfuncid useOr inputcollid;
                    subtrees: args; tag: xpr; position: location;
                }),
                sys::T_Param => alike!(Param {
                    values: paramkind paramid paramtype paramtypmod paramcollid;
                    tag: xpr; position: location;
                }),
                sys::T_BoolExpr => alike!(BoolExpr {
                    values: boolop; subtrees: args; tag: xpr; position: location;
                }),
                sys::T_NullTest => alike!(NullTest {
                    values: nulltesttype argisrow; subtrees: arg; tag: xpr; position: location;
                }),
                sys::T_BooleanTest => alike!(BooleanTest {
                    values: booltesttype; subtrees: arg; tag: xpr; position: location;
                }),
                sys::T_RelabelType => alike!(RelabelType {
                    values: resulttype resulttypmod resultcollid;
                    subtrees: arg; tag: xpr; position: location; printing: relabelformat;
                }),
                sys::T_CoerceViaIO => alike!(CoerceViaIO {
                    values: resulttype resultcollid;
                    subtrees: arg; tag: xpr; position: location; printing: coerceformat;
                }),
                sys::T_CoerceToDomain => alike!(CoerceToDomain {
                    values: resulttype resulttypmod resultcollid;
                    subtrees: arg; tag: xpr; position: location; printing: coercionformat;
                }),
                sys::T_ArrayCoerceExpr => alike!(ArrayCoerceExpr {
                    values: resulttype resulttypmod resultcollid;
                    subtrees: arg elemexpr; tag: xpr; position: location; printing: coerceformat;
                }),
                sys::T_CaseExpr => alike!(CaseExpr {
                    values: casetype casecollid;
                    subtrees: arg args defresult; tag: xpr; position: location;
                }),
                sys::T_CaseWhen => alike!(CaseWhen {
                    values: ; subtrees: expr result; tag: xpr; position: location;
                }),
                sys::T_CaseTestExpr => alike!(CaseTestExpr {
                    values: typeId typeMod collation; tag: xpr;
                }),
                sys::T_CoalesceExpr => alike!(CoalesceExpr {
                    values: coalescetype coalescecollid; subtrees: args; tag: xpr; position: location;
                }),
                sys::T_MinMaxExpr => alike!(MinMaxExpr {
                    values: minmaxtype minmaxcollid inputcollid op;
                    subtrees: args; tag: xpr; position: location;
                }),
                sys::T_ArrayExpr => alike!(ArrayExpr {
                    values: array_typeid array_collid element_typeid multidims;
                    subtrees: elements; tag: xpr; position: list_start list_end location;
                }),
                sys::T_RowExpr => alike!(RowExpr {
                    values: row_typeid;
                    subtrees: args colnames; tag: xpr; position: location; printing: row_format;
                }),
                sys::T_FieldSelect => alike!(FieldSelect {
                    values: fieldnum resulttype resulttypmod resultcollid; subtrees: arg; tag: xpr;
                }),
                sys::T_RowCompareExpr => alike!(RowCompareExpr {
                    values: cmptype; subtrees: opnos opfamilies inputcollids largs rargs; tag: xpr;
                }),
                sys::T_SubscriptingRef => alike!(SubscriptingRef {
                    values: refcontainertype refelemtype refrestype reftypmod refcollid;
                    subtrees: refexpr refupperindexpr reflowerindexpr refassgnexpr; tag: xpr;
                }),
                sys::T_SQLValueFunction => alike!(SQLValueFunction {
                    values: op type_ typmod; tag: xpr; position: location;
                }),
                sys::T_JsonValueExpr => alike!(JsonValueExpr {
                    values: ; subtrees: raw_expr formatted_expr format; tag: type_;
                }),
                sys::T_JsonIsPredicate => alike!(JsonIsPredicate {
                    values: item_type unique_keys; subtrees: expr format; tag: type_; position: location;
                }),
                sys::T_JsonBehavior => alike!(JsonBehavior {
                    values: btype coerce; subtrees: expr; tag: type_; position: location;
                }),
                sys::T_JsonConstructorExpr => alike!(JsonConstructorExpr {
                    values: type_ absent_on_null unique;
                    subtrees: args func coercion returning; tag: xpr; position: location;
                }),
                sys::T_JsonExpr => {
                    let (a, b) = compare!(self, a, b as JsonExpr {
                        values: op use_io_coercion use_json_coercion wrapper omit_quotes collation;
                        subtrees: formatted_expr format path_spec returning passing_names passing_values
                            on_empty on_error;
                        tag: xpr; position: location; caller: column_name;
                    });
                    require(same_name(a.column_name, b.column_name))
                }
                // These have no column in them.
                sys::T_OidList | sys::T_String | sys::T_JsonFormat | sys::T_JsonReturning => {
                    require(sys::equal(a.cast(), b.cast()))
                }
                sys::T_SubPlan => Err(StockReason::Subquery),
                sys::T_ConvertRowtypeExpr => Err(StockReason::WholeRow),
                _ => Err(StockReason::Expression),
            }
        }
    }

    /// # Safety
    ///
    /// Each is null, or a node or a list of a plan's expression.
    #[inline(never)]
    unsafe fn child(&self, a: *mut Node, b: *mut Node) -> Result<(), StockReason> {
        // SAFETY: Each is null or a node, and a list's elements are nodes too.
        unsafe {
            sys::check_stack_depth();
            if [a, b].iter().all(|&node| !node.is_null() && tag(node) == sys::T_List) {
                return self.lists(List::from_raw(a.cast()), List::from_raw(b.cast()));
            }
            self.nodes(a, b)
        }
    }
}

/// # Safety
///
/// They are `Const`s.
#[inline]
unsafe fn constants(a: *mut Node, b: *mut Node) -> Result<(), StockReason> {
    // SAFETY: Both are `Const`s. One that is not null has a value of its type, which both have.
    unsafe {
        let (a, b) = compare!(self, a, b as Const {
            values: consttype consttypmod constcollid constlen constbyval constisnull;
            tag: xpr;
            position: location;
            caller: constvalue;
        });
        let same_bytes = || {
            sys::datumGetSize(a.constvalue, false, a.constlen) <= LONGEST_CONSTANT
                && sys::datumIsEqual(a.constvalue, b.constvalue, false, a.constlen)
        };
        require(a.constisnull || a.constvalue == b.constvalue || (!a.constbyval && same_bytes()))
    }
}

/// # Safety
///
/// Each is null or a C string.
unsafe fn same_name(a: *const c_char, b: *const c_char) -> bool {
    // SAFETY: Neither is null, so both end in NUL.
    a == b || (!a.is_null() && !b.is_null() && unsafe { CStr::from_ptr(a) == CStr::from_ptr(b) })
}
