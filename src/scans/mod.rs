//! Index scans under an Append or MergeAppend that do little until they find a row.
//!
//! A lazy scan is a real scan node whose slots, projection and filters are missing. It opens and
//! locks its relations and builds its keys as stock does, asks the index for a first entry, and only
//! then builds the rest and hands over to the server's own code. `siblings.rs` decides which scans
//! are lazy, and `node.rs` runs one.

mod bitmap;
mod exports;
mod expressions;
mod feature;
mod keys;
mod kind;
mod node;
mod siblings;

pub use feature::FEATURE;
use pg::sys::{self, PlanState, TupleTableSlot};

pub fn start() {
    if cfg!(hook = "pg_amapi_scans_init") {
        FEATURE.connect();
    }
}

/// Has the server call `stock` for this node from now on, unless an extension has put itself in
/// front of `ours`.
///
/// # Safety
///
/// `stock` can run the node as it is.
unsafe fn hand_over(
    state: *mut PlanState,
    ours: unsafe extern "C" fn(*mut PlanState) -> *mut TupleTableSlot,
    stock: sys::ExecProcNodeMtd,
) {
    // SAFETY: The caller's promise.
    unsafe {
        if (*state).ExecProcNode.is_some_and(|run| core::ptr::fn_addr_eq(run, ours)) {
            (*state).ExecProcNode = stock;
        }
    }
}

/// `TupIsNull`.
///
/// # Safety
///
/// `slot` is a slot or null.
unsafe fn is_empty(slot: *mut TupleTableSlot) -> bool {
    // SAFETY: The caller's promise.
    slot.is_null() || u32::from(unsafe { (*slot).tts_flags }) & sys::TTS_FLAG_EMPTY != 0
}
