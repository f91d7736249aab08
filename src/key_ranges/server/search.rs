//! A search of an index that is about to be made.

use core::ffi::c_int;
use core::ptr::null_mut;
use core::slice;

use pg::list::List;
use pg::relation::Relation;
use pg::sys::{self, IndexScanInstrumentation, ScanState};
use pg_amapi_table::ranges::{File, Range};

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
/// `scan` is null, or the btree's scan that has those keys and is about to descend for the first time.
pub struct Search<'a> {
    node: *mut ScanState,
    scan: sys::IndexScanDesc,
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
            Self { node, scan: null_mut(), index: Relation::from_raw(index), keys, counts }
        }
    }

    /// # Safety
    ///
    /// The invariant holds for `scan`.
    #[inline]
    pub unsafe fn by(self, scan: sys::IndexScanDesc) -> Self {
        Self { scan, ..self }
    }

    /// Its index's range, unless that is to be measured. A descent is what tells this backend's planner that
    /// the tree has grown, so the range rules nothing out until one has.
    #[inline]
    pub fn range(&self) -> Option<Range> {
        // SAFETY: This is called only for a file that has a range. That is a btree, whose cache is a copy of
        // its metapage.
        let known_height = || unsafe {
            let cache = (*self.index.as_ptr()).rd_amcache.cast::<sys::BTMetaPageData>();
            cache.as_ref().map_or(u32::MAX, |meta| meta.btm_fastlevel)
        };
        super::ranges()?.ask(self.file(), known_height)
    }

    #[inline]
    fn file(&self) -> File {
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
        Some(Skippable {
            node: self.node,
            scan: self.scan,
            index,
            keys: self.keys,
            counts: self.counts,
        })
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
    scan: sys::IndexScanDesc,
    index: Index<'a>,
    keys: &'a [ScanKey],
    counts: *mut IndexScanInstrumentation,
}

impl<'a> Skippable<'a> {
    #[inline]
    pub fn index(self) -> Index<'a> {
        self.index
    }

    /// Whether the keys are free of any contradiction that the btree can see, if there is a scan to ask. Its
    /// first descent would do the same work, and will not repeat it.
    #[cold]
    pub fn is_satisfiable(self) -> Option<bool> {
        if self.scan.is_null() {
            return None;
        }
        // SAFETY: The scan is a btree's, and has its keys.
        unsafe {
            // The btree rewrites the keys that it is given, and ours are borrowed.
            let given = (*self.scan).keyData;
            let copy = sys::palloc(size_of_val(self.keys)).cast::<sys::ScanKeyData>();
            copy.copy_from_nonoverlapping(given, self.keys.len());
            (*self.scan).keyData = copy;
            sys::_bt_preprocess_keys(self.scan);
            (*self.scan).keyData = given;
            sys::pfree(copy.cast());
            Some((*(*self.scan).opaque.cast::<sys::BTScanOpaqueData>()).qual_ok)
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
            sys::index_rescan(scan, self.keys.as_ptr().cast_mut().cast(), count, null_mut(), 0);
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
}
