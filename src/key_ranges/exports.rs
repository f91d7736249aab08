//! The C ABI. cbindgen copies these comments into the header.

use core::ptr::null;

use pg::abi::PgAmapiKeyRange;
use pg::explain::Explain;
use pg::sys::{self, IndexScanDesc, Oid, RelFileLocator, Relation, ScanKeyData, ScanState};
use settings::KEY_RANGES;

use super::Verdict;
use super::server::{self, Entry, Search, file, ranges, skipped};

/// For the patches: the executor has begun a scan that is not a parallel one. Sets its
/// xs_partition_scan, if it is a partition's and the setting is on.
///
/// # Safety
///
/// `scan` is the node's own, and has its query's snapshot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_key_ranges_begin(node: *mut ScanState, scan: IndexScanDesc) {
    // SAFETY: The caller's promise.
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
    // SAFETY: The caller's promise.
    let search = unsafe {
        let keys = ((*scan).keyData, (*scan).numberOfKeys);
        Search::new((*scan).xs_partition_scan, (*scan).indexRelation, keys, (*scan).instrument)
            .by(scan)
    };
    super::try_skip(&search) == Verdict::Skipped
}

/// Both of those, for a lazy scan that would rather not begin.
///
/// # Safety
///
/// `node` is being run, and is about to search `index` for these keys. `counts` is its own.
#[cfg(feature = "lazy_scans")]
#[inline]
pub unsafe fn try_skip_unbegun(
    node: *mut ScanState,
    index: Relation,
    keys: (sys::ScanKey, core::ffi::c_int),
    counts: *mut sys::IndexScanInstrumentation,
) -> Verdict {
    if !KEY_RANGES.is_on() {
        return Verdict::Search;
    }
    // SAFETY: The caller's promise.
    super::try_skip(&unsafe { Search::new(node, index, keys, counts) })
}

/// For the patches: an entry has been put into a leaf of a btree.
///
/// # Safety
///
/// The index is open, and `key` has the entry's first column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_key_ranges_inserted(index: Relation, key: *const ScanKeyData) {
    // SAFETY: The caller's promise.
    super::inserted(unsafe { Entry::new(pg::relation::Relation::from_raw(index), &*key) });
}

/// For the patches: recovery has done the same. It cannot read the entry, so any key may have arrived.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_replayed(locator: &RelFileLocator) {
    ranges().inspect(|ranges| ranges.inserted_any(file(locator)));
}

/// For the patches: a btree has been vacuumed or analyzed, or has grown higher, so it must be measured again.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_outdated(locator: &RelFileLocator) {
    ranges().inspect(|ranges| ranges.make_due(file(locator)));
}

/// For the patches: a file is being truncated or removed, and may come back with other contents. Or a
/// transaction that removes it is about to commit.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_forget(locator: &RelFileLocator) {
    ranges().inspect(|ranges| ranges.forget(file(locator)));
}

/// For the patches: the same for every file of a database.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_forget_database(database: Oid) {
    ranges().inspect(|ranges| ranges.forget_database(database));
}

/// The range that is remembered for an index of this database, if the current user may see it.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_key_ranges_describe(index: Oid) -> PgAmapiKeyRange {
    let hidden = PgAmapiKeyRange { shown: false, empty: false, least: null(), greatest: null() };
    server::view::describe(index).unwrap_or(hidden)
}

/// Adds a node's lines of `EXPLAIN (ANALYZE, PG_AMAPI)`.
///
/// # Safety
///
/// `node` has been started, and is not being run.
pub unsafe fn explain(node: *mut sys::PlanState, is_top: bool, output: Explain) {
    // SAFETY: The caller's promise.
    let (counts, id) = unsafe { (|| skipped::counts(node), (*(*node).plan).plan_node_id) };
    let own = counts().nth(id as usize).unwrap_or(0);
    let total = if is_top { counts().fold(0, u32::saturating_add) } else { 0 };
    for (label, count) in [(c"Index Searches Skipped", own), (c"Total Searches Skipped", total)] {
        if count > 0 {
            output.count(label, count);
        }
    }
}
