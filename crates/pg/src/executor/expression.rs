//! The functions that an expression calls.

use core::ffi::c_void;
use core::ptr::null_mut;

use crate::list::{List, tag};
use crate::sys::{self, Node, Oid};

/// Whether `object_access_hook` is set, as by pgaudit or sepgsql.
#[inline]
pub fn is_audited() -> bool {
    // SAFETY: One thread.
    unsafe { sys::object_access_hook }.is_some()
}

impl List<'_> {
    /// Whether any of its expressions calls a volatile function. This reads the catalogs.
    pub fn is_volatile(self) -> bool {
        // SAFETY: The invariant.
        !self.is_empty() && unsafe { sys::contain_volatile_functions(self.0.cast()) }
    }
}

/// The functions that compiling tells `object_access_hook` of, in its order.
///
/// # Invariants
///
/// It is a list of OIDs.
#[derive(Clone, Copy)]
pub struct Functions<'q>(List<'q>);

impl Functions<'_> {
    /// # Safety
    ///
    /// Each is null, or an expression or a list of them. The current memory context lasts for `'q`.
    pub(super) unsafe fn of(expressions: impl IntoIterator<Item = *mut Node>) -> Self {
        let mut found: *mut sys::List = null_mut();
        // SAFETY: The caller's promise.
        unsafe {
            for expression in expressions {
                collect(expression, (&raw mut found).cast());
            }
            Self(List::from_raw(found))
        }
    }

    /// `InvokeFunctionExecuteHook` for each.
    pub fn announce(self) {
        for cell in self.0.cells().iter().take_while(|_| is_audited()) {
            // SAFETY: The invariant, and the hook is set.
            unsafe { sys::RunFunctionExecuteHook(cell.oid_value) }
        }
    }
}

/// Follows `ExecInitExprRec`, and leaves to the server's walker whatever that visits in the same order.
///
/// # Safety
///
/// `node` is null, or an expression or a list of them. `found` points to a list of OIDs.
unsafe extern "C" fn collect(node: *mut Node, found: *mut c_void) -> bool {
    if node.is_null() {
        return false;
    }
    // SAFETY: The caller's promise, and each cast follows the tag.
    unsafe {
        let add = |function: Oid| {
            let list = found.cast::<*mut sys::List>();
            *list = sys::lappend_oid(*list, function);
        };
        let visit = |nodes: &[*mut Node]| nodes.iter().any(|&node| collect(node, found));
        match tag(node) {
            sys::T_FuncExpr => add((*node.cast::<sys::FuncExpr>()).funcid),
            sys::T_OpExpr | sys::T_DistinctExpr | sys::T_NullIfExpr => {
                add((*node.cast::<sys::OpExpr>()).opfuncid);
            }
            sys::T_ScalarArrayOpExpr => {
                let it = &*node.cast::<sys::ScalarArrayOpExpr>();
                add(if it.negfuncid != 0 { it.negfuncid } else { it.opfuncid });
                if it.hashfuncid != 0 {
                    add(it.hashfuncid);
                }
            }
            sys::T_SubscriptingRef => {
                let it = &*node.cast::<sys::SubscriptingRef>();
                let (upper, lower) = (it.refupperindexpr.cast(), it.reflowerindexpr.cast());
                return visit(&[it.refexpr.cast(), upper, lower, it.refassgnexpr.cast()]);
            }
            sys::T_RowCompareExpr => {
                let it = &*node.cast::<sys::RowCompareExpr>();
                let [left, right] = [it.largs, it.rargs].map(|list| List::from_raw(list).items());
                return left.zip(right).any(|(left, right)| visit(&[left, right]));
            }
            sys::T_JsonExpr => {
                let it = &*node.cast::<sys::JsonExpr>();
                visit(&[it.formatted_expr, it.path_spec, it.passing_values.cast()]);
                return visit(&[it.on_error.cast(), it.on_empty.cast()]);
            }
            sys::T_CoerceToDomain => {
                let it = &*node.cast::<sys::CoerceToDomain>();
                visit(&[it.arg.cast()]);
                // The context keeps a pointer to this, so it cannot be on the stack.
                let domain = sys::palloc(size_of::<sys::DomainConstraintRef>()).cast();
                sys::InitDomainConstraintRef(
                    it.resulttype,
                    domain,
                    crate::memory::current(),
                    false,
                );
                let checks = List::from_raw((*domain).constraints);
                let mut checks = checks.items::<sys::DomainConstraintState>();
                return checks.any(|check| visit(&[(*check).check_expr.cast()]));
            }
            _ => {}
        }
        sys::expression_tree_walker_impl(node, Some(collect), found)
    }
}
