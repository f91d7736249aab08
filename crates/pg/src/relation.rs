//! Open tables and indexes.

use core::marker::PhantomData;

use crate::memory::array;
use crate::sys::{self, LOCKMODE, Oid};

/// A table or an index that has storage, and is open and locked during `'a`.
#[derive(Clone, Copy)]
pub struct Relation<'a>(sys::Relation, PhantomData<&'a ()>);

impl<'a> Relation<'a> {
    /// Wraps a relation.
    ///
    /// # Safety
    ///
    /// It has storage, and stays open and locked during `'a`.
    pub unsafe fn from_raw(relation: sys::Relation) -> Self {
        debug_assert!(!relation.is_null());
        Self(relation, PhantomData)
    }

    /// For C.
    pub fn as_ptr(self) -> sys::Relation {
        self.0
    }

    /// Its file.
    #[cfg(postgres_18)]
    pub fn locator(self) -> sys::RelFileLocator {
        // SAFETY: The relation is open.
        unsafe { (*self.0).rd_locator }
    }

    /// Whether it is an index.
    pub fn is_index(self) -> bool {
        // SAFETY: The relation is open.
        unsafe { !(*self.0).rd_index.is_null() }
    }

    /// Whether it is a table that the built-in heap reads, whatever `relam` says.
    pub fn is_heap(self) -> bool {
        // SAFETY: The relation is open.
        unsafe { (*self.0).rd_tableam == sys::GetHeapamTableAmRoutine() }
    }

    /// Whether it is an index that is scanned just as the built-in btree is, whatever `relam` says.
    ///
    /// An extension may change an index's struct or replace it at any time, so this looks at each field
    /// that the server reads to begin, run or end a scan.
    #[inline]
    pub fn is_btree(self) -> bool {
        // SAFETY: The relation is open, and `rd_indam` is null unless it is an index.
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
    pub fn families(self) -> &'a [Oid] {
        // SAFETY: An index has one for each key column, which the relcache never moves while the index is open.
        unsafe { array((*self.0).rd_opfamily, self.num_key_columns()) }
    }

    /// The input type of each key column's operator class.
    pub fn key_types(self) -> &'a [Oid] {
        // SAFETY: An index has one for each key column, which the relcache never moves while the index is open.
        unsafe { array((*self.0).rd_opcintype, self.num_key_columns()) }
    }

    fn num_key_columns(self) -> i32 {
        // SAFETY: The relation is open, and `rd_index` is null unless it is an index.
        unsafe { (*self.0).rd_index.as_ref() }.map_or(0, |index| index.indnkeyatts.into())
    }
}

/// `LockRelationOid`.
pub fn lock(relation: Oid, mode: LOCKMODE) {
    // SAFETY: It takes any OID, and raises an error for a mode that does not exist.
    unsafe { sys::LockRelationOid(relation, mode) }
}

/// `LockRelationOid` for each of these relations of the current database, but invalidations are accepted only after the last.
pub fn lock_all(relations: &[Oid], mode: LOCKMODE) {
    let mut has_new = false;
    for &relation in relations {
        let mut local = core::ptr::null_mut();
        // SAFETY: No catalog is read before the invalidations, and after an error the new locks are released.
        unsafe {
            if sys::amapi_shim_lock(relation, mode, &mut local) != sys::LOCKACQUIRE_ALREADY_CLEAR {
                sys::MarkLockClear(local);
                has_new = true;
            }
        }
    }
    if has_new {
        accept_invalidations();
    }
}

/// `ConditionalLockRelationOid`.
pub fn try_lock(relation: Oid, mode: LOCKMODE) -> bool {
    // SAFETY: It takes any OID, and raises an error for a mode that does not exist.
    unsafe { sys::ConditionalLockRelationOid(relation, mode) }
}

/// Takes a lock and returns true, unless it is not free and we may not wait.
pub fn lock_or_try(relation: Oid, mode: LOCKMODE, may_wait: bool) -> bool {
    if !may_wait {
        return try_lock(relation, mode);
    }
    lock(relation, mode);
    true
}

/// Calls `read` while a relation is locked in `mode`, unless that would mean waiting. The lock is not kept.
pub fn if_lock_is_free<R>(relation: Oid, mode: LOCKMODE, read: impl FnOnce() -> R) -> Option<R> {
    let is_locked = try_lock(relation, mode);
    if !is_locked {
        return None;
    }
    let result = read();
    // SAFETY: The current resource owner has just taken that lock.
    unsafe { sys::UnlockRelationOid(relation, mode) };
    Some(result)
}

/// `AcceptInvalidationMessages`.
pub fn accept_invalidations() {
    // SAFETY: Taking any lock does the same, so every caller must allow for it.
    unsafe { sys::AcceptInvalidationMessages() }
}

/// Whether a scan must take predicate locks, also where it finds nothing.
pub fn is_serializable() -> bool {
    // SAFETY: Only this thread writes the variable.
    unsafe { sys::XactIsoLevel == sys::XACT_SERIALIZABLE as i32 }
}
