//! Copying a plain expression for another table.

use core::ptr::null_mut;

use pg::list::{List, tag};
use pg::sys::{self, Node, Var};

/// A copy of one node, which shares what that points to.
///
/// # Safety
///
/// `node` is valid.
#[inline]
pub(super) unsafe fn duplicate<T>(node: *const T) -> *mut T {
    // SAFETY: The caller's promise, and palloc aligns for any node.
    unsafe {
        let copy = sys::palloc(size_of::<T>()).cast::<T>();
        copy.copy_from_nonoverlapping(node, 1);
        copy
    }
}

/// Expands `$inner` or `$leaf` with `$it` as the node's own struct, and `$child` as its one subtree.
macro_rules! by_kind {
    ($node:ident, |$it:ident, $child:ident| $inner:expr, $leaf:expr, $($rest:tt)*) => {
        by_kind!(@arms $node $it $child [$inner] [$leaf] [$($rest)*]
            T_OpExpr OpExpr args, T_FuncExpr FuncExpr args, T_ScalarArrayOpExpr ScalarArrayOpExpr args,
            T_RelabelType RelabelType arg, T_CoerceViaIO CoerceViaIO arg, T_NullTest NullTest arg;
            T_Const Const, T_Param Param, T_SQLValueFunction SQLValueFunction)
    };
    (@arms $node:ident $it:ident $child:ident [$inner:expr] [$leaf:expr] [$($rest:tt)*]
        $($tag:ident $struct:ident $field:ident),*; $($leaf_tag:ident $leaf_struct:ident),*) => {
        match tag($node) {
            $(sys::$tag => {
                let $it = $node.cast::<sys::$struct>();
                let $child = |it: *mut sys::$struct| (&raw mut (*it).$field).cast::<*mut Node>();
                $inner
            })*
            $(sys::$leaf_tag => {
                let $it = $node.cast::<sys::$leaf_struct>();
                $leaf
            })*
            $($rest)*
        }
    };
}

/// Whether [`copy_for`] knows every node of it, and its columns are all ordinary ones of `table`.
///
/// # Safety
///
/// `node` is null, or an expression or a list of them.
pub(super) unsafe fn is_plain(node: *mut Node, table: i32) -> bool {
    if node.is_null() {
        return true;
    }
    // SAFETY: The caller's promise, and each cast follows the tag. The server has copied the same
    // tree with larger stack frames.
    unsafe {
        by_kind!(node, |it, child| is_plain(*child(it), table), !it.is_null(),
            sys::T_List => List::from_raw(node.cast()).items().all(|item| is_plain(item, table)),
            sys::T_Var => is_column_of(&*node.cast(), table),
            _ => false,
        )
    }
}

/// A copy whose columns are those of `table`.
///
/// # Safety
///
/// `node` [is plain](is_plain).
pub(super) unsafe fn copy_for(node: *mut Node, table: i32) -> *mut Node {
    if node.is_null() {
        return node;
    }
    // SAFETY: As for `is_plain`.
    unsafe {
        by_kind!(node, |it, child| {
                let copy = duplicate(it);
                *child(copy) = copy_for(*child(it), table);
                copy.cast()
            },
            duplicate(it).cast(),
            sys::T_List => {
                let copies = List::from_raw(node.cast()).items().map(|item| copy_for(item, table));
                copies.fold(null_mut(), |list, copy| sys::lappend(list, copy.cast())).cast()
            }
            _ => {
                let column = duplicate(node.cast::<Var>());
                ((*column).varno, (*column).varnosyn) = (table, table as u32);
                column.cast()
            }
        )
    }
}

#[inline]
fn is_column_of(column: &Var, table: i32) -> bool {
    column.varno == table
        && column.varattno > 0
        && column.varlevelsup == 0
        && column.varnullingrels.is_null()
        && column.varreturningtype == sys::VAR_RETURNING_DEFAULT
}

/// The child's column for an ordinary one of its parent's, or null in any other case.
///
/// # Safety
///
/// Both are valid.
#[inline]
pub unsafe fn translate_column(column: *const Var, link: *const sys::AppendRelInfo) -> *mut Var {
    // SAFETY: The caller's promise, and the cast follows the tag.
    unsafe {
        if !is_column_of(&*column, (*link).parent_relid as i32) {
            return null_mut();
        }
        let translated = List::from_raw((*link).translated_vars).cells();
        match translated.get((*column).varattno as usize - 1).map(|it| it.ptr_value.cast::<Var>()) {
            Some(it)
                if !it.is_null()
                    && tag(it) == sys::T_Var
                    && is_column_of(&*it, (*link).child_relid as i32) =>
            {
                duplicate(it)
            }
            _ => null_mut(),
        }
    }
}
