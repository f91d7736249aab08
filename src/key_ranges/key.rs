//! A *key* is a value of a supported type as 64 bits that keep its order.

use pg::sys::{self, Oid};
use pg_amapi_table::ranges::Range;

const SIGN: u64 = 1 << 63;

/// How many bytes a value has, if its type is supported.
#[inline]
pub fn width(type_: Oid) -> Option<usize> {
    match type_ {
        sys::INT2OID => Some(2),
        sys::INT4OID | sys::DATEOID => Some(4),
        sys::INT8OID | sys::TIMESTAMPOID | sys::TIMESTAMPTZOID => Some(8),
        sys::UUIDOID => Some(16),
        _ => None,
    }
}

/// The key of a value that has so many bytes. That of a uuid is its first eight, so uuids that differ
/// may have the same key.
#[inline]
pub fn from_bytes(value: &[u8]) -> u64 {
    fn first<const N: usize>(value: &[u8]) -> [u8; N] {
        *value.first_chunk().expect("a value has its type's width")
    }
    match value.len() {
        2 => from_integer(i16::from_ne_bytes(first(value)).into()),
        4 => from_integer(i32::from_ne_bytes(first(value)).into()),
        8 => from_integer(i64::from_ne_bytes(first(value))),
        _ => u64::from_be_bytes(first(value)),
    }
}

/// The server's own operator family of a supported type, in which a btree has its values in their keys' order.
#[inline]
pub fn family(type_: Oid) -> Option<Oid> {
    // `pg_opfamily.dat` gives these no names. An OID that a release has assigned never changes.
    const DATETIME_OPS: Oid = 434;
    const UUID_OPS: Oid = 2968;
    match type_ {
        sys::INT2OID | sys::INT4OID | sys::INT8OID => Some(sys::INTEGER_BTREE_FAM_OID),
        sys::DATEOID | sys::TIMESTAMPOID | sys::TIMESTAMPTZOID => Some(DATETIME_OPS),
        sys::UUIDOID => Some(UUID_OPS),
        _ => None,
    }
}

/// Whether the keys of two types can be compared. Dates and timestamps differ in their unit or zone.
pub fn are_comparable(one: Oid, other: Oid) -> bool {
    let is_integer = |type_| matches!(type_, sys::INT2OID | sys::INT4OID | sys::INT8OID);
    one == other || (is_integer(one) && is_integer(other))
}

/// The key of an integer, a date or a timestamp. It does not depend on the integer's width.
pub fn from_integer(value: i64) -> u64 {
    value as u64 ^ SIGN
}

pub fn to_integer(key: u64) -> i64 {
    (key ^ SIGN) as i64
}

/// The keys that a btree's strategy accepts with any value from `values` on its right.
#[inline]
pub fn accepted(strategy: u32, type_: Oid, values: Range) -> Range {
    // Uuids that differ may have the same key.
    let gap = u64::from(type_ != sys::UUIDOID);
    let up_to = |greatest| Range { greatest, ..Range::ALL };
    let from = |least| Range { least, ..Range::ALL };
    match strategy {
        _ if values.is_empty() => Range::EMPTY,
        sys::BTLessStrategyNumber => values.greatest.checked_sub(gap).map_or(Range::EMPTY, up_to),
        sys::BTLessEqualStrategyNumber => up_to(values.greatest),
        sys::BTEqualStrategyNumber => values,
        sys::BTGreaterEqualStrategyNumber => from(values.least),
        _ => values.least.checked_add(gap).map_or(Range::EMPTY, from),
    }
}

/// The strategy for the same comparison with its sides exchanged.
pub fn commuted(strategy: u32) -> u32 {
    sys::BTMaxStrategyNumber + 1 - strategy
}

/// The elements of an array of a supported type, other than nulls.
#[derive(Clone, Copy)]
pub struct Elements<'a> {
    pub bytes: &'a [u8],
    pub width: usize,
}

impl Elements<'_> {
    pub fn keys(self) -> impl ExactSizeIterator<Item = u64> {
        self.bytes.chunks_exact(self.width).map(from_bytes)
    }

    /// Whether any has its key in the range. An array can be long, so each width gets a loop of its own.
    pub fn any_in(self, range: Range) -> bool {
        match self.width {
            2 => any_in::<2>(self.bytes, range),
            4 => any_in::<4>(self.bytes, range),
            8 => any_in::<8>(self.bytes, range),
            _ => any_in::<16>(self.bytes, range),
        }
    }
}

fn any_in<const WIDTH: usize>(values: &[u8], range: Range) -> bool {
    let Some(span) = range.greatest.checked_sub(range.least) else { return false };
    values.chunks_exact(WIDTH).any(|value| from_bytes(value).wrapping_sub(range.least) <= span)
}
