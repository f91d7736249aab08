//! The keys that satisfy a condition.

use pg::sys;
use pg_amapi_table::ranges::Range;

use crate::key_ranges::key;
use crate::key_ranges::server::index::key_of;
use crate::key_ranges::server::keys::with_keys;
use crate::prune_early::server::{Constant, collect};

/// A set of keys that may have too many, and never too few.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    hull: Range,
    /// If there are any, it has only these. They are in order.
    points: &'a [u64],
}

impl Keys<'_> {
    /// Those that a btree's strategy accepts with this constant on its right, or with any of its elements.
    pub fn of(strategy: u32, constant: Constant) -> Self {
        let sys::Const { consttype, constvalue, constisnull, .. } = *constant.0;
        if constisnull {
            return Self { hull: Range::EMPTY, points: &[] };
        }
        // SAFETY: The value is of that type.
        if let Some(key) = unsafe { key_of(consttype, constvalue) } {
            return Self { hull: hull(strategy, consttype, key, key), points: &[] };
        }
        // SAFETY: It takes any OID.
        let type_ = unsafe { sys::get_element_type(consttype) };
        let Some(width) = key::width(type_) else { return Self { hull: Range::ALL, points: &[] } };
        // SAFETY: The value is an array of that type.
        let points = unsafe { with_keys(constvalue, width, |keys| collect(keys.len(), keys)) };
        points.sort_unstable();
        let ends = points.first().zip(points.last());
        let hull =
            ends.map_or(Range::EMPTY, |(&least, &greatest)| hull(strategy, type_, least, greatest));
        Self { hull, points: if strategy == sys::BTEqualStrategyNumber { points } else { &[] } }
    }

    /// A range that has them all.
    pub fn hull(&self) -> Range {
        self.hull
    }

    /// Whether any of them may be in the range.
    #[inline]
    pub fn meet(&self, range: Range) -> bool {
        let has_point = || {
            let first = self.points.partition_point(|&point| point < range.least);
            self.points.get(first).is_some_and(|&point| point <= range.greatest)
        };
        range.overlaps(self.hull) && (self.points.is_empty() || has_point())
    }
}

/// Covers the keys that compare so with any value from `least` to `greatest`.
fn hull(strategy: u32, type_: sys::Oid, least: u64, greatest: u64) -> Range {
    // Uuids that differ may have the same key.
    let gap = u64::from(type_ != sys::UUIDOID);
    match strategy {
        sys::BTLessStrategyNumber => Range { greatest: greatest.saturating_sub(gap), ..Range::ALL },
        sys::BTLessEqualStrategyNumber => Range { greatest, ..Range::ALL },
        sys::BTEqualStrategyNumber => Range { least, greatest },
        sys::BTGreaterEqualStrategyNumber => Range { least, ..Range::ALL },
        _ => Range { least: least.saturating_add(gap), ..Range::ALL },
    }
}
