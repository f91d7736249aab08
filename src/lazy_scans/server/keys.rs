//! A borrower's scan keys. They depend only on their expressions and on the index's operator
//! families, so they can mostly be copied from the lender.

use core::ptr::null_mut;
use core::slice;

use super::index::IndexNode;
use pg::list::{List, tag};
use pg::sys;

/// What siblings can share of a lender's keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shared {
    /// Each compiles its own. A row comparison points to more keys, which a btree rewrites, and a
    /// computed value that is passed by reference may point into its expression's state.
    Nothing,
    /// Each needs its own context. A rescan empties that, and a parameter may be detoasted in it.
    Keys,
    /// Every value is a constant or is passed by value.
    KeysAndContext,
}

impl IndexNode {
    /// # Safety
    ///
    /// The node is started, and does not run while the result is used.
    pub unsafe fn computed_keys<'a>(self) -> &'a [sys::IndexRuntimeKeyInfo] {
        // SAFETY: The caller's promise.
        unsafe { array(*self.runtime_keys(), *self.runtime_key_count()) }
    }

    /// This reads the catalogs.
    ///
    /// # Safety
    ///
    /// The node is started, and has not run.
    pub unsafe fn shared_keys(self) -> Shared {
        // SAFETY: The caller's promise.
        unsafe {
            let keys = array(*self.keys(), *self.key_count());
            let computed = self.computed_keys().iter().map(|key| (*key.key_expr).expr);
            let mut by_reference =
                computed.filter(|&it| !sys::get_typbyval(sys::exprType(it.cast()))).peekable();
            if keys.iter().any(|key| key.sk_flags as u32 & sys::SK_ROW_HEADER != 0) {
                Shared::Nothing
            } else if by_reference.peek().is_none() {
                Shared::KeysAndContext
            } else if by_reference.all(|it| tag(it) == sys::T_Param) {
                Shared::Keys
            } else {
                Shared::Nothing
            }
        }
    }

    /// # Safety
    ///
    /// The node is being started. `lender` has not run, has the same keys on the same operator
    /// families, and `shared` is its own and not `Nothing`.
    #[inline]
    pub unsafe fn copy_keys(self, lender: Self, shared: Shared) {
        // SAFETY: The caller's promise. Each computed key points into its node's array of keys.
        unsafe {
            *self.key_count() = *lender.key_count();
            *self.keys() = duplicate(array(*lender.keys(), *lender.key_count()));
            let computed = lender.computed_keys();
            if computed.is_empty() {
                return;
            }
            *self.runtime_key_count() = *lender.runtime_key_count();
            *self.runtime_keys() = duplicate(computed);
            for key in slice::from_raw_parts_mut(*self.runtime_keys(), computed.len()) {
                key.scan_key = (*self.keys()).offset(key.scan_key.offset_from(*lender.keys()));
            }
            *self.runtime_context() = match shared {
                Shared::KeysAndContext => *lender.runtime_context(),
                _ => sys::CreateExprContext((*self.node).ps.state),
            };
        }
    }

    /// As `ExecInitIndexScan` does.
    ///
    /// # Safety
    ///
    /// The node is being started and has its index, and `keys` are its plan's.
    pub unsafe fn compile_keys(self, keys: List) {
        // SAFETY: The caller's promise.
        unsafe {
            sys::ExecIndexBuildScanKeys(
                self.node.cast(),
                *self.index(),
                keys.as_ptr(),
                false,
                self.keys(),
                self.key_count(),
                self.runtime_keys(),
                self.runtime_key_count(),
                null_mut(),
                null_mut(),
            );
            if *self.runtime_key_count() > 0 {
                *self.runtime_context() = sys::CreateExprContext((*self.node).ps.state);
            }
        }
    }
}

/// # Safety
///
/// `start` has `length` elements, which nobody changes for `'a`. It may be null if there are none.
#[inline]
unsafe fn array<'a, T>(start: *const T, length: core::ffi::c_int) -> &'a [T] {
    // SAFETY: The caller's promise.
    if length == 0 { &[] } else { unsafe { slice::from_raw_parts(start, length as usize) } }
}

#[inline]
fn duplicate<T: Copy>(items: &[T]) -> *mut T {
    // SAFETY: The new memory has room for them, and is aligned for any of the server's structs.
    unsafe {
        let copy = sys::palloc(size_of_val(items)).cast::<T>();
        copy.copy_from_nonoverlapping(items.as_ptr(), items.len());
        copy
    }
}
