//! The keys that satisfy a condition.

use pg::expression::{self, Const};
use pg::memory::Context;
use pg::sys;
use pg_amapi_table::ranges::Range;

use crate::key_ranges::key;
use crate::key_ranges::server::index::key_of;
use crate::key_ranges::server::keys::with_keys;

/// A set of keys that may have too many, and never too few.
#[derive(Clone, Copy)]
pub struct AcceptedKeys<'a> {
    hull: Range,
    /// If there are any, it has only these. They are in order.
    points: &'a [u64],
}

impl<'a> AcceptedKeys<'a> {
    /// Those that a btree's strategy accepts with this constant on its right, or with any of its elements.
    pub fn new(strategy: u32, constant: Const, context: Context<'a>) -> Self {
        let consttype = constant.type_();
        let Some(constvalue) = constant.value() else {
            return Self { hull: Range::EMPTY, points: &[] };
        };
        // SAFETY: The value is of that type.
        if let Some(key) = unsafe { key_of(consttype, constvalue) } {
            return Self {
                hull: key::accepted(strategy, consttype, Range { least: key, greatest: key }),
                points: &[],
            };
        }
        let type_ = expression::element_type(consttype);
        let Some(width) = key::width(type_) else { return Self { hull: Range::ALL, points: &[] } };
        // SAFETY: The value is an array of that type.
        let points = unsafe { with_keys(constvalue, width, |it| context.collect(it.keys())) };
        points.sort_unstable();
        let ends = points.first().zip(points.last());
        let values = ends.map_or(Range::EMPTY, |(&least, &greatest)| Range { least, greatest });
        let hull = key::accepted(strategy, type_, values);
        Self { hull, points: if strategy == sys::BTEqualStrategyNumber { points } else { &[] } }
    }

    /// A range that has them all.
    pub fn hull(&self) -> Range {
        self.hull
    }

    /// Whether any of them may be in the range.
    pub fn meet(&self, range: Range) -> bool {
        let has_point = || {
            let first = self.points.partition_point(|&point| point < range.least);
            self.points.get(first).is_some_and(|&point| point <= range.greatest)
        };
        range.overlaps(self.hull) && (self.points.is_empty() || has_point())
    }
}
