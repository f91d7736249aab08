//! The functions that an expression calls.

use core::ffi::c_void;
use core::ptr::null_mut;

use pg::list::{List, tag};
use pg::sys::{self, Node, Oid};

/// Whether any of these expressions calls a volatile function. This reads the catalogs.
pub fn is_volatile(expressions: List) -> bool {
    // SAFETY: The list's invariant.
    unsafe { calls_volatile(expressions.as_ptr().cast(), null_mut()) }
}

/// `contain_volatile_functions`, but also in the constraints of domains, which are compiled in line.
///
/// # Safety
///
/// `node` is null, or an expression or a list of them.
unsafe extern "C" fn calls_volatile(node: *mut Node, nothing: *mut c_void) -> bool {
    extern "C" fn is_volatile(function: Oid, _: *mut c_void) -> bool {
        // SAFETY: It takes any OID, and raises an error if there is no such function.
        unsafe { sys::func_volatile(function) as u8 == sys::PROVOLATILE_VOLATILE }
    }
    if node.is_null() {
        return false;
    }
    // SAFETY: The caller's promise, and the cast follows the tag.
    unsafe {
        let itself = match tag(node) {
            sys::T_Var | sys::T_Const | sys::T_Param => return false,
            sys::T_CoerceToDomain => checks_of((*node.cast::<sys::CoerceToDomain>()).resulttype)
                .any(|check| calls_volatile(check, nothing)),
            _ => sys::check_functions_in_node(node, Some(is_volatile), nothing),
        };
        itself || sys::expression_tree_walker_impl(node, Some(calls_volatile), nothing)
    }
}

/// The expression of each of a domain's constraints, which is null for `NOT NULL`. They last as long as
/// the current memory context. This reads the catalogs, and may run a query.
fn checks_of(domain: Oid) -> impl Iterator<Item = *mut Node> {
    // SAFETY: The server fills the struct in. The context keeps a pointer to that, so it cannot be on the
    // stack, and through it holds on to the constraints.
    unsafe {
        let all = sys::palloc(size_of::<sys::DomainConstraintRef>()).cast();
        sys::InitDomainConstraintRef(domain, all, pg::memory::current(), false);
        let checks = List::from_raw((*all).constraints).items::<sys::DomainConstraintState>();
        checks.map(|check| (*check).check_expr.cast())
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
        for cell in self.0.cells().iter().take_while(|_| pg::is_audited()) {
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
                return checks_of(it.resulttype).any(|check| visit(&[check]));
            }
            _ => {}
        }
        sys::expression_tree_walker_impl(node, Some(collect), found)
    }
}
