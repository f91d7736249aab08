//! Whether compiling an expression can wait, or be left out, without anyone noticing.
//!
//! Compiling checks `EXECUTE` on each function, so that check is made here instead. Only kinds of
//! node whose compilation is known to have no other effect are accepted.

use pg::nodes::{items, tag};
use pg::sys::{self, Node, Oid};

/// In rising order of freedom.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Stock must compile it, and raises any error that is due.
    Now,
    /// It would compile now, but has a function that may be dropped or replaced by later.
    NowOrNever,
    Later,
}

/// The functions that the current user was last found to be allowed to call.
#[derive(Default)]
pub struct Allowed([Oid; 8]);

impl Allowed {
    /// # Safety
    ///
    /// `list` is a list of a plan's expressions.
    pub unsafe fn judge(&mut self, list: *mut sys::List) -> Verdict {
        // SAFETY: The caller's promise.
        unsafe { items(list).map(|node| self.judge_one(node)).min().unwrap_or(Verdict::Later) }
    }

    /// # Safety
    ///
    /// `node` is a plan's expression, or null.
    #[inline(always)]
    unsafe fn judge_one(&mut self, mut node: *mut Node) -> Verdict {
        // SAFETY: Each cast follows the tag.
        unsafe {
            while !node.is_null() {
                node = match tag(node) {
                    sys::T_TargetEntry => (*node.cast::<sys::TargetEntry>()).expr.cast(),
                    sys::T_RelabelType => (*node.cast::<sys::RelabelType>()).arg.cast(),
                    // A whole row looks at the plan's state as it is compiled.
                    sys::T_Var if (*node.cast::<sys::Var>()).varattno == 0 => return Verdict::Now,
                    sys::T_Var | sys::T_Const => break,
                    _ => return self.judge_compound(node),
                };
            }
            Verdict::Later
        }
    }

    /// # Safety
    ///
    /// `node` is a plan's expression.
    unsafe fn judge_compound(&mut self, node: *mut Node) -> Verdict {
        // SAFETY: Each cast follows the tag.
        unsafe {
            sys::check_stack_depth();
            let (functions, arguments) = match tag(node) {
                sys::T_OpExpr | sys::T_DistinctExpr | sys::T_NullIfExpr => {
                    let call = &*node.cast::<sys::OpExpr>();
                    (&[call.opfuncid][..], call.args)
                }
                sys::T_FuncExpr => {
                    let call = &*node.cast::<sys::FuncExpr>();
                    (&[call.funcid][..], call.args)
                }
                sys::T_ScalarArrayOpExpr => {
                    let call = &*node.cast::<sys::ScalarArrayOpExpr>();
                    (&[call.opfuncid, call.negfuncid, call.hashfuncid][..], call.args)
                }
                sys::T_BoolExpr => (&[][..], (*node.cast::<sys::BoolExpr>()).args),
                sys::T_CoalesceExpr => (&[][..], (*node.cast::<sys::CoalesceExpr>()).args),
                sys::T_NullTest => {
                    return self.judge_one((*node.cast::<sys::NullTest>()).arg.cast());
                }
                sys::T_BooleanTest => {
                    return self.judge_one((*node.cast::<sys::BooleanTest>()).arg.cast());
                }
                sys::T_ArrayExpr => {
                    let array = &*node.cast::<sys::ArrayExpr>();
                    return self.judge(array.elements).min(lasts(array.element_typeid));
                }
                sys::T_RowCompareExpr => {
                    let rows = &*node.cast::<sys::RowCompareExpr>();
                    return self
                        .judge(rows.largs)
                        .min(self.judge(rows.rargs))
                        .min(Verdict::NowOrNever);
                }
                sys::T_Param | sys::T_SQLValueFunction => return Verdict::Later,
                _ => return Verdict::Now,
            };
            let verdict = self.judge(arguments);
            functions.iter().fold(verdict, |verdict, &oid| verdict.min(self.judge_function(oid)))
        }
    }

    fn judge_function(&mut self, function: Oid) -> Verdict {
        // This also passes 0, which stands for no function.
        if function != 0 && !self.0.contains(&function) {
            // SAFETY: It takes any OID, and one that is gone is left for stock to report.
            let refused = unsafe {
                let (user, mut gone) = (sys::GetUserId(), false);
                let (catalog, execute) = (sys::ProcedureRelationId, sys::ACL_EXECUTE.into());
                sys::object_aclcheck_ext(catalog, function, user, execute, &mut gone)
                    != sys::ACLCHECK_OK
            };
            if refused {
                return Verdict::Now;
            }
            self.0.rotate_right(1);
            self.0[0] = function;
        }
        lasts(function)
    }
}

/// Only built-in objects are sure to be the same later on.
fn lasts(object: Oid) -> Verdict {
    if object < sys::FirstUnpinnedObjectId { Verdict::Later } else { Verdict::NowOrNever }
}
