//! A process keeps freed memory while it is reusing it.
//!
//! Take a query on a hundred partitions, run again and again. Its scans make glibc's heap grow, and at its end glibc
//! gives that memory back, only for the next run to fault it in again. [`peak`] sees the heap at its highest, and [`begin`]
//! at its lowest. After three such falls in quick succession, `begin` leaves one small block at the top of the heap, the *pin*.
//! glibc gives memory back only from the top, so the pin keeps all below it. Once queries no longer use that memory,
//! [`release_if_due`] gives it back and frees the pin.
//!
//! `keeper` decides when, `heap.rs` does it, `limits.rs` says how much, and `malloc.rs` whether it can work at all.
//! The patch calls in through the library's `src/keep_memory`, and the module through [`unpatched`].

#![cfg_attr(not(test), no_std)]

mod cgroup;
mod counters;
mod heap;
mod keeper;
mod limits;
mod malloc;
mod process;
pub mod unpatched;

use core::ffi::{CStr, c_char};

use counters::{KEPT_BYTES, RELEASED_BYTES, RELEASES};
use keeper::Keeper;
use pg::call::Call;
use pg::call::SqlValue::{Bigint, Bool};
use pg::{Exclusive, Local, sys};
use process::Real;
use registry::settings::{KEEP_MEMORY, KEEP_MEMORY_TOTAL};
use registry::{Feature, declared};

/// The feature as the patch drives it.
pub static FEATURE: Feature =
    Feature { counters: counters::ALL, view: Some(view), start, obstacle, ..declared::KEEP_MEMORY };

/// Why this process keeps nothing for good: a static string, or null.
static DISABLED: Local<*const c_char> = Local::new(core::ptr::null());
static KEEPER: Exclusive<Keeper<Real>> = Exclusive::new(Keeper::NEW);

fn start() {
    if let Some(reason) = malloc::obstacle() {
        DISABLED.set(reason.as_ptr());
    }
    // SAFETY: The variable is set once, as the process starts.
    let is_wanted = KEEP_MEMORY.get() > 0 && unsafe { sys::IsPostmasterEnvironment };
    if let Some(reason) = is_wanted.then(hindrance).flatten() {
        FEATURE.log_obstacle(reason);
    }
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
fn disable(reason: &'static CStr) {
    DISABLED.set(disabled().unwrap_or(reason).as_ptr());
    release_if_due();
}

fn disabled() -> Option<&'static CStr> {
    let reason = DISABLED.get();
    // SAFETY: It is a static string.
    (!reason.is_null()).then(|| unsafe { CStr::from_ptr(reason) })
}

/// The most that this process may keep by its setting.
pub fn limit() -> usize {
    if DISABLED.get().is_null() { KEEP_MEMORY.get() as usize * 1024 } else { 0 }
}

/// A query is about to be planned or started, and at most `limit` may be kept for it.
pub fn begin(limit: usize) {
    KEEPER.with(|keeper| keeper.begin(&Real, limit));
}

/// A query is about to free memory, of which `size` is known.
pub fn peak(size: usize) {
    KEEPER.with(|keeper| keeper.peak(&Real, size));
}

/// Gives back what is due. If memory is left, returns the milliseconds until the next call is.
pub fn release_if_due() -> Option<u64> {
    KEEPER.with(|keeper| keeper.release_if_due(&Real, limit()))?
}

/// Gives everything back at once.
pub fn release() {
    KEEPER.with(|keeper| keeper.release_if_due(&Real, 0));
}

/// Whether there is anything to give back.
pub fn is_keeping() -> bool {
    KEPT_BYTES.get() > 0
}

/// This process's row of `pg_amapi_memory`.
fn view(call: Call) -> sys::Datum {
    let [kept, released, releases] =
        [&KEPT_BYTES, &RELEASED_BYTES, &RELEASES].map(|it| Bigint(it.get()));
    call.row([Bool(Some(obstacle().is_none())), kept, released, releases])
}
