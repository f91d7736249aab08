//! Whether a search can find anything in a range, and what it would have counted.

use pg::sys;
use pg_amapi_table::ranges::Range;

use super::key;
use super::server::{ScanKey, Search, Skippable};

/// Skips the search if it can find nothing in its index's range, and says whether it has. `range` is asked
/// for that only if there is a condition that it might rule out, and may have no answer.
///
/// What may be skipped is looked into last, so that a search which the range allows pays least.
#[inline(always)]
pub fn skip_if_outside(search: &Search, range: impl FnOnce() -> Option<Range>) -> Option<bool> {
    let first = search.keys().first().filter(|key| key.column() == 1)?;
    // That is the commonest search, and no other condition could rule out more.
    if let Some(value) = first.value().filter(|_| is_equality(first)) {
        return Some(!admits(range()?, first, value) && skip(search, first, false));
    }
    let keys = &search.keys()[..search.keys().partition_point(|key| key.column() == 1)];
    keys.iter().find_map(|key| key::width(key.operand_type()))?;
    Some(skip_if_any_is_outside(search, range()?, keys))
}

#[inline(never)]
fn skip_if_any_is_outside(search: &Search, range: Range, keys: &[ScanKey]) -> bool {
    keys.iter().any(|key| match key.value() {
        Some(value) => !admits(range, key, value) && skip(search, key, false),
        None => skip_if_array_is_outside(search, range, key),
    })
}

#[inline]
fn is_equality(key: &ScanKey) -> bool {
    key.strategy() == sys::BTEqualStrategyNumber
}

/// Whether some value in the range may satisfy the condition's operator with `value`.
#[inline]
fn admits(range: Range, key: &ScanKey, value: u64) -> bool {
    let is_exact = || key.operand_type() != sys::UUIDOID;
    match key.strategy() {
        sys::BTEqualStrategyNumber => range.least <= value && value <= range.greatest,
        sys::BTLessStrategyNumber if is_exact() => range.least < value,
        sys::BTGreaterStrategyNumber if is_exact() => range.greatest > value,
        sys::BTLessStrategyNumber | sys::BTLessEqualStrategyNumber => range.least <= value,
        _ => range.greatest >= value,
    }
}

fn skip_if_array_is_outside(search: &Search, range: Range, key: &ScanKey) -> bool {
    let (mut is_below, mut is_above) = (false, false);
    let is_outside = key.all_elements(|value| {
        is_below |= value < range.least;
        is_above |= value > range.greatest;
        !admits(range, key, value)
    });
    is_outside && skip(search, key, is_equality(key) && is_below && is_above && !range.is_empty())
}

/// Skips a search that `key` rules out, if it may be skipped. A list that has values `on_both_sides` of the
/// range would have taken stock to both ends of the index, if those are two pages.
#[inline(never)]
fn skip(search: &Search, key: &ScanKey, on_both_sides: bool) -> bool {
    let is_comparable =
        |it: &Skippable| key::are_comparable(it.index().key_type(), key.operand_type());
    let Some(skippable) = search.skippable().filter(is_comparable) else { return false };
    let descents = match cannot_contradict(search.keys(), key) || skippable.is_satisfiable() {
        true => 1 + u64::from(on_both_sides && skippable.index().has_several_leaves()),
        false => 0,
    };
    skippable.skip(descents);
    true
}

/// Whether it is plain that the btree would not see the keys contradict each other, in which case it
/// counts no search. It compares an equality with the other keys of its column, and an inequality
/// with the limits of its type if a later column has a key. `checked` is known to have a value.
#[inline]
fn cannot_contradict(keys: &[ScanKey], checked: &ScanKey) -> bool {
    let may_precede = |key: &ScanKey, next: &ScanKey| match key.column() == next.column() {
        true => !is_equality(key) && !is_equality(next),
        false => is_equality(key),
    };
    keys.len() == 1
        || (keys.iter().all(|key| key.is_plain() || core::ptr::eq(key, checked))
            && keys.windows(2).all(|pair| may_precede(&pair[0], &pair[1])))
}
