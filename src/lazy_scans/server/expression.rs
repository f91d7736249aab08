//! The functions that an expression calls.

use core::ffi::{CStr, c_int, c_void};
use core::ptr::null_mut;

use pg::expression;
use pg::memory::Context;
use pg::node::{List, tag, walk};
use pg::sys::{self, Node, Oid};

use crate::lazy_scans::reason::StockReason;

/// Why scans must not share these expressions, if a function in them forbids that. This reads the catalogs.
pub fn function_obstacle(expressions: List) -> Option<StockReason> {
    // SAFETY: The list is of expressions.
    unsafe { find_obstacle(expressions.as_ptr().cast()) }
}

/// Also looks into the constraints of domains, which are compiled in line.
///
/// # Safety
///
/// `node` is null, or an expression or a list of them.
unsafe fn find_obstacle(node: *mut Node) -> Option<StockReason> {
    extern "C" fn is_volatile(function: Oid, _: *mut c_void) -> bool {
        expression::volatility(function) == sys::PROVOLATILE_VOLATILE
    }
    if node.is_null() {
        return None;
    }
    // SAFETY: The walker passes only such nodes, and the cast follows the tag.
    unsafe {
        let calls = |test| sys::check_functions_in_node(node, Some(test), null_mut());
        let mut reason = match tag(node) {
            sys::T_Var | sys::T_Const | sys::T_Param => return None,
            sys::T_List | sys::T_TargetEntry => None,
            sys::T_CoerceToDomain => {
                checks_of(&*node.cast()).find_map(|check| find_obstacle(check))
            }
            // Siblings share `fn_extra`, in which such a function may count its calls.
            _ if calls(is_volatile) => Some(StockReason::Volatile),
            // They share `fn_expr` too, in which such a function would find the template's table.
            _ if calls(is_foreign_c) && sys::contain_var_clause(node) => {
                Some(StockReason::CFunction)
            }
            _ => None,
        };
        walk(node, |child| {
            reason = reason.or_else(|| find_obstacle(child));
            reason.is_some()
        });
        reason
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
extern "C" fn is_foreign_c(function: Oid, _: *mut c_void) -> bool {
    // SAFETY: The row is one of pg_proc, and stays pinned until released. `probin` is a text.
    unsafe {
        if expression::is_built_in(function) {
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

/// The expression of each of a domain's constraints, which is null for `NOT NULL`. This reads the catalogs, and may
/// run a query.
///
/// # Safety
///
/// The current memory context outlasts the result.
unsafe fn checks_of(cast: &sys::CoerceToDomain) -> impl Iterator<Item = *mut Node> {
    // SAFETY: The server fills the struct in. The context keeps a pointer to that, so it cannot be on the
    // stack, and through it holds on to the constraints.
    unsafe {
        let all = sys::palloc(size_of::<sys::DomainConstraintRef>()).cast();
        sys::InitDomainConstraintRef(cast.resulttype, all, sys::CurrentMemoryContext, false);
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

impl<'q> Functions<'q> {
    /// # Safety
    ///
    /// Each is null, or an expression or a list of them.
    pub(super) unsafe fn of(
        expressions: impl IntoIterator<Item = *mut Node>,
        context: Context<'q>,
    ) -> Self {
        let mut found: *mut sys::List = null_mut();
        // SAFETY: Each is an expression or a list of them, and the new list is in `context`.
        context.make_current(|| unsafe {
            for expression in expressions {
                collect(expression, (&raw mut found).cast());
            }
            Self(List::from_raw(found))
        })
    }

    /// `InvokeFunctionExecuteHook` for each.
    pub fn announce(self) {
        for function in self.0.oids().take_while(|_| pg::is_audited()) {
            // SAFETY: The hook is set, and takes any function.
            unsafe { sys::RunFunctionExecuteHook(function) }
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
    // SAFETY: `found` points to a list of OIDs, and each cast follows the tag.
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
                return checks_of(it).any(|check| visit(&[check]));
            }
            _ => {}
        }
        sys::expression_tree_walker_impl(node, Some(collect), found)
    }
}
