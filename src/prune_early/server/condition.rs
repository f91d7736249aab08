//! The quals that key ranges can rule out.

use pg::sys::Oid;

use super::expression::Expression;

/// A column of a partitioned table.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Column {
    pub table: Oid,
    pub number: i32,
    /// What it is compared as, which for a domain is its base type.
    pub type_: Oid,
}

/// A qual that compares a column with a value, or with any element of an array.
#[derive(Clone, Copy)]
pub struct Condition<'a> {
    pub column: Column,
    /// A btree's, with the column on the left.
    pub strategy: u32,
    pub value: Expression<'a>,
}
