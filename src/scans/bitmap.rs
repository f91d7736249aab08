//! A bitmap scan is stock's in every way, but is ended as soon as it is exhausted.
//!
//! Its bitmap, iterator and read stream are then reused by the next sibling while they are in the
//! cache. Putting its start off would gain little: the planner picks it where it expects rows.

use core::ptr::null_mut;

use pg::Local;
use pg::sys::{self, BitmapHeapScanState, PlanState, TupleTableSlot};

use super::feature::ENDED_EARLY;

/// After this many pages, ending early saves too little to pay for our part in each row.
const WATCHED_PAGES: u64 = 32;

static STOCK: Local<sys::ExecProcNodeMtd> = Local::new(None);

/// # Safety
///
/// `state` is a bitmap scan, fresh from `ExecInitNode`, that runs only forwards.
pub unsafe fn watch(state: *mut PlanState) -> *mut PlanState {
    // SAFETY: The caller's promise. Every such node has the same function.
    unsafe {
        let table = (*state.cast::<sys::ScanState>()).ss_currentRelation;
        if (*table).rd_tableam == sys::GetHeapamTableAmRoutine() {
            STOCK.set((*state).ExecProcNodeReal);
            sys::ExecSetExecProcNode(state, Some(run::<false>));
        }
        state
    }
}

/// A scan that runs a second time will probably run again, so it is `ENDED` only once.
unsafe extern "C" fn run<const ENDED: bool>(state: *mut PlanState) -> *mut TupleTableSlot {
    let node = state.cast::<BitmapHeapScanState>();
    // SAFETY: `watch` got the node. The server can rescan or end one that has no scan and no bitmap.
    unsafe {
        let scan = &raw mut (*node).ss.ss_currentScanDesc;
        if (*node).initialized && (*scan).is_null() {
            return null_mut();
        }
        let pages = (*node).stats.exact_pages + (*node).stats.lossy_pages;
        let watched = !ENDED && pages <= WATCHED_PAGES;
        if !watched {
            super::hand_over(state, run::<ENDED>, STOCK.get());
        }
        let slot = STOCK.get().unwrap_unchecked()(state);
        if watched && super::is_empty(slot) {
            sys::tbm_end_iterate(&raw mut (**scan).st.rs_tbmiterator);
            sys::heap_endscan(scan.replace(null_mut()));
            sys::tbm_free((&raw mut (*node).tbm).replace(null_mut()));
            super::hand_over(state, run::<false>, Some(run::<true>));
            ENDED_EARLY.add(1);
        }
        slot
    }
}
