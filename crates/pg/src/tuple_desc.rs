//! The columns of a row.

use core::marker::PhantomData;

use crate::sys::{self, Oid};

/// A `TupleDesc` that is pinned during `'a`, or during which no invalidation is processed.
#[derive(Clone, Copy)]
pub struct TupleDesc<'a>(sys::TupleDesc, PhantomData<&'a ()>);

impl TupleDesc<'_> {
    /// Wraps a descriptor.
    ///
    /// # Safety
    ///
    /// It is not freed while the result is used.
    pub unsafe fn from_raw(descriptor: sys::TupleDesc) -> Self {
        Self(descriptor, PhantomData)
    }

    /// `natts`.
    pub fn num_columns(self) -> usize {
        // SAFETY: The descriptor has not been freed.
        unsafe { (*self.0).natts as usize }
    }

    /// The type of the column with this number, from 1. That of a dropped column is 0.
    pub fn type_of(self, number: usize) -> Option<Oid> {
        // SAFETY: This is called only for a column that the descriptor has.
        let read = || unsafe { (*sys::amapi_shim_column(self.0, number as i32 - 1)).atttypid };
        (1..=self.num_columns()).contains(&number).then(read)
    }

    /// Whether rows of both are stored alike, so that the same machine code can take them apart.
    #[cfg(postgres_18)]
    #[inline]
    pub fn is_stored_as(self, other: TupleDesc) -> bool {
        // SAFETY: A `CompactAttribute` follows the struct for each column. The server is not called while they are read.
        let [ours, theirs] = [self.0, other.0].map(|it| unsafe {
            crate::memory::array::<sys::CompactAttribute>(
                (&raw const (*it).compact_attrs).cast(),
                (*it).natts,
            )
        });
        let storage = |it: &sys::CompactAttribute| {
            let flags = [it.attbyval, it.atthasmissing, it.attisdropped];
            (it.attlen, it.attalignby, it.attnullability, flags)
        };
        ours.iter().map(storage).eq(theirs.iter().map(storage))
    }
}
