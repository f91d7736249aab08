//! The keys that satisfy a condition.

use pg::expression::{self, Const};
use pg::memory::Context;
use pg::sys::{self, Oid};
use pg_amapi_table::ranges::{AcceptedKeys, Range};

use super::index::key_of;
use super::keys::{ScanKey, with_keys};
use crate::key_ranges::key::{self, Elements};

/// Those that a btree's strategy accepts with this constant on its right, or with any of its elements.
pub fn by_constant<'m>(strategy: u32, constant: Const, context: Context<'m>) -> AcceptedKeys<'m> {
    let Some(value) = constant.value() else { return AcceptedKeys::within(Range::EMPTY) };
    // SAFETY: The value is of that type.
    if let Some(key) = unsafe { key_of(constant.type_(), value) } {
        return by_key(strategy, constant.type_(), key);
    }
    let type_ = expression::element_type(constant.type_());
    let Some(width) = key::width(type_) else { return AcceptedKeys::within(Range::ALL) };
    // SAFETY: The value is an array of that type.
    unsafe { with_keys(value, width, |it| by_elements(strategy, type_, it, context)) }
}

/// Those that a scan key accepts in a column of this type.
///
/// # Safety
///
/// The key has its value.
pub unsafe fn by_scan_key<'m>(
    key: &sys::ScanKeyData,
    column: Oid,
    context: Context<'m>,
) -> AcceptedKeys<'m> {
    // SAFETY: The executor has given the key an argument that is what its flags say.
    let key = unsafe { ScanKey::from_raw(key) };
    let (strategy, type_) = (key.strategy(), key.operand_type());
    let accepted = match key.value() {
        _ if key.is_null() => Some(AcceptedKeys::within(Range::EMPTY)),
        _ if !key::are_comparable(column, type_) => None,
        Some(value) => Some(by_key(strategy, type_, value)),
        None => key.with_elements(|it| by_elements(strategy, type_, it, context)),
    };
    accepted.unwrap_or(AcceptedKeys::within(Range::ALL))
}

fn by_key(strategy: u32, type_: Oid, key: u64) -> AcceptedKeys<'static> {
    AcceptedKeys::within(key::accepted(strategy, type_, Range { least: key, greatest: key }))
}

fn by_elements<'m>(
    strategy: u32,
    type_: Oid,
    elements: Elements,
    context: Context<'m>,
) -> AcceptedKeys<'m> {
    let points = context.collect(elements.keys());
    points.sort_unstable();
    let ends = points.first().zip(points.last());
    let values = ends.map_or(Range::EMPTY, |(&least, &greatest)| Range { least, greatest });
    let hull = key::accepted(strategy, type_, values);
    AcceptedKeys { hull, points: if strategy == sys::BTEqualStrategyNumber { points } else { &[] } }
}
