//! Reading an index's range at its two ends.

use pg_amapi_table::ranges::{Measurement, Range};

use super::server::{End, Leaf, RangedIndex};

/// An end is left open if so many leaves there have no key. Only vacuum leaves such pages, and few.
const MOST_LEAVES: usize = 8;

enum Outermost {
    Key(u64),
    Nothing,
    GaveUp,
}

/// There is no result if a page cannot be read. The query that measures may not need that page, and so goes on.
pub fn measure(index: RangedIndex) -> Option<Measurement> {
    index.unless_damaged(|| Measurement { range: range(index), height: index.read_height() })
}

/// Covers every entry, whether or not its row is visible or its hint bit says that it is dead.
fn range(index: RangedIndex) -> Range {
    let [low, high] =
        if index.is_descending() { [End::Right, End::Left] } else { [End::Left, End::Right] };
    pg::injection_point(c"pg-amapi-range-announced");
    let least = match outermost(index, low) {
        Outermost::Key(key) => key,
        Outermost::Nothing => Range::EMPTY.least,
        Outermost::GaveUp => Range::ALL.least,
    };
    pg::injection_point(c"pg-amapi-range-half-measured");
    let greatest = match outermost(index, high) {
        Outermost::Key(key) => key,
        Outermost::Nothing => Range::EMPTY.greatest,
        Outermost::GaveUp => Range::ALL.greatest,
    };
    pg::injection_point(c"pg-amapi-range-measured");
    Range { least, greatest }
}

fn outermost(index: RangedIndex, end: End) -> Outermost {
    let Some(mut leaf) = Leaf::at(index, end) else { return Outermost::Nothing };
    for _ in 0..MOST_LEAVES {
        if let Some(key) = leaf.outermost_key() {
            return Outermost::Key(key);
        }
        pg::injection_point(c"pg-amapi-between-leaves");
        let Some(next) = leaf.read_next() else { return Outermost::Nothing };
        // A split moves entries to the right, and so perhaps in between two pages that are read from the right.
        if end == End::Right && !next.is_just_left_of(&leaf) {
            return Outermost::GaveUp;
        }
        leaf = next;
    }
    Outermost::GaveUp
}
