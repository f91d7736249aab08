//! The columns of a table.

use core::ffi::c_int;
use core::marker::PhantomData;
use core::slice;

use pg::sys::{self, Oid};

/// A tuple descriptor.
///
/// # Invariants
///
/// It is pinned for `'a`, or no invalidation is processed during `'a`.
#[derive(Clone, Copy)]
pub struct Columns<'a>(sys::TupleDesc, PhantomData<&'a ()>);

impl<'a> Columns<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(descriptor: sys::TupleDesc) -> Self {
        Self(descriptor, PhantomData)
    }

    #[inline]
    pub fn count(self) -> usize {
        // SAFETY: The invariant.
        unsafe { (*self.0).natts as usize }
    }

    /// The type of the column with this number, from 1. That of a dropped column is 0.
    #[inline]
    pub fn type_of(self, number: usize) -> Option<Oid> {
        // SAFETY: The invariant, and the column exists.
        (1..=self.count())
            .contains(&number)
            .then(|| unsafe { (*sys::amapi_shim_column(self.0, number as c_int - 1)).atttypid })
    }

    /// Whether rows of both are stored alike, so that the same machine code can take them apart.
    #[inline]
    pub fn is_stored_as(self, other: Columns) -> bool {
        let storage = |it: &sys::CompactAttribute| {
            let flags = [it.attbyval, it.atthasmissing, it.attisdropped];
            (it.attlen, it.attalignby, it.attnullability, flags)
        };
        self.compact().iter().map(storage).eq(other.compact().iter().map(storage))
    }

    /// The server writes `attcacheoff`, so the result must not be held across a call into it.
    #[inline]
    fn compact(self) -> &'a [sys::CompactAttribute] {
        // SAFETY: The invariant. One of these follows the struct for each column.
        unsafe { slice::from_raw_parts((&raw const (*self.0).compact_attrs).cast(), self.count()) }
    }
}
