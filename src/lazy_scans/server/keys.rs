//! A shared scan's scan keys. They depend only on their expressions and on the index's operator
//! families, so they can mostly be copied from the template.

use core::ptr::null_mut;

use super::index::IndexNode;
use pg::memory::{Context, array};
use pg::node::{List, tag};
use pg::sys;

/// What siblings can share of a template's keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeySharing {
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
        // SAFETY: A started node has so many computed keys, which change only while it runs.
        unsafe { array(*self.runtime_keys(), *self.runtime_key_count()) }
    }

    /// This reads the catalogs.
    ///
    /// # Safety
    ///
    /// The node is started, and has not run.
    pub unsafe fn shared_keys(self) -> KeySharing {
        // SAFETY: A started node has so many keys, and an expression for each that it computes.
        unsafe {
            let keys = array(*self.keys(), *self.key_count());
            let computed = self.computed_keys().iter().map(|key| (*key.key_expr).expr);
            let mut by_reference =
                computed.filter(|&it| !sys::get_typbyval(sys::exprType(it.cast()))).peekable();
            if keys.iter().any(|key| key.sk_flags as u32 & sys::SK_ROW_HEADER != 0) {
                KeySharing::Nothing
            } else if by_reference.peek().is_none() {
                KeySharing::KeysAndContext
            } else if by_reference.all(|it| tag(it) == sys::T_Param) {
                KeySharing::Keys
            } else {
                KeySharing::Nothing
            }
        }
    }

    /// # Safety
    ///
    /// The node is being started. `template` has not run, has the same keys on the same operator
    /// families, and `shared` is its own and not `Nothing`.
    #[inline]
    pub unsafe fn copy_keys(self, template: Self, shared: KeySharing, context: Context) {
        // SAFETY: The template has not run, so its keys are as they were built. Each computed key points into its
        // node's array of keys.
        unsafe {
            *self.key_count() = *template.key_count();
            *self.keys() =
                context.copy_slice(array(*template.keys(), *template.key_count())).as_mut_ptr();
            let computed = template.computed_keys();
            if computed.is_empty() {
                return;
            }
            *self.runtime_key_count() = *template.runtime_key_count();
            let computed = context.copy_slice(computed);
            for key in &mut *computed {
                key.scan_key = (*self.keys()).offset(key.scan_key.offset_from(*template.keys()));
            }
            *self.runtime_keys() = computed.as_mut_ptr();
            *self.runtime_context() = match shared {
                KeySharing::KeysAndContext => *template.runtime_context(),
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
        // SAFETY: The node has its index, and these are the arguments that the server passes.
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
