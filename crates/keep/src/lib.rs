//! `pg_amapi.keep_memory`: a client backend keeps freed memory while it is reusing it.
//!
//! The patched server and the loadable module each connect these functions to the backend.

#![no_std]

#[cfg_attr(not(target_env = "gnu"), path = "no_heap.rs")]
mod heap;
mod keeper;
mod policy;

use core::ffi::{CStr, c_int};

use keeper::Keeper;
use pg::abi::PgAmapiMemoryStatus;
use pg::setting::{About, Amount};
use pg::{Counter, Exclusive, Feature, Local, sys};

/// The feature, for the library and the module alike.
pub static FEATURE: Feature = Feature {
    name: c"keep_memory",
    settings: &[&KEEP_MEMORY],
    counters: &[&RELEASED_BYTES, &RELEASES],
    obstacle,
    absence: c"this server lacks the patch, and the module is not in shared_preload_libraries",
    connected: Local::new(false),
};

static KEEP_MEMORY: Amount = Amount::new(
    About {
        name: c"pg_amapi.keep_memory",
        short: c"Sets how much freed memory a busy backend may keep for reuse.",
        long: c"0 leaves that to the C library.",
        context: sys::PGC_SUSET,
    },
    128 * 1024,
);

static RELEASED_BYTES: Counter = Counter::new(c"keep_memory.released_bytes");
static RELEASES: Counter = Counter::new(c"keep_memory.releases");

/// An idle backend releases within two reviews, and one busy with small queries within three.
const REVIEW_MICROSECONDS: i64 = 4_000_000;

struct State {
    keeper: Keeper,
    /// The value of the setting that `keeper` was last given.
    applied: usize,
    on_timeout: Option<unsafe extern "C" fn()>,
    timeout: Option<sys::TimeoutId>,
    next_review: Option<sys::TimestampTz>,
}

static STATE: Exclusive<State> = Exclusive::new(State {
    keeper: Keeper::NEW,
    applied: 0,
    on_timeout: None,
    timeout: None,
    next_review: None,
});

/// Connects the feature.
///
/// # Safety
///
/// `on_timeout` runs in a signal handler when a review is due. It must be fit for that, and see to
/// it that [`poll`] is called soon.
pub unsafe fn connect(on_timeout: unsafe extern "C" fn()) {
    FEATURE.connect();
    STATE.with(|state| state.on_timeout = Some(on_timeout));
}

fn is_active() -> bool {
    STATE.with(|state| state.keeper.is_active()).unwrap_or(false)
}

fn obstacle() -> Option<&'static CStr> {
    if is_active() {
        None
    } else if KEEP_MEMORY.bytes() == 0 {
        Some(c"its setting is 0")
    } else if !heap::is_tunable() {
        Some(c"malloc is not glibc's, or the server's environment tunes it")
    } else {
        Some(c"this process is not a client backend")
    }
}

/// The size for the first block of an index's memory context, or 0 for PostgreSQL's own 1 kB.
///
/// A one-column btree outgrows 1 kB during its first scan, and its second block lands among that
/// query's memory. Without this setting that is luck, since it stops glibc from trimming the heap.
/// With it, it only fragments the heap and slows malloc down.
pub fn first_index_block(columns: c_int) -> usize {
    if columns == 1 && is_active() { 1152 } else { 0 }
}

/// Notes the size of a query that is about to free its memory.
///
/// # Safety
///
/// `query_context` is live.
#[inline]
pub unsafe fn query_ends(query_context: sys::MemoryContext) {
    // SAFETY: The keeper is active only in client backends, which have a MessageContext once they
    // read commands; it holds the planner's memory.
    STATE.with(|State { keeper, .. }| unsafe {
        if keeper.is_active() && !sys::MessageContext.is_null() {
            let planner = sys::MemoryContextMemAllocated(sys::MessageContext, false);
            keeper.note_query(planner + sys::MemoryContextMemAllocated(query_context, true));
        }
    });
}

/// Applies the setting, and reviews the kept memory if that is due. `working` says that the
/// backend got here through a client's command, not through a wake-up.
#[inline]
pub fn poll(working: bool) {
    // SAFETY: One thread, and the timeout is registered.
    STATE.with(|state| unsafe {
        state.keeper.period.busy |= working;
        let settled = state.applied == KEEP_MEMORY.bytes()
            && state.timeout.map_or(!state.keeper.is_active(), |id| sys::get_timeout_active(id));
        if !settled && sys::MyBackendType == sys::B_BACKEND {
            state.catch_up();
            RELEASED_BYTES.set(state.keeper.released_bytes);
            RELEASES.set(state.keeper.releases);
        }
    });
}

/// This process's kept and released memory.
pub fn status() -> PgAmapiMemoryStatus {
    PgAmapiMemoryStatus {
        defined: FEATURE.connected.get(),
        active: is_active(),
        kept_bytes: STATE.with(|state| state.keeper.kept(&heap::usage())).unwrap_or(0) as u64,
        released_bytes: RELEASED_BYTES.get(),
        releases: RELEASES.get(),
    }
}

impl State {
    #[cold]
    fn catch_up(&mut self) {
        self.applied = KEEP_MEMORY.bytes();
        self.keeper.set_limit(self.applied);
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
            // SAFETY: A client backend has set its timeouts up, and `connect` got a handler.
            unsafe {
                let id = self.timeout.get_or_insert_with(|| {
                    sys::RegisterTimeout(sys::USER_TIMEOUT, self.on_timeout)
                });
                sys::enable_timeout_at(*id, due);
            }
        }
    }
}
