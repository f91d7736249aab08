//! The conditions of a search.

use core::slice;

use pg::sys::{self, Oid};

use super::index::key_of;
use crate::key_ranges::key::{self, Elements};

/// One condition of a search.
///
/// # Invariants
///
/// Its argument is what its flags say, and is of its subtype.
#[repr(transparent)]
pub struct ScanKey(sys::ScanKeyData);

impl ScanKey {
    /// # Safety
    ///
    /// The key's argument is what its flags say, and is of its subtype.
    pub unsafe fn from_raw(key: &sys::ScanKeyData) -> &Self {
        // SAFETY: The two have the same layout.
        unsafe { &*core::ptr::from_ref(key).cast() }
    }

    /// From 1. A search has its keys in this order.
    pub fn column(&self) -> i16 {
        self.0.sk_attno
    }

    pub fn strategy(&self) -> u32 {
        self.0.sk_strategy.into()
    }

    /// That of what the column is compared with.
    pub fn operand_type(&self) -> Oid {
        self.0.sk_subtype
    }

    /// Whether it compares with one value that is not null, and the btree has not rewritten it.
    pub fn is_plain(&self) -> bool {
        self.0.sk_flags == 0
    }

    /// The key of that one value, if its type is supported.
    pub fn value(&self) -> Option<u64> {
        if !self.is_plain() {
            return None;
        }
        // SAFETY: A key without flags has one value that is not null, of its subtype.
        unsafe { key_of(self.operand_type(), self.0.sk_argument) }
    }

    /// Whether it compares with null, which nothing satisfies.
    pub fn is_null(&self) -> bool {
        self.0.sk_flags as u32 & !sys::SK_SEARCHARRAY == sys::SK_ISNULL
    }

    /// What `read` makes of its array, if it has one of a supported type.
    pub fn with_elements<T>(&self, read: impl FnOnce(Elements) -> T) -> Option<T> {
        let has_array = self.0.sk_flags as u32 == sys::SK_SEARCHARRAY;
        let width = key::width(self.operand_type()).filter(|_| has_array)?;
        // SAFETY: A key with just that flag has an array of its subtype.
        Some(unsafe { with_keys(self.0.sk_argument, width, read) })
    }
}

/// Calls `read` with an array's elements.
///
/// # Safety
///
/// `array` is one of a supported type, which has this width.
#[inline]
pub unsafe fn with_keys<T>(array: sys::Datum, width: usize, read: impl FnOnce(Elements) -> T) -> T {
    let given = array as *mut sys::varlena;
    // SAFETY: The array's type is supported. Elements of those types have no padding, and a null takes no room.
    unsafe {
        let array = sys::pg_detoast_datum(given);
        let start = sys::amapi_shim_array_offset(array.cast());
        let bytes = slice::from_raw_parts(array.cast(), sys::amapi_shim_varsize(array.cast()));
        let result = read(Elements { bytes: &bytes[start..], width });
        if array != given {
            sys::pfree(array.cast());
        }
        result
    }
}
