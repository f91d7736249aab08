//! A search of an index that is about to be made.

use core::ffi::c_int;
use core::ptr::null_mut;

use pg::executor::PlanState;
use pg::memory::{self, array};
use pg::partition;
use pg::relation::{self, Relation};
use pg::sys::{self, IndexScanInstrumentation, ScanState};
use pg_amapi_table::ranges::Range;

use super::index::RangedIndex;
use super::keys::ScanKey;
use super::skipped;

/// Whether a scan reads its table as a partition, or as a child by inheritance.
///
/// # Safety
///
/// `node` is a scan of a table, and is being started or run.
pub unsafe fn is_child(node: *mut ScanState) -> bool {
    // SAFETY: A scan's node has its plan, which is a `Scan`.
    let (node, rt_index) = unsafe {
        (PlanState::from_raw(node.cast()), (*(*node).ps.plan.cast::<sys::Scan>()).scanrelid)
    };
    partition::is_child(node.executor().range_table().fetch(rt_index))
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
    /// `node` is being run during `'a`, and is about to search `index` for the `count` keys at `keys`. `counts` is its own.
    pub unsafe fn new(
        node: *mut ScanState,
        index: sys::Relation,
        (keys, count): (sys::ScanKey, c_int),
        counts: *mut IndexScanInstrumentation,
    ) -> Self {
        // SAFETY: The node keeps its keys and its index while it is run.
        unsafe {
            let keys = array(keys.cast(), count);
            Self { node, scan: null_mut(), index: Relation::from_raw(index), keys, counts }
        }
    }

    /// # Safety
    ///
    /// `scan` is the btree's scan that has this search's keys, and is about to descend for the first time.
    pub unsafe fn by(self, scan: sys::IndexScanDesc) -> Self {
        Self { scan, ..self }
    }

    /// Its index's range, unless that is to be measured. A descent is what tells this backend's planner that
    /// the tree has grown, so the range rules nothing out until one has.
    pub fn range(&self) -> Option<Range> {
        // SAFETY: This is called only for a file that has a range. That is a btree, whose cache is a copy of
        // its metapage.
        let known_height = || unsafe {
            let cache = (*self.index.as_ptr()).rd_amcache.cast::<sys::BTMetaPageData>();
            cache.as_ref().map_or(u32::MAX, |meta| meta.btm_fastlevel)
        };
        super::ranges()?.ask(super::file(&self.index.locator()), known_height)
    }

    pub fn keys(&self) -> &'a [ScanKey] {
        self.keys
    }

    /// The same, if it is of a kind that may be skipped.
    #[inline]
    pub fn skippable(&self) -> Option<Skippable<'_>> {
        // SAFETY: The node is being run, so it has its plan and its query has a snapshot.
        let may_skip = unsafe {
            let state = &(*self.node).ps;
            is_child(self.node)
                // Its processes share one search, which each of them would count.
                && !(*state.plan).parallel_aware
                // Such a search takes a predicate lock on the page where it finds nothing.
                && !relation::is_serializable()
                // Other snapshots see a row before its writer has widened the range.
                && pg::snapshot::is_mvcc((*state.state).es_snapshot)
        };
        Some(Skippable { search: self, index: RangedIndex::of(self.index).filter(|_| may_skip)? })
    }
}

/// A search that may be skipped.
#[derive(Clone, Copy)]
pub struct Skippable<'a> {
    search: &'a Search<'a>,
    index: RangedIndex<'a>,
}

impl<'a> Skippable<'a> {
    pub fn index(self) -> RangedIndex<'a> {
        self.index
    }

    /// Whether the keys are free of any contradiction that the btree can see, if there is a scan to ask. Its
    /// first descent would do the same work, and will not repeat it.
    #[cold]
    pub fn is_satisfiable(self) -> Option<bool> {
        let Search { scan, keys, .. } = *self.search;
        if scan.is_null() {
            return None;
        }
        // SAFETY: The scan is a btree's, and has these keys. It keeps no pointer to their copy.
        memory::with_current(|context| unsafe {
            // The btree rewrites the keys that it is given, and ours are borrowed.
            let given = (*scan).keyData;
            let copy = context.copy_slice(array(given, keys.len() as c_int)).as_mut_ptr();
            (*scan).keyData = copy;
            sys::_bt_preprocess_keys(scan);
            (*scan).keyData = given;
            sys::pfree(copy.cast());
            Some((*(*scan).opaque.cast::<sys::BTScanOpaqueData>()).qual_ok)
        })
    }

    /// Counts so many descents of the index, as `_bt_first` does. People drop indexes that show no scans.
    #[inline]
    pub fn skip(self, descents: u64) {
        let Search { node, counts, .. } = *self.search;
        // SAFETY: The index is open, and the counts and the node are those of a scan that is being run.
        unsafe {
            if cfg!(debug_assertions) {
                self.assert_nothing_is_visible();
            } else {
                (0..descents).for_each(|_| sys::amapi_shim_count_search(self.index.as_ptr()));
                (*counts).nsearches += descents;
            }
            skipped::add(PlanState::from_raw(node.cast()), descents);
        }
    }

    /// Makes the search after all, which then counts itself.
    fn assert_nothing_is_visible(self) {
        let Search { node, keys, counts, .. } = *self.search;
        // SAFETY: The node is being run, so its query has a snapshot and has locked the index's table.
        unsafe {
            let rt_index = (*(*node).ps.plan.cast::<sys::Scan>()).scanrelid;
            let table = sys::ExecGetRangeTableRelation((*node).ps.state, rt_index, false);
            let (index, snapshot, count) =
                (self.index.as_ptr(), (*(*node).ps.state).es_snapshot, keys.len() as c_int);
            let scan = sys::index_beginscan(table, index, snapshot, counts, count, 0);
            sys::index_rescan(scan, keys.as_ptr().cast_mut().cast(), count, null_mut(), 0);
            while !sys::index_getnext_tid(scan, sys::ForwardScanDirection).is_null() {
                let mut row = (*scan).xs_heaptid;
                let is_visible =
                    sys::table_index_fetch_tuple_check(table, &mut row, snapshot, null_mut());
                assert!(!is_visible, "a key range is too narrow");
            }
            sys::index_endscan(scan);
        }
    }
}
