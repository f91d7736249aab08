//! `pg_amapi.keep_memory`: a process keeps freed memory while it is reusing it.
//!
//! glibc gives memory back only from the top of its heap, so one small block there, the pin, keeps
//! all below it. A patch calls these functions, or else the crate `pg_amapi_hooks` does.

#![no_std]

mod heap;
mod keeper;
mod limits;

use core::ffi::{CStr, c_char, c_int};

use keeper::Keeper;
use pg::abi::PgAmapiMemoryStatus;
use pg::setting::{About, Amount};
use pg::{Counter, Exclusive, Feature, Local, sys};

/// The feature, for the library and the module alike.
pub static FEATURE: Feature = Feature {
    name: c"keep_memory",
    settings: &[&KEEP_MEMORY],
    counters: &[&KEPT_BYTES, &PINS, &TOO_SMALL, &RELEASED_BYTES, &RELEASES],
    obstacle: || (KEEP_MEMORY.bytes() == 0).then_some(c"its setting is 0").or_else(hindrance),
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

static KEPT_BYTES: Counter = Counter::level(c"keep_memory.kept_bytes");
static PINS: Counter = Counter::new(c"keep_memory.pins");
static TOO_SMALL: Counter = Counter::new(c"keep_memory.too_small");
static RELEASED_BYTES: Counter = Counter::new(c"keep_memory.released_bytes");
static RELEASES: Counter = Counter::new(c"keep_memory.releases");

/// Null, or a static string.
static OBSTACLE: Local<*const c_char> = Local::new(core::ptr::null());
static KEEPER: Exclusive<Keeper> = Exclusive::new(Keeper::NEW);

/// Connects the feature.
pub fn connect() {
    FEATURE.connect();
    heap::obstacle().inspect(|reason| OBSTACLE.set(reason.as_ptr()));
    // SAFETY: One thread.
    if KEEP_MEMORY.bytes() > 0 && unsafe { sys::IsPostmasterEnvironment } {
        hindrance().into_iter().for_each(log_obstacle);
    }
}

/// Tells the administrator why the setting does nothing.
pub fn log_obstacle(reason: &CStr) {
    pg::error!(c"pg_amapi_keep").log(c"pg_amapi.keep_memory has no effect: %s", (reason,));
}

/// Has this process keep nothing from now on.
pub fn disable(reason: &'static CStr) {
    OBSTACLE.set(obstacle().unwrap_or(reason).as_ptr());
    tend();
}

fn obstacle() -> Option<&'static CStr> {
    let reason = OBSTACLE.get();
    // SAFETY: It is a static string.
    (!reason.is_null()).then(|| unsafe { CStr::from_ptr(reason) })
}

/// An obstacle, or else a limit on memory, which may pass.
fn hindrance() -> Option<&'static CStr> {
    let near = c"less than 1 GB is left under ulimit -d, ulimit -v or vm.overcommit_memory = 2";
    obstacle().or_else(|| (limits::allowance() == 0).then_some(near))
}

fn limit() -> usize {
    if OBSTACLE.get().is_null() { KEEP_MEMORY.bytes() } else { 0 }
}

/// A query is about to be planned or started.
#[inline]
pub fn begin() {
    KEEPER.with(|keeper| keeper.begin(limit()));
}

/// A query is about to free memory, of which `size` is known.
#[inline]
pub fn peak(size: usize) {
    KEEPER.with(|keeper| keeper.peak(size));
}

/// Gives back what is due. If memory is left, returns the milliseconds until the next call is.
#[inline]
pub fn tend() -> Option<u64> {
    KEEPER.with(|keeper| keeper.tend(limit()))?
}

/// The size for the first block of an index's memory context, or 0 for PostgreSQL's own 1 kB.
///
/// A one-column btree outgrows 1 kB during its first scan. Its second block would land among that
/// query's memory, and split what a pin keeps into small holes for good.
pub fn first_index_block(columns: c_int) -> usize {
    if columns == 1 && limit() > 0 { 1152 } else { 0 }
}

/// Whether this process keeps any memory now.
#[inline]
pub fn is_keeping() -> bool {
    KEPT_BYTES.get() > 0
}

/// This process's kept and released memory.
pub fn status() -> PgAmapiMemoryStatus {
    PgAmapiMemoryStatus {
        defined: FEATURE.connected.get(),
        active: FEATURE.reason().is_none(),
        kept_bytes: KEPT_BYTES.get(),
        released_bytes: RELEASED_BYTES.get(),
        releases: RELEASES.get(),
    }
}
