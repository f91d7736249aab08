//! A process keeps freed memory while it is reusing it.
//!
//! glibc gives memory back only from the top of its heap, so one small block there, the pin, keeps
//! all below it. `keeper` decides when, `heap.rs` does it, `limits.rs` says how much, and
//! `malloc.rs` whether it can work at all.
//!
//! The patch calls in through the library's `src/keep_memory`. On a server without the patch, the
//! module's `unpatched.rs` and `timer.rs` do so.

#![cfg_attr(not(test), no_std)]

mod cgroup;
mod counters;
mod heap;
mod keeper;
mod limits;
mod malloc;
mod process;

use core::ffi::{CStr, c_char};

use counters::{KEPT_BYTES, RELEASED_BYTES, RELEASES};
use keeper::Keeper;
use pg::abi::PgAmapiMemoryStatus;
use pg::{Exclusive, Feature, Local, sys};
use process::Real;
use settings::{KEEP_MEMORY, KEEP_MEMORY_TOTAL};

/// The feature, for whichever of the library and the module provides it.
pub static FEATURE: Feature =
    Feature { name: c"keep_memory", counters: counters::ALL, start, obstacle };

static STARTED: Local<bool> = Local::new(false);
/// Why this process keeps nothing for good: a static string, or null.
static DISABLED: Local<*const c_char> = Local::new(core::ptr::null());
static KEEPER: Exclusive<Keeper<Real>> = Exclusive::new(Keeper::NEW);

fn start() {
    STARTED.set(true);
    malloc::obstacle().inspect(|reason| DISABLED.set(reason.as_ptr()));
    // SAFETY: One thread.
    if KEEP_MEMORY.get() > 0 && unsafe { sys::IsPostmasterEnvironment } {
        hindrance().into_iter().for_each(log_obstacle);
    }
}

/// Whether this copy of the crate is the one that provides the feature.
pub fn is_started() -> bool {
    STARTED.get()
}

/// Tells the administrator why the setting does nothing.
pub fn log_obstacle(reason: &CStr) {
    pg::error!(c"pg_amapi_keep").log(c"pg_amapi.keep_memory has no effect: %s", (reason,));
}

fn obstacle() -> Option<&'static CStr> {
    let off = (KEEP_MEMORY.get() == 0).then_some(c"its setting is 0");
    off.or((KEEP_MEMORY_TOTAL.get() == 0).then_some(c"pg_amapi.keep_memory_total is 0"))
        .or_else(hindrance)
        .or_else(pg::shared::obstacle)
}

/// What the process's surroundings forbid. Only the first lasts, so the others are asked each time.
fn hindrance() -> Option<&'static CStr> {
    let elsewhere = c"malloc does not use the data segment, as with glibc.malloc.hugetlb=2";
    let near = c"less than 1 GB is left under ulimit -d, ulimit -v or vm.overcommit_memory = 2";
    disabled()
        .or_else(|| (!heap::is_in_use()).then_some(elsewhere))
        .or_else(|| (limits::allowance() == 0).then_some(near))
}

/// Has this process keep nothing from now on.
pub fn disable(reason: &'static CStr) {
    DISABLED.set(disabled().unwrap_or(reason).as_ptr());
    tend();
}

fn disabled() -> Option<&'static CStr> {
    let reason = DISABLED.get();
    // SAFETY: It is a static string.
    (!reason.is_null()).then(|| unsafe { CStr::from_ptr(reason) })
}

/// The most that this process may keep by its setting.
#[inline]
pub fn limit() -> usize {
    if DISABLED.get().is_null() { KEEP_MEMORY.get() as usize * 1024 } else { 0 }
}

/// A query is about to be planned or started, and at most `limit` may be kept for it.
#[inline]
pub fn begin(limit: usize) {
    KEEPER.with(|keeper| keeper.begin(&Real, limit));
}

/// A query is about to free memory, of which `size` is known.
#[inline]
pub fn peak(size: usize) {
    KEEPER.with(|keeper| keeper.peak(&Real, size));
}

/// Gives back what is due. If memory is left, returns the milliseconds until the next call is.
#[inline]
pub fn tend() -> Option<u64> {
    KEEPER.with(|keeper| keeper.tend(&Real, limit()))?
}

/// Gives everything back at once.
pub fn release() {
    KEEPER.with(|keeper| keeper.tend(&Real, 0));
}

/// Whether there is anything to give back.
#[inline]
pub fn is_keeping() -> bool {
    KEPT_BYTES.get() > 0
}

/// This process's kept and released memory.
pub fn status() -> PgAmapiMemoryStatus {
    PgAmapiMemoryStatus {
        defined: is_started(),
        active: is_started() && obstacle().is_none(),
        kept_bytes: KEPT_BYTES.get(),
        released_bytes: RELEASED_BYTES.get(),
        releases: RELEASES.get(),
    }
}
