//! A lazy scan's keys. Partitions mostly have the same, so they are copied where they can be.

use core::ptr::null_mut;
use core::slice;

use pg::sys::{self, PlanState, Relation};

use super::kind::Kind;
use super::siblings::Siblings;

/// Gives `node` its keys, and a context in which to compute those that are not constants.
///
/// # Safety
///
/// `node` is being started and has its index. `elder` is null, or a lazy sibling that has not run.
pub unsafe fn make<K: Kind>(node: *mut K, elder: *mut K, siblings: &mut Siblings) {
    let state = node.cast::<PlanState>();
    // SAFETY: The caller's promise. The call is stock's.
    unsafe {
        let ours = K::fields(node);
        if elder.is_null() || !copy(node, elder, siblings) {
            sys::ExecIndexBuildScanKeys(
                state,
                *ours.index,
                K::planned((*state).plan).keys,
                false,
                ours.keys,
                ours.key_count,
                ours.runtime_keys,
                ours.runtime_key_count,
                null_mut(),
                null_mut(),
            );
        }
        if *ours.runtime_key_count > 0 {
            let keys = slice::from_raw_parts(*ours.runtime_keys, *ours.runtime_key_count as usize);
            *ours.runtime_context = context(keys, (*state).state, siblings);
        }
    }
}

/// Keys depend only on their expressions and on the index's operator families.
///
/// # Safety
///
/// As for [`make`], and `elder` is not null.
unsafe fn copy<K: Kind>(node: *mut K, elder: *mut K, siblings: &Siblings) -> bool {
    // SAFETY: The caller's promise. Each array has the length that is stored with it.
    unsafe {
        let families = |index: Relation| {
            slice::from_raw_parts((*index).rd_opfamily, (*(*index).rd_index).indnkeyatts as usize)
        };
        let expressions = |node: *mut K| K::planned((*node.cast::<PlanState>()).plan).keys.cast();
        let (ours, theirs) = (K::fields(node), K::fields(elder));
        let keys = slice::from_raw_parts(*theirs.keys, *theirs.key_count as usize);
        let computed = match *theirs.runtime_key_count as usize {
            0 => &[][..],
            count => slice::from_raw_parts(*theirs.runtime_keys, count),
        };
        // Siblings would share a compiled expression, whose result may point into its state.
        let is_parameter =
            |key: &sys::IndexRuntimeKeyInfo| pg::nodes::tag((*key.key_expr).expr) == sys::T_Param;
        let by_value = *theirs.runtime_context == siblings.key_context;
        // A row comparison points to more keys.
        if !(by_value || computed.iter().all(is_parameter))
            || keys.iter().any(|key| key.sk_flags as u32 & sys::SK_ROW_HEADER != 0)
            || !families(*ours.index).iter().eq(families(*theirs.index))
            || !sys::equal(expressions(node), expressions(elder))
        {
            return false;
        }
        (*ours.keys, *ours.key_count) = (duplicate(keys), *theirs.key_count);
        *ours.runtime_key_count = *theirs.runtime_key_count;
        if !computed.is_empty() {
            *ours.runtime_keys = duplicate(computed);
            for key in slice::from_raw_parts_mut(*ours.runtime_keys, computed.len()) {
                key.scan_key = (*ours.keys).offset(key.scan_key.offset_from(*theirs.keys));
            }
        }
        true
    }
}

fn duplicate<T: Copy>(items: &[T]) -> *mut T {
    // SAFETY: The new memory has room for them, and is aligned for any of the server's structs.
    unsafe {
        let copy = sys::palloc(size_of_val(items)).cast::<T>();
        copy.copy_from_nonoverlapping(items.as_ptr(), items.len());
        copy
    }
}

/// A rescan empties the context, so siblings can share one only if nothing of theirs stays in it.
///
/// # Safety
///
/// The keys are compiled, and `estate` is being started.
unsafe fn context(
    keys: &[sys::IndexRuntimeKeyInfo],
    estate: *mut sys::EState,
    siblings: &mut Siblings,
) -> *mut sys::ExprContext {
    // SAFETY: The caller's promise.
    unsafe {
        for key in keys {
            let key_type = sys::exprType((*key.key_expr).expr.cast());
            if key_type != siblings.by_value && !sys::get_typbyval(key_type) {
                return sys::CreateExprContext(estate);
            }
            siblings.by_value = key_type;
        }
        if siblings.key_context.is_null() {
            siblings.key_context = sys::CreateExprContext(estate);
        }
        siblings.key_context
    }
}
