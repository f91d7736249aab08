//! A btree that can have a range, and the new entries of any btree.

use core::slice;

use pg::relation::Relation;
use pg::sys::{self, Datum, Oid};
use pg::syscache::read_row;
use pg_amapi_table::ranges::File;

use crate::key_ranges::key;

/// An index that can have a range.
///
/// # Invariants
///
/// The built-in btree's own functions fill it and scan it, and its first column's type is supported.
#[derive(Clone, Copy)]
pub struct RangedIndex<'a>(Relation<'a>);

impl<'a> RangedIndex<'a> {
    #[inline]
    pub fn of(relation: Relation<'a>) -> Option<Self> {
        if !relation.is_btree() {
            return None;
        }
        // SAFETY: The relation is open. It is an index, and so has a first column.
        let (am, type_, family, backend) = unsafe {
            // It lacks entries then. Beginning a scan raises an error for that, but a node may ask before it begins one.
            if sys::ReindexIsProcessingIndex((*relation.as_ptr()).rd_id) {
                return None;
            }
            let index = &*relation.as_ptr();
            (&*index.rd_indam, *index.rd_opcintype, *index.rd_opfamily, index.rd_backend)
        };
        let can_have_range = key::family(type_) == Some(family)
            // A temporary index's file may have the number of another's.
            && backend == sys::INVALID_PROC_NUMBER
            && am.aminsert.is_some_and(|it| it as *const () == sys::btinsert as *const ())
            && am.amgetbitmap.is_some_and(|it| it as *const () == sys::btgetbitmap as *const ());
        can_have_range.then_some(Self(relation))
    }

    pub(super) fn as_ptr(self) -> sys::Relation {
        self.0.as_ptr()
    }

    pub fn file(self) -> File {
        super::file(&self.0.locator())
    }

    /// That of its first column.
    pub fn key_type(self) -> Oid {
        // SAFETY: The index is open, and has a first column.
        unsafe { *(*self.as_ptr()).rd_opcintype }
    }

    /// That of a key column, from 1, if the index has its values in their keys' order.
    pub fn type_of(self, column: i16) -> Option<Oid> {
        let at = usize::try_from(column - 1).ok()?;
        let type_ = *self.0.key_types().get(at)?;
        (key::family(type_) == self.0.families().get(at).copied()).then_some(type_)
    }

    /// The first column's `INDOPTION_*` bits.
    pub(super) fn options(self) -> u32 {
        // SAFETY: The index is open, and has a first column.
        unsafe { *(*self.as_ptr()).rd_indoption as u32 }
    }

    pub fn is_descending(self) -> bool {
        self.options() & sys::INDOPTION_DESC != 0
    }

    /// How many levels a search descends, as the metapage has it now.
    pub fn read_height(self) -> u16 {
        // SAFETY: The index is a btree, and is open.
        unsafe { sys::amapi_shim_fast_level(self.as_ptr()) as u16 }
    }

    /// What `read` makes of the index's pages, unless one of those is damaged or cannot be read. That is logged.
    pub fn unless_damaged<T: Copy>(self, read: impl Fn() -> T + Copy) -> Option<T> {
        // SAFETY: Safe code can hold only pins and locks of this index's buffers, which the shim releases. No
        // buffer is locked where a search begins, or while a query is planned.
        unsafe {
            pg::error::catching(read, |function, argument| {
                sys::amapi_shim_try_reading(self.as_ptr(), function, argument)
            })
        }
    }

    /// As far as the relcache knows. It may be behind.
    pub fn has_several_leaves(self) -> bool {
        // SAFETY: The index is a btree, and is open.
        unsafe { sys::_bt_getrootheight(self.as_ptr()) > 0 }
    }
}

/// As `RelationInitPhysicalAddr` has it, for an index that is not temporary.
pub fn file_of(index: Oid) -> Option<File> {
    // SAFETY: The cache and the struct go together, and the two variables are set as the session starts.
    unsafe {
        let (kind, persistence, space, number) =
            read_row(sys::RELOID, index, |row: &sys::FormData_pg_class| {
                (row.relkind as u8, row.relpersistence as u8, row.reltablespace, row.relfilenode)
            })?;
        let space = if space == 0 { sys::MyDatabaseTableSpace } else { space };
        (kind == sys::RELKIND_INDEX && persistence != sys::RELPERSISTENCE_TEMP).then_some(File {
            space,
            database: sys::MyDatabaseId,
            number,
        })
    }
}

/// The key of a value, if its type is supported.
///
/// # Safety
///
/// `value` is of that type, and is not null.
pub unsafe fn key_of(type_: Oid, value: Datum) -> Option<u64> {
    Some(match key::width(type_)? {
        2 => key::from_integer((value as i16).into()),
        4 => key::from_integer((value as i32).into()),
        8 => key::from_integer(value as i64),
        // SAFETY: The value is not null, and a type that is this wide is passed by reference.
        _ => key::from_bytes(unsafe { slice::from_raw_parts(value as *const u8, 16) }),
    })
}

/// The key of an entry that has been put into a btree, unless that is null or its type is not supported.
///
/// # Safety
///
/// `first` is the scan key for the first column of an entry of `index`.
pub unsafe fn key_of_entry(index: Relation, first: &sys::ScanKeyData) -> Option<u64> {
    if first.sk_flags as u32 & sys::SK_ISNULL != 0 {
        return None;
    }
    // SAFETY: The scan key has the value of the index's first column, which is not null.
    unsafe { key_of(*(*index.as_ptr()).rd_opcintype, first.sk_argument) }
}
