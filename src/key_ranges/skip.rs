//! Whether a search can find anything in a range, and what it would have counted.

use pg::sys;
use pg_amapi_table::ranges::Range;

use super::key::{self, Elements};
use super::server::{RangedIndex, ScanKey, Search, Skippable};

/// Whether a search has been skipped.
#[derive(Clone, Copy, PartialEq)]
pub enum Skip {
    Done,
    No,
    /// It can find nothing, but only the btree can tell what it would count. Ask again once a scan has begun.
    NeedsScan,
}

/// Skips the search if it can find nothing in its index's range. `range` is asked for that only if there is a
/// condition that it might rule out, and may have no answer.
///
/// What may be skipped is looked into last, so that a search which the range allows pays least.
#[inline(always)]
pub fn skip_if_outside(search: &Search, range: impl FnOnce() -> Option<Range>) -> Option<Skip> {
    let first = search.keys().first().filter(|key| key.column() == 1)?;
    // That is the commonest search, and no other condition could rule out more.
    if let Some(value) = first.value().filter(|_| is_equality(first)) {
        let is_inside = range()?.contains(value);
        return Some(if is_inside { Skip::No } else { skip(search, first, false) });
    }
    let keys = &search.keys()[..search.keys().partition_point(|key| key.column() == 1)];
    keys.iter().find_map(|key| key::width(key.operand_type()))?;
    Some(skip_if_any_is_outside(search, range()?, keys))
}

#[inline(never)]
fn skip_if_any_is_outside(search: &Search, range: Range, keys: &[ScanKey]) -> Skip {
    for key in keys {
        // The values with which some key in the range satisfies the condition.
        let useful = key::accepted(key::commuted(key.strategy()), key.operand_type(), range);
        let on_both_sides = match key.value() {
            Some(value) => (!useful.contains(value)).then_some(false),
            None => key.with_elements(|it| are_outside(it, useful, is_equality(key))).flatten(),
        };
        let Some(on_both_sides) = on_both_sides else { continue };
        let outcome = skip(search, key, on_both_sides);
        if outcome != Skip::No {
            return outcome;
        }
    }
    Skip::No
}

fn is_equality(key: &ScanKey) -> bool {
    key.strategy() == sys::BTEqualStrategyNumber
}

/// If there are elements, and none is in the range: whether a list has some on both sides of it.
fn are_outside(elements: Elements, range: Range, is_list: bool) -> Option<bool> {
    let first = elements.keys().next().filter(|_| !elements.any_in(range))?;
    let other_side = match first < range.least {
        true => Range { least: range.greatest, ..Range::ALL },
        false => Range { greatest: range.least, ..Range::ALL },
    };
    Some(is_list && !range.is_empty() && elements.any_in(other_side))
}

/// Skips a search that `key` rules out, if it may be skipped. A list that has values `on_both_sides` of the
/// range would have taken stock to both ends of the index, if those are two pages.
#[inline(never)]
fn skip(search: &Search, key: &ScanKey, on_both_sides: bool) -> Skip {
    let is_comparable =
        |it: &Skippable| key::are_comparable(it.index().key_type(), key.operand_type());
    let Some(skippable) = search.skippable().filter(is_comparable) else { return Skip::No };
    let keys = search.keys();
    let descents =
        match is_satisfiable(skippable.index(), keys, key).or_else(|| skippable.is_satisfiable()) {
            Some(true) => 1 + u64::from(on_both_sides && skippable.index().has_several_leaves()),
            Some(false) => 0,
            None => return Skip::NeedsScan,
        };
    skippable.skip(descents);
    Skip::Done
}

/// Whether the btree would find the keys free of contradictions, if that is plain. Otherwise it counts no
/// search. It compares an equality with the other keys of its column, and an inequality with the limits of
/// its type if a later column has a key. `checked` is known to have a value.
#[inline]
fn is_satisfiable(index: RangedIndex, keys: &[ScanKey], checked: &ScanKey) -> Option<bool> {
    if keys.len() == 1 {
        return Some(true);
    }
    if keys.iter().any(ScanKey::is_null) {
        return Some(false);
    }
    let mut columns = keys.chunk_by(|key, next| key.column() == next.column()).peekable();
    while let Some(column) = columns.next() {
        let is_plain = column.iter().all(|key| key.is_plain() || core::ptr::eq(key, checked));
        let is_satisfiable = match column.iter().find(|key| is_equality(key)) {
            Some(_) if is_plain && column.len() == 1 => true,
            Some(equality) => satisfies(index, equality, column)?,
            None if is_plain && columns.peek().is_none() => true,
            None => return None,
        };
        if !is_satisfiable {
            return Some(false);
        }
    }
    Some(true)
}

/// Whether a value of an equality or of a list satisfies the other conditions of its column, if their keys
/// can tell.
fn satisfies(index: RangedIndex, equality: &ScanKey, column: &[ScanKey]) -> Option<bool> {
    let type_ = index.type_of(equality.column()).filter(|&type_| type_ != sys::UUIDOID)?;
    let mut left = Range::ALL;
    for key in column {
        if !key::are_comparable(type_, key.operand_type()) {
            return None;
        }
        if !core::ptr::eq(key, equality) {
            let value = key.value()?;
            let accepted =
                key::accepted(key.strategy(), type_, Range { least: value, greatest: value });
            left.least = left.least.max(accepted.least);
            left.greatest = left.greatest.min(accepted.greatest);
        }
    }
    match equality.value() {
        Some(value) => Some(left.contains(value)),
        None => equality.with_elements(|elements| elements.any_in(left)),
    }
}
