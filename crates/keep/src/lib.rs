//! `pg_amapi.keep_memory`: a client backend keeps freed memory while it is reusing it.
//!
//! The patched server and the loadable module each connect these functions to the backend.
//!
//! # Safety
//!
//! Every function must be called from a server process's main thread, outside signal handlers.
//! None calls back into this crate, and none raises an error that the process survives.

#![no_std]

#[cfg_attr(not(target_env = "gnu"), path = "no_heap.rs")]
mod heap;
mod keeper;
mod policy;
mod status;
mod sys;

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicI32, Ordering::Relaxed};

use keeper::Keeper;
pub use status::Status;

const DEFAULT_KB: i32 = 128 * 1024;
/// mallopt takes an int.
const MAX_KB: i32 = i32::MAX / 1024;
/// An idle backend releases within two reviews, and one busy with small queries within three.
const REVIEW_MICROSECONDS: i64 = 4_000_000;

static SETTING_KB: AtomicI32 = AtomicI32::new(DEFAULT_KB);

struct State {
    keeper: Keeper,
    /// The value of the setting that `keeper` was last given.
    applied_kb: i32,
    on_timeout: Option<unsafe extern "C" fn()>,
    timeout: Option<sys::TimeoutId>,
    next_review: Option<sys::TimestampTz>,
}

static mut STATE: State = State {
    keeper: Keeper::NEW,
    applied_kb: 0,
    on_timeout: None,
    timeout: None,
    next_review: None,
};

/// # Safety
///
/// Call it once per public function; the crate's contract then makes the borrow the only one.
unsafe fn state<'a>() -> &'a mut State {
    let state = &raw mut STATE;
    // SAFETY: See above.
    unsafe { &mut *state }
}

/// Defines the setting. `on_timeout` runs in a signal handler when a review is due, and must see
/// to it that [`poll`] is called soon.
///
/// # Safety
///
/// See the crate's contract.
pub unsafe fn define(on_timeout: unsafe extern "C" fn()) {
    // SAFETY: The strings and the variable are static, and the server writes it from our thread.
    unsafe {
        sys::DefineCustomIntVariable(
            c"pg_amapi.keep_memory".as_ptr(),
            c"Sets how much freed memory a busy backend may keep for reuse.".as_ptr(),
            c"0 leaves that to the C library.".as_ptr(),
            SETTING_KB.as_ptr(),
            DEFAULT_KB,
            0,
            MAX_KB,
            sys::PGC_SUSET,
            sys::GUC_UNIT_KB as _,
            None,
            None,
            None,
        );
        state().on_timeout = Some(on_timeout);
    }
}

/// The size for the first block of an index's memory context, or 0 for PostgreSQL's own 1 kB.
///
/// A one-column btree outgrows 1 kB during its first scan, and its second block lands among that
/// query's memory. Without this setting that is luck, since it stops glibc from trimming the heap.
/// With it, it only fragments the heap and slows malloc down.
///
/// # Safety
///
/// See the crate's contract.
pub unsafe fn first_index_block(columns: c_int) -> usize {
    // SAFETY: The contract.
    if columns == 1 && unsafe { state() }.keeper.is_active() { 1152 } else { 0 }
}

/// Notes the size of a query that is about to free its `MemoryContext`.
///
/// # Safety
///
/// See the crate's contract. `query_context` is live.
#[inline]
pub unsafe fn query_ends(query_context: *mut c_void) {
    // SAFETY: The contract. The keeper is active only in client backends, which have a
    // MessageContext once they read commands; it holds the planner's memory.
    unsafe {
        let keeper = &mut state().keeper;
        if keeper.is_active() && !sys::MessageContext.is_null() {
            let planner = sys::MemoryContextMemAllocated(sys::MessageContext, false);
            keeper.note_query(planner + sys::MemoryContextMemAllocated(query_context.cast(), true));
        }
    }
}

/// Applies the setting, and reviews the kept memory if that is due. `working` says that the
/// backend got here through a client's command, not through a wake-up.
///
/// # Safety
///
/// See the crate's contract.
#[inline]
pub unsafe fn poll(working: bool) {
    // SAFETY: The contract, and the timeout is registered.
    unsafe {
        let state = state();
        state.keeper.period.busy |= working;
        let settled = state.applied_kb == SETTING_KB.load(Relaxed)
            && state.timeout.map_or(!state.keeper.is_active(), |id| sys::get_timeout_active(id));
        if !settled && sys::MyBackendType == sys::B_BACKEND {
            state.catch_up();
        }
    }
}

/// This process's kept and released memory.
///
/// # Safety
///
/// See the crate's contract.
pub unsafe fn status() -> Status {
    // SAFETY: The contract.
    let State { keeper, on_timeout, .. } = unsafe { state() };
    Status {
        defined: on_timeout.is_some(),
        active: keeper.is_active(),
        kept_bytes: keeper.kept(&heap::usage()) as u64,
        released_bytes: keeper.released_bytes,
        releases: keeper.releases,
    }
}

impl State {
    #[cold]
    fn catch_up(&mut self) {
        self.applied_kb = SETTING_KB.load(Relaxed);
        self.keeper.set_limit(self.applied_kb as usize * 1024);
        if !self.keeper.is_active() {
            return;
        }

        // SAFETY: It only reads the clock.
        let now = unsafe { sys::GetCurrentTimestamp() };
        let wanted = match self.next_review {
            // An error cancels all timeouts. Keeping the date means that errors cannot put it off.
            Some(due) if now < due => Some(due),
            Some(_) => self.keeper.review().then_some(now + REVIEW_MICROSECONDS),
            None => self.keeper.period.busy.then_some(now + REVIEW_MICROSECONDS),
        };
        self.next_review = wanted;
        if let Some(due) = wanted {
            // SAFETY: A client backend has set its timeouts up, and `define` got a handler.
            unsafe {
                let id = self.timeout.get_or_insert_with(|| {
                    sys::RegisterTimeout(sys::USER_TIMEOUT, self.on_timeout)
                });
                sys::enable_timeout_at(*id, due);
            }
        }
    }
}
