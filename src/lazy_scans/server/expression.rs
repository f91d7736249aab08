//! The functions that an expression calls.

use core::ffi::{CStr, c_int, c_void};
use core::ptr::null_mut;

use pg::list::{List, tag};
use pg::sys::{self, Node, Oid};

use crate::lazy_scans::reason::Reason;

/// Why scans must not share these expressions, if a function in them forbids that. This reads the catalogs.
pub fn function_obstacle(expressions: List) -> Option<Reason> {
    let mut found = None;
    // SAFETY: The list's invariant, and `found` outlasts the walk.
    unsafe { find_obstacle(expressions.as_ptr().cast(), (&raw mut found).cast()) };
    found
}

/// Also looks into the constraints of domains, which are compiled in line.
///
/// # Safety
///
/// `node` is null, or an expression or a list of them. `found` points to an `Option<Reason>`.
unsafe extern "C" fn find_obstacle(node: *mut Node, found: *mut c_void) -> bool {
    extern "C" fn is_volatile(function: Oid, _: *mut c_void) -> bool {
        // SAFETY: It takes any OID, and raises an error if there is no such function.
        unsafe { sys::func_volatile(function) as u8 == sys::PROVOLATILE_VOLATILE }
    }
    extern "C" fn is_foreign(function: Oid, _: *mut c_void) -> bool {
        is_foreign_c(function)
    }
    if node.is_null() {
        return false;
    }
    // SAFETY: The walker passes only such nodes, and the cast follows the tag.
    unsafe {
        let calls = |test| sys::check_functions_in_node(node, Some(test), null_mut());
        let reason = match tag(node) {
            sys::T_Var | sys::T_Const | sys::T_Param => return false,
            sys::T_List | sys::T_TargetEntry => None,
            sys::T_CoerceToDomain => {
                let mut checks = checks_of((*node.cast::<sys::CoerceToDomain>()).resulttype);
                if checks.any(|check| find_obstacle(check, found)) {
                    return true;
                }
                None
            }
            // Siblings share `fn_extra`, in which such a function may count its calls.
            _ if calls(is_volatile) => Some(Reason::Volatile),
            // They share `fn_expr` too, in which such a function would find the lender's table.
            _ if calls(is_foreign) && sys::contain_var_clause(node) => Some(Reason::CFunction),
            _ => None,
        };
        *found.cast() = reason;
        reason.is_some() || sys::expression_tree_walker_impl(node, Some(find_obstacle), found)
    }
}

/// PostgreSQL's own libraries whose functions take values. They read `fn_expr` only for types and constants.
const CONTRIB: [&[u8]; 16] = [
    b"_int",
    b"btree_gin",
    b"btree_gist",
    b"citext",
    b"cube",
    b"earthdistance",
    b"fuzzystrmatch",
    b"hstore",
    b"isn",
    b"ltree",
    b"pg_trgm",
    b"pgcrypto",
    b"pgxml",
    b"seg",
    b"unaccent",
    b"uuid-ossp",
];

/// Whether the function is in a shared library that is not one of those.
fn is_foreign_c(function: Oid) -> bool {
    // SAFETY: The row is one of pg_proc, and stays pinned until released. `probin` is a text.
    unsafe {
        if sys::amapi_shim_is_built_in(function) {
            return false;
        }
        let tuple = sys::SearchSysCache1(sys::PROCOID as c_int, function as sys::Datum);
        if tuple.is_null() {
            return true;
        }
        let language = (*sys::amapi_shim_getstruct(tuple).cast::<sys::FormData_pg_proc>()).prolang;
        let is_foreign = language == sys::ClanguageId && {
            let column = sys::Anum_pg_proc_probin as sys::AttrNumber;
            let file = sys::SysCacheGetAttrNotNull(sys::PROCOID as c_int, tuple, column);
            let file = CStr::from_ptr(sys::text_to_cstring(file as *const sys::text)).to_bytes();
            !CONTRIB.contains(&file.strip_prefix(b"$libdir/").unwrap_or(file))
        };
        sys::ReleaseSysCache(tuple);
        is_foreign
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
