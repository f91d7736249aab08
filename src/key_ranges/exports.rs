//! The C ABI. cbindgen copies these comments into the header.

use pg::sys::{self, IndexScanDesc, Oid, RelFileLocator, Relation, ScanKeyData, ScanState};
use registry::settings::KEY_RANGES;

use super::Skip;
use super::server::{self, Search, file, ranges};

/// For the patches: the executor has begun a scan that is not a parallel one. Sets its
/// xs_partition_scan, if it is a partition's and the setting is on.
///
/// # Safety
///
/// `scan` is the node's own, and has its query's snapshot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_key_ranges_begin(node: *mut ScanState, scan: IndexScanDesc) {
    // SAFETY: The node is being started or run, and the scan is its own.
    unsafe {
        if KEY_RANGES.is_on() && server::is_child(node) {
            (*scan).xs_partition_scan = node;
        }
    }
}

/// For the patches: returns true if the scan can find nothing, having counted its search.
///
/// # Safety
///
/// The scan has its keys and an xs_partition_scan, and is about to descend for the first time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_key_ranges_skip(scan: IndexScanDesc) -> bool {
    // SAFETY: The scan has its node, its index, its keys and its counts, and is about to descend.
    let search = unsafe {
        let keys = ((*scan).keyData, (*scan).numberOfKeys);
        Search::new((*scan).xs_partition_scan, (*scan).indexRelation, keys, (*scan).instrument)
            .by(scan)
    };
    super::try_skip(&search) == Skip::Done
}

/// Skips a search, as pg_amapi_key_ranges_skip does, for a node that has not begun its scan yet.
///
/// # Safety
///
/// `node` is being run, and is about to search `index` for these keys. `counts` is its own.
pub unsafe fn try_skip_before_beginning(
    node: *mut ScanState,
    index: Relation,
    keys: (sys::ScanKey, core::ffi::c_int),
    counts: *mut sys::IndexScanInstrumentation,
) -> Skip {
    if !KEY_RANGES.is_on() {
        return Skip::No;
    }
    // SAFETY: The node is being run, and these are its own index, keys and counts.
    super::try_skip(&unsafe { Search::new(node, index, keys, counts) })
}

/// For the patches: an entry has been put into a leaf of a btree.
///
/// # Safety
///
/// The index is open, and `key` has the entry's first column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_key_ranges_inserted(index: Relation, key: *const ScanKeyData) {
    // SAFETY: The btree code has the index open, and passes the entry's first scan key.
    unsafe {
        let index = pg::relation::Relation::from_raw(index);
        super::inserted(file(&index.locator()), || server::index::key_of_entry(index, &*key));
    }
}

/// For the patches: recovery has done the same. It cannot read the entry, so any key may have arrived.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_replayed(locator: &RelFileLocator) {
    if let Some(ranges) = ranges() {
        ranges.inserted_any(file(locator));
    }
}

/// For the patches: a btree has been vacuumed or analyzed, or has grown higher, so it must be measured again.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_outdated(locator: &RelFileLocator) {
    if let Some(ranges) = ranges() {
        ranges.make_due(file(locator));
    }
}

/// For the patches: a file is being truncated or removed, and may come back with other contents. Or a
/// transaction that removes it is about to commit.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_forget(locator: &RelFileLocator) {
    if let Some(ranges) = ranges() {
        ranges.forget(file(locator));
    }
}

/// For the patches: the same for every file of a database.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_forget_database(database: Oid) {
    if let Some(ranges) = ranges() {
        ranges.forget_database(database);
    }
}
