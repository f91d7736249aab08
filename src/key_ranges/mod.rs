//! The server remembers the least and the greatest first key of each partition's btree, and does not
//! search one whose range cannot have a scan's keys.
//!
//! Take a lookup by an id in a table that is partitioned by time. Before a partition's btree is descended, [`try_skip`] asks for
//! its range. The first time there is none, and `measure.rs` reads the index's two ends. `skip.rs` then compares the scan's keys with the
//! range, and ends the search if they lie outside. Meanwhile each writer calls [`inserted`], which keeps the range wide enough.
//!
//! The crate `pg_amapi_table` has the ranges and their protocol, and `key.rs` puts values in order.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
pub mod key;
mod measure;
#[allow(unsafe_code)]
pub mod server;
mod skip;

use counters::{MEASURED, NO_ROOM, SEARCHED, SKIPPED, UNREADABLE};
pub use exports::{pg_amapi_key_ranges_begin, try_skip_before_beginning};
use pg::explain::Lines;
use pg::relation::Relation;
use pg_amapi_table::ranges::{Bookmark, File, NoRoom, Range};
use registry::settings::KEY_RANGES;
use registry::{Feature, declared};
use server::{RangedIndex, Search, ranges};
pub use skip::Skip;

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    lines: Lines { for_node: server::skipped::explain, ..Lines::NONE },
    view: Some(server::view::view),
    start: server::reserve,
    obstacle: || KEY_RANGES.obstacle().or_else(pg::shared::obstacle),
    ..declared::KEY_RANGES
};

/// Skips the search if it can find nothing, and then counts it as though it had been made.
///
/// Its snapshot was taken before this, so the writer of every row that it can see has widened the range.
#[inline(always)]
fn try_skip(search: &Search) -> Skip {
    let range = || search.range().or_else(|| learn(search));
    let Some(outcome) = skip::skip_if_outside(search, range) else { return Skip::No };
    match outcome {
        Skip::Done => SKIPPED.add(1),
        Skip::No => SEARCHED.add(1),
        Skip::NeedsScan => {}
    }
    outcome
}

/// Measures the index, if it is one that can have a range.
#[cold]
fn learn(search: &Search) -> Option<Range> {
    measure_index(search.skippable()?.index())
}

/// Gives the index its range, if there is room for one.
pub fn measure_index(index: RangedIndex) -> Option<Range> {
    let measure = || {
        MEASURED.add(1);
        let measurement = measure::measure(index);
        UNREADABLE.add(measurement.is_none().into());
        measurement
    };
    let outcome = ranges()?.measure(index.file(), measure);
    if let Err(NoRoom) = outcome {
        NO_ROOM.add(1);
    }
    outcome.ok()
}

/// Where an index's range is, for one who is about to search it. The index is measured first if that is due.
pub fn bookmark(index: Relation) -> Option<Bookmark<'static>> {
    let (index, ranges) = (RangedIndex::of(index)?, ranges()?);
    if ranges.is_due(index.file()) {
        measure_index(index);
    }
    ranges.bookmark(index.file())
}

fn inserted(file: File, key: impl Fn() -> Option<u64>) {
    if let Some(ranges) = ranges() {
        pg::injection_point(c"pg-amapi-entry-inserted");
        ranges.inserted(file, key);
    }
}
