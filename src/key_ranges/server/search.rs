//! A search of an index that is about to be made.

use core::ffi::c_int;
use core::ptr::null_mut;
use core::slice;

use pg::list::List;
use pg::relation::Relation;
use pg::sys::{self, IndexScanInstrumentation, ScanState};
use pg_amapi_table::ranges::File;

use super::index::Index;
use super::keys::ScanKey;
use super::skipped;

/// Whether a scan reads its table as a partition, or as a child by inheritance.
///
/// # Safety
///
/// `node` is a scan of a table, and is being started or run.
#[inline]
pub unsafe fn is_child(node: *mut ScanState) -> bool {
    // SAFETY: The caller's promise, and a scan's position is within the range table.
    unsafe {
        let tables = List::from_raw((*(*node).ps.state).es_range_table).cells();
        let table = tables[(*(*node).ps.plan.cast::<sys::Scan>()).scanrelid as usize - 1];
        // Privileges are checked on the table that the query names, and not on its children.
        (*table.ptr_value.cast::<sys::RangeTblEntry>()).perminfoindex == 0
    }
}

/// A search of any index.
///
/// # Invariants
///
/// `node` is being run, and is about to search `index` for `keys` with its query's snapshot. `counts` is its own.
pub struct Search<'a> {
    node: *mut ScanState,
    index: Relation<'a>,
    keys: &'a [ScanKey],
    counts: *mut IndexScanInstrumentation,
}

impl<'a> Search<'a> {
    /// # Safety
    ///
    /// The invariants hold for `'a`, with `count` keys at `keys`.
    #[inline]
    pub unsafe fn new(
        node: *mut ScanState,
        index: sys::Relation,
        (keys, count): (sys::ScanKey, c_int),
        counts: *mut IndexScanInstrumentation,
    ) -> Self {
        // SAFETY: The caller's promise.
        unsafe {
            let keys = if count > 0 { slice::from_raw_parts(keys.cast(), count as _) } else { &[] };
            Self { node, index: Relation::from_raw(index), keys, counts }
        }
    }

    #[inline]
    pub fn file(&self) -> File {
        super::file(&self.index.locator())
    }

    #[inline]
    pub fn keys(&self) -> &'a [ScanKey] {
        self.keys
    }

    /// The same, if it is of a kind that may be skipped.
    #[inline]
    pub fn skippable(&self) -> Option<Skippable<'a>> {
        // SAFETY: The invariants.
        let may_skip = unsafe {
            let state = &(*self.node).ps;
            is_child(self.node)
                // Its processes share one search, which each of them would count.
                && !(*state.plan).parallel_aware
                // Such a search takes a predicate lock on the page where it finds nothing.
                && sys::XactIsoLevel != sys::XACT_SERIALIZABLE as c_int
                // Other snapshots see a row before its writer has widened the range.
                && (*(*state.state).es_snapshot).snapshot_type == sys::SNAPSHOT_MVCC
        };
        let index = Index::of(self.index).filter(|_| may_skip)?;
        Some(Skippable { node: self.node, index, keys: self.keys, counts: self.counts })
    }
}

/// A search that may be skipped.
///
/// # Invariants
///
/// Those of a [`Search`].
#[derive(Clone, Copy)]
pub struct Skippable<'a> {
    node: *mut ScanState,
    index: Index<'a>,
    keys: &'a [ScanKey],
    counts: *mut IndexScanInstrumentation,
}

impl<'a> Skippable<'a> {
    #[inline]
    pub fn index(self) -> Index<'a> {
        self.index
    }

    /// Asks the btree whether the keys are free of any contradiction that it can see. This reads no page.
    #[cold]
    pub fn is_satisfiable(self) -> bool {
        // SAFETY: The invariants. The scan works on a copy of the keys.
        unsafe {
            let (index, count) = (self.index.as_ptr(), self.keys.len() as c_int);
            let scan = sys::index_beginscan_bitmap(index, self.snapshot(), null_mut(), count);
            self.give_keys(scan);
            sys::_bt_preprocess_keys(scan);
            let is_satisfiable = (*(*scan).opaque.cast::<sys::BTScanOpaqueData>()).qual_ok;
            sys::index_endscan(scan);
            is_satisfiable
        }
    }

    /// Counts so many descents of the index, as `_bt_first` does. People drop indexes that show no scans.
    #[inline]
    pub fn skip(self, descents: u64) {
        // SAFETY: The invariants.
        unsafe {
            if cfg!(debug_assertions) {
                self.assert_nothing_is_visible();
            } else {
                (0..descents).for_each(|_| sys::amapi_shim_count_search(self.index.as_ptr()));
                (*self.counts).nsearches += descents;
            }
            skipped::add(self.node.cast(), descents);
        }
    }

    /// Makes the search after all, which then counts itself.
    fn assert_nothing_is_visible(self) {
        // SAFETY: The invariants. The query has locked the index's table.
        unsafe {
            let position = (*(*self.node).ps.plan.cast::<sys::Scan>()).scanrelid;
            let table = sys::ExecGetRangeTableRelation((*self.node).ps.state, position, false);
            let (index, snapshot, count) =
                (self.index.as_ptr(), self.snapshot(), self.keys.len() as c_int);
            let scan = sys::index_beginscan(table, index, snapshot, self.counts, count, 0);
            self.give_keys(scan);
            while !sys::index_getnext_tid(scan, sys::ForwardScanDirection).is_null() {
                let mut row = (*scan).xs_heaptid;
                let is_visible =
                    sys::table_index_fetch_tuple_check(table, &mut row, snapshot, null_mut());
                assert!(!is_visible, "a key range is too narrow");
            }
            sys::index_endscan(scan);
        }
    }

    fn snapshot(self) -> sys::Snapshot {
        // SAFETY: The invariants.
        unsafe { (*(*self.node).ps.state).es_snapshot }
    }

    /// # Safety
    ///
    /// `scan` has been begun on the same index, for so many keys.
    unsafe fn give_keys(self, scan: sys::IndexScanDesc) {
        let (keys, count) = (self.keys.as_ptr().cast_mut().cast(), self.keys.len() as c_int);
        // SAFETY: The caller's promise. The btree only reads them.
        unsafe { sys::index_rescan(scan, keys, count, null_mut(), 0) }
    }
}
