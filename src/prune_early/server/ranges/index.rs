//! The index whose range speaks for a partition. It is looked up in the catalogs, so the partition needs
//! neither a lock nor an entry in the relcache.

use core::ffi::c_int;
use core::ptr::null_mut;

use pg::relation::{self, Relation};
use pg::sys::{self, LOCKMODE, Oid};
use pg_amapi_table::ranges::File;

use crate::key_ranges::server::index::{RangedIndex, file_of};
use crate::key_ranges::{key, measure_index};
use crate::prune_early::server::assumptions::Column;

const SHARE: LOCKMODE = sys::AccessShareLock as LOCKMODE;

impl Column {
    /// The same column of one of its table's partitions, which may have it elsewhere. Its number is 0 if that
    /// is gone.
    pub fn in_partition(self, partition: Oid) -> Self {
        // SAFETY: Both take any OID.
        let number = unsafe {
            let name = sys::get_attname(self.table, self.number as i16, true);
            if name.is_null() { 0 } else { sys::get_attnum(partition, name) }
        };
        Self { table: partition, number: number.into(), ..self }
    }
}

/// A btree that has every row of its table, and is led by a column.
#[derive(Clone, Copy)]
pub struct WholeIndex {
    pub oid: Oid,
    pub file: File,
    /// If this is valid, a snapshot that is no newer may see rows whose keys it lacks.
    pub xmin: sys::TransactionId,
}

impl WholeIndex {
    /// The first that the column's table has.
    pub fn led_by(column: Column) -> Option<Self> {
        // SAFETY: Each tuple is a row of pg_index.
        pg::pg_index::find_row(column.table, |tuple| unsafe { Self::of_row(tuple, column) })
    }

    /// # Safety
    ///
    /// `tuple` is a row of pg_index.
    unsafe fn of_row(tuple: sys::HeapTuple, column: Column) -> Option<Self> {
        // SAFETY: The row is one of pg_index. An index has a first column, and that has an operator class.
        unsafe {
            let row = sys::amapi_shim_getstruct(tuple).cast::<sys::FormData_pg_index>();
            let first = *(&raw const (*row).indkey.values).cast::<i16>();
            let is_whole = (*row).indisvalid
                && (*row).indisready
                && sys::heap_attisnull(tuple, sys::Anum_pg_index_indpred as c_int, null_mut());
            if !is_whole || first == 0 || i32::from(first) != column.number {
                return None;
            }
            let classes = sys::SysCacheGetAttrNotNull(
                sys::INDEXRELID as c_int,
                tuple,
                sys::Anum_pg_index_indclass as _,
            );
            let class = *(&raw const (*(classes as *const sys::oidvector)).values).cast::<Oid>();
            let (mut family, mut type_) = (0, 0);
            sys::get_opclass_opfamily_and_input_type(class, &mut family, &mut type_);
            if type_ != column.type_ || Some(family) != key::family(type_) {
                return None;
            }
            let xmin = if (*row).indcheckxmin { sys::amapi_shim_xmin(tuple) } else { 0 };
            Some(Self { oid: (*row).indexrelid, file: file_of((*row).indexrelid)?, xmin })
        }
    }

    /// Whether this transaction may use it, by the rule of `get_relation_info`.
    pub fn is_usable(self) -> bool {
        // SAFETY: Only this thread writes the variable.
        self.xmin == 0 || unsafe { sys::TransactionIdPrecedes(self.xmin, sys::TransactionXmin) }
    }

    /// Measures it, unless that would mean waiting. Returns false if it turns out that it can have no range.
    pub fn measure(self) -> bool {
        // SAFETY: `try_index_open` takes any OID. The index is open and locked while it is measured.
        let measure = || unsafe {
            let index = sys::try_index_open(self.oid, sys::NoLock as LOCKMODE);
            if index.is_null() {
                return false;
            }
            let range = RangedIndex::of(Relation::from_raw(index)).and_then(measure_index);
            sys::index_close(index, sys::NoLock as LOCKMODE);
            range.is_some()
        };
        relation::if_lock_is_free(self.oid, SHARE, measure).unwrap_or(true)
    }
}
