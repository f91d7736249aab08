//! The server remembers the least and the greatest first key of each partition's btree, and does not
//! search one whose range cannot have a scan's keys.
//!
//! The crate `pg_amapi_table` has the ranges, and what keeps them wide enough. `key.rs` puts values
//! in order, `measure.rs` reads an index's two ends, and `verdict.rs` compares a scan's keys with a range.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
pub mod key;
mod measure;
#[allow(unsafe_code)]
pub mod server;
mod verdict;

use counters::{MEASURED, NO_ROOM, SEARCHED, SKIPPED, UNREADABLE};
pub use exports::explain;
#[cfg(feature = "lazy_scans")]
pub use exports::{pg_amapi_key_ranges_begin, try_skip_unbegun};
use pg::Feature;
use pg_amapi_table::ranges::{NoRoom, Range};
use server::{Entry, Index, Search, ranges};
use settings::KEY_RANGES;
pub use verdict::Verdict;

pub static FEATURE: Feature = Feature {
    name: c"key_ranges",
    counters: counters::ALL,
    start: server::reserve,
    obstacle: || KEY_RANGES.obstacle().or_else(pg::shared::obstacle),
};

/// Skips the search if it can find nothing, and then counts it as though it had been made.
///
/// Its snapshot was taken before this, so the writer of every row that it can see has widened the range.
#[inline(always)]
fn try_skip(search: &Search) -> Verdict {
    let range = || search.range().or_else(|| learn(search));
    let Some(verdict) = verdict::skip_if_outside(search, range) else { return Verdict::Search };
    match verdict {
        Verdict::Skipped => SKIPPED.add(1),
        Verdict::Search => SEARCHED.add(1),
        Verdict::NeedsScan => {}
    }
    verdict
}

/// Measures the index, if it is one that can have a range.
#[cold]
fn learn(search: &Search) -> Option<Range> {
    measure_index(search.skippable()?.index())
}

/// Gives the index its range, if there is room for one.
pub fn measure_index(index: Index) -> Option<Range> {
    let measure = || {
        MEASURED.add(1);
        let measurement = measure::measure(index);
        UNREADABLE.add(measurement.is_none().into());
        measurement
    };
    ranges()?.measure(index.file(), measure).inspect_err(|NoRoom| NO_ROOM.add(1)).ok()
}

#[inline]
fn inserted(entry: Entry) {
    if let Some(ranges) = ranges() {
        pg::injection_point(c"pg-amapi-entry-inserted");
        ranges.inserted(entry.file(), || entry.key());
    }
}
