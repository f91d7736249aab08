//! Counters, whether the library or the module has them.

use core::ffi::{CStr, c_int};

use pg::abi::PgAmapiCounter;
use pg::monitor;

use crate::library::{Library, text};

/// A counter's name and value.
pub type Row = (&'static CStr, u64);

/// The rows that `counter` gets from the library, if there is one.
fn servers(counter: impl Fn(Library, usize) -> PgAmapiCounter) -> impl Iterator<Item = Row> {
    let library = Library::find().ok();
    (0..).map_while(move |index| {
        let PgAmapiCounter { name, value } = counter(library?, index);
        // SAFETY: The header promises static strings or null.
        Some((unsafe { text(name) }?, value))
    })
}

/// This process's.
pub fn own() -> impl Iterator<Item = Row> {
    let ours = keep_memory::FEATURE.counters.iter().filter(|_| keep_memory::is_started());
    let ours = ours.map(|counter| (counter.name, counter.get()));
    servers(|library, index| (library.counter)(index)).chain(ours)
}

/// Those of any process of the server.
pub fn of_process(pid: c_int) -> impl Iterator<Item = Row> {
    let ours = (0..).map_while(move |index| monitor::of_process(index, pid));
    servers(move |library, index| (library.process_counter)(index, pid)).chain(ours)
}

/// The whole server's.
pub fn totals() -> impl Iterator<Item = Row> {
    let theirs = || servers(|library, index| (library.total)(index));
    // Both have the page faults first.
    theirs().chain((theirs().take(1).count()..).map_while(monitor::total))
}

pub fn reset_totals() {
    Library::find().into_iter().for_each(|library| (library.reset_totals)());
    monitor::reset();
}

/// When the totals last started from 0, if that is known.
pub fn reset_time() -> Option<pg::sys::TimestampTz> {
    let theirs = Library::find().map_or(0, |library| (library.reset_time)());
    Some(theirs).filter(|&time| time != 0).or_else(monitor::reset_time)
}
