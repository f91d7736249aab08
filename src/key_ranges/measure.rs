//! Reading an index's range at its two ends.

use pg_amapi_table::ranges::{Measurement, Range};

use super::server::{End, Index, Leaf};

/// An end is left open if so many leaves there have no key. Only vacuum leaves such pages, and few.
const MOST_LEAVES: usize = 8;

enum Found {
    Key(u64),
    Nothing,
    GaveUp,
}

/// There is no result if a page cannot be read. The query that measures may not need that page, and so goes on.
pub fn measure(index: Index) -> Option<Measurement> {
    index.unless_damaged(|| Measurement { range: range(index), height: index.read_height() })
}

/// Covers every entry, whether or not its row is visible or its hint bit says that it is dead.
fn range(index: Index) -> Range {
    let [low, high] =
        if index.is_descending() { [End::Right, End::Left] } else { [End::Left, End::Right] };
    pg::injection_point(c"pg-amapi-range-announced");
    let least = match outermost(index, low) {
        Found::Key(key) => key,
        Found::Nothing => Range::EMPTY.least,
        Found::GaveUp => Range::ALL.least,
    };
    pg::injection_point(c"pg-amapi-range-half-measured");
    let greatest = match outermost(index, high) {
        Found::Key(key) => key,
        Found::Nothing => Range::EMPTY.greatest,
        Found::GaveUp => Range::ALL.greatest,
    };
    pg::injection_point(c"pg-amapi-range-measured");
    Range { least, greatest }
}

fn outermost(index: Index, end: End) -> Found {
    let Some(mut leaf) = Leaf::at(index, end) else { return Found::Nothing };
    for _ in 0..MOST_LEAVES {
        if let Some(key) = leaf.outermost_key() {
            return Found::Key(key);
        }
        pg::injection_point(c"pg-amapi-between-leaves");
        let Some(next) = leaf.read_next() else { return Found::Nothing };
        // A split moves entries to the right, and so perhaps in between two pages that are read from the right.
        if end == End::Right && !next.is_just_left_of(&leaf) {
            return Found::GaveUp;
        }
        leaf = next;
    }
    Found::GaveUp
}
