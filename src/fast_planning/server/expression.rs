//! Copying a plain expression for another table.

use core::ptr::{from_mut, null_mut};

use pg::memory::Context;
use pg::node::{self, List, list_of, tag};
use pg::sys::{self, Node, Var};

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
    // SAFETY: Each cast follows the tag. The server has copied the same tree with larger stack frames, so the stack
    // has room.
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
/// `node` [is plain](is_plain), and `context` is the current one.
pub(super) unsafe fn copy_for(node: *mut Node, table: i32, context: Context) -> *mut Node {
    if node.is_null() {
        return node;
    }
    // SAFETY: Each cast follows the tag, and `is_plain` has found that any other node is a `Var`.
    unsafe {
        by_kind!(node, |it, child| {
                let copy = from_mut(context.copy(&*it));
                *child(copy) = copy_for(*child(it), table, context);
                copy.cast()
            },
            from_mut(context.copy(&*it)).cast(),
            sys::T_List => {
                list_of(List::from_raw(node.cast()).items().map(|item| copy_for(item, table, context))).cast()
            }
            _ => {
                let column = from_mut(context.copy(&*node.cast::<Var>()));
                ((*column).varno, (*column).varnosyn) = (table, table as u32);
                column.cast()
            }
        )
    }
}

fn is_column_of(column: &Var, table: i32) -> bool {
    column.varno == table
        && column.varattno > 0
        && column.varlevelsup == 0
        && column.varnullingrels.is_null()
        && column.varreturningtype == sys::VAR_RETURNING_DEFAULT
}

/// The child's column for an ordinary one of its parent's, in the current memory context, or null in any other case.
///
/// # Safety
///
/// Both are valid.
#[inline]
pub unsafe fn translate_column(column: *const Var, link: *const sys::AppendRelInfo) -> *mut Var {
    // SAFETY: Both structs are valid, and the list has a node or null for each of the parent's columns.
    unsafe {
        if !is_column_of(&*column, (*link).parent_relid as i32) {
            return null_mut();
        }
        let translated = List::from_raw((*link).translated_vars)
            .items::<Node>()
            .nth((*column).varattno as usize - 1);
        match translated.and_then(|it| node::cast::<Var>(it)) {
            Some(it) if is_column_of(it, (*link).child_relid as i32) => Context::current().copy(it),
            _ => null_mut(),
        }
    }
}
