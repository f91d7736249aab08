//! Open tables and indexes, and their columns.

use core::ffi::c_int;
use core::marker::PhantomData;
use core::slice;

use pg::sys::{self, Oid};

/// A table or an index.
///
/// # Invariants
///
/// It is open and locked for `'a`, and has storage.
#[derive(Clone, Copy)]
pub struct Relation<'a>(pub sys::Relation, PhantomData<&'a ()>);

impl<'a> Relation<'a> {
    /// # Safety
    ///
    /// The invariants hold.
    #[inline]
    pub unsafe fn from_raw(relation: sys::Relation) -> Self {
        debug_assert!(!relation.is_null());
        Self(relation, PhantomData)
    }

    /// Whether it is a table that the built-in heap reads, whatever `relam` says.
    #[inline]
    pub fn is_heap(self) -> bool {
        // SAFETY: The invariant.
        unsafe { (*self.0).rd_tableam == sys::GetHeapamTableAmRoutine() }
    }

    /// Whether it is an index that is scanned just as the built-in btree is, whatever `relam` says.
    ///
    /// An extension may change an index's struct or replace it at any time, so this looks at each field
    /// that the server reads to begin, run or end a scan.
    #[inline]
    pub fn is_btree(self) -> bool {
        // SAFETY: The invariant. Only an index has that struct.
        let Some(am) = (unsafe { (*self.0).rd_indam.as_ref() }) else { return false };
        macro_rules! has {
            ($($field:ident: $function:ident),*) => {
                $(am.$field.is_some_and(|it| it as *const () == sys::$function as *const ()))&&*
            };
        }
        has!(ambeginscan: btbeginscan, amrescan: btrescan, amgettuple: btgettuple, amendscan: btendscan)
            && am.ampredlocks
    }

    /// The operator family of each key column.
    ///
    /// # Safety
    ///
    /// It is an index. The relcache never moves these arrays of an open one.
    #[inline]
    pub unsafe fn families(self) -> &'a [Oid] {
        // SAFETY: The caller's promise.
        unsafe { slice::from_raw_parts((*self.0).rd_opfamily, self.key_columns()) }
    }

    /// The input type of each key column's operator class.
    ///
    /// # Safety
    ///
    /// As for [`families`](Self::families).
    #[inline]
    pub unsafe fn key_types(self) -> &'a [Oid] {
        // SAFETY: The caller's promise.
        unsafe { slice::from_raw_parts((*self.0).rd_opcintype, self.key_columns()) }
    }

    /// # Safety
    ///
    /// It is an index.
    #[inline]
    unsafe fn key_columns(self) -> usize {
        // SAFETY: The caller's promise.
        unsafe { (*(*self.0).rd_index).indnkeyatts as usize }
    }
}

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
