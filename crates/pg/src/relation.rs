//! Open tables and indexes.

use core::marker::PhantomData;
use core::slice;

use crate::sys::{self, Oid};

/// A table or an index.
///
/// # Invariants
///
/// It is open and locked for `'a`, and has storage.
#[derive(Clone, Copy)]
pub struct Relation<'a>(sys::Relation, PhantomData<&'a ()>);

impl<'a> Relation<'a> {
    /// Wraps a relation.
    ///
    /// # Safety
    ///
    /// The invariants hold.
    #[inline]
    pub unsafe fn from_raw(relation: sys::Relation) -> Self {
        debug_assert!(!relation.is_null());
        Self(relation, PhantomData)
    }

    /// For C.
    #[inline]
    pub fn as_ptr(self) -> sys::Relation {
        self.0
    }

    /// Its file.
    #[inline]
    pub fn locator(self) -> sys::RelFileLocator {
        // SAFETY: The invariant.
        unsafe { (*self.0).rd_locator }
    }

    /// Whether it is an index.
    #[inline]
    pub fn is_index(self) -> bool {
        // SAFETY: The invariant.
        unsafe { !(*self.0).rd_index.is_null() }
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

    /// The operator family of each key column, of which a table has none.
    #[inline]
    pub fn families(self) -> &'a [Oid] {
        // SAFETY: The invariant.
        unsafe { self.for_each_key((*self.0).rd_opfamily) }
    }

    /// The input type of each key column's operator class.
    #[inline]
    pub fn key_types(self) -> &'a [Oid] {
        // SAFETY: The invariant.
        unsafe { self.for_each_key((*self.0).rd_opcintype) }
    }

    /// # Safety
    ///
    /// It is one of the arrays that have an item for each key column. The relcache never moves those of an open index.
    #[inline]
    unsafe fn for_each_key(self, array: *const Oid) -> &'a [Oid] {
        // SAFETY: The caller's promise.
        unsafe {
            let index = (*self.0).rd_index.as_ref();
            index.map_or(&[], |index| slice::from_raw_parts(array, index.indnkeyatts as usize))
        }
    }
}
