//! Counters, whether the library or the module has them.

use core::ffi::{CStr, c_int};

use pg::abi::PgAmapiCounter;
use pg::monitor;

use crate::keep;
use crate::library::{Library, function, text};

/// A counter's name and value.
pub type Row = (&'static CStr, u64);

const NO_COUNTER: PgAmapiCounter = PgAmapiCounter { name: core::ptr::null(), value: 0 };

extern "C" fn none(_: usize) -> PgAmapiCounter {
    NO_COUNTER
}

extern "C" fn none_of(_: usize, _: c_int) -> PgAmapiCounter {
    NO_COUNTER
}

extern "C" fn nothing() {}

extern "C" fn never() -> i64 {
    0
}

/// The library's function, or `missing` if there is no library or it is too old.
///
/// # Safety
///
/// `F` is the function's type in `include/pg_amapi.h`.
unsafe fn servers<F>(name: &CStr, missing: F) -> F {
    // SAFETY: The caller's promise, and `find` has checked the ABI version.
    Library::find().and_then(|_| unsafe { function(name) }).unwrap_or(missing)
}

/// `counter` calls the library.
fn each(counter: impl Fn(usize) -> PgAmapiCounter) -> impl Iterator<Item = Row> {
    // SAFETY: The header promises static strings or null.
    (0..).map(counter).map_while(|counter| Some((unsafe { text(counter.name) }?, counter.value)))
}

/// This process's.
pub fn own() -> impl Iterator<Item = Row> {
    // SAFETY: That is its type.
    let counter =
        unsafe { servers(c"pg_amapi_counter", none as extern "C" fn(usize) -> PgAmapiCounter) };
    let ours = keep::FEATURE.live_counters().iter();
    each(move |index| counter(index)).chain(ours.map(|counter| (counter.name, counter.get())))
}

/// Those of any process of the server.
pub fn of_process(pid: c_int) -> impl Iterator<Item = Row> {
    // SAFETY: That is its type.
    let counter =
        unsafe { servers(c"pg_amapi_process_counter", none_of as extern "C" fn(_, _) -> _) };
    let ours = (0..).map_while(move |index| monitor::of_process(index, pid));
    each(move |index| counter(index, pid)).chain(ours)
}

/// The whole server's.
pub fn totals() -> impl Iterator<Item = Row> {
    // SAFETY: That is its type.
    let total =
        unsafe { servers(c"pg_amapi_total", none as extern "C" fn(usize) -> PgAmapiCounter) };
    // Both have the page faults first.
    let ours = (usize::from(!total(0).name.is_null())..).map_while(monitor::total);
    each(move |index| total(index)).chain(ours)
}

pub fn reset_totals() {
    // SAFETY: That is its type.
    let reset = unsafe { servers(c"pg_amapi_reset_totals", nothing as extern "C" fn()) };
    reset();
    monitor::reset();
}

/// When the totals last started from 0, if that is known.
pub fn reset_time() -> Option<pg::sys::TimestampTz> {
    // SAFETY: That is its type.
    let time = unsafe { servers(c"pg_amapi_totals_reset_time", never as extern "C" fn() -> i64) };
    Some(time()).filter(|&time| time != 0).or_else(monitor::reset_time)
}
