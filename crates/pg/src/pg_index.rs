//! A table's rows in `pg_index`, which can be read without a lock on the table or an entry in the relcache.

use core::iter::repeat_with;
use core::mem::MaybeUninit;
use core::ptr::null_mut;

use crate::sys::{self, HeapTuple, LOCKMODE, Oid};

/// Calls `each` with every row whose `indrelid` is `table`. A row lasts until that call returns.
pub fn for_each_row(table: Oid, mut each: impl FnMut(HeapTuple)) {
    find_row(table, |tuple| {
        each(tuple);
        None::<()>
    });
}

/// The same until `found` returns something.
pub fn find_row<T>(table: Oid, found: impl FnMut(HeapTuple) -> Option<T>) -> Option<T> {
    let (lock, mut key) = (sys::AccessShareLock as LOCKMODE, MaybeUninit::uninit());
    let (key, index) = (key.as_mut_ptr(), sys::IndexIndrelidIndexId);
    let (column, equal) = (sys::Anum_pg_index_indrelid as i16, sys::BTEqualStrategyNumber as u16);
    // SAFETY: The key is on the column that this index of the catalog begins with, and outlasts the scan.
    unsafe {
        sys::ScanKeyInit(key, column, equal, sys::F_OIDEQ, table as sys::Datum);
        let catalog = sys::table_open(sys::IndexRelationId, lock);
        let scan = sys::systable_beginscan(catalog, index, true, null_mut(), 1, key);
        let rows = repeat_with(|| sys::systable_getnext(scan));
        let result = rows.take_while(|tuple| !tuple.is_null()).find_map(found);
        sys::systable_endscan(scan);
        sys::table_close(catalog, lock);
        result
    }
}
