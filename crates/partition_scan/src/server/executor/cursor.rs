//! Reads one stream, leaf after leaf. Whatever a leaf's layout, its rows go into one slot that has the partitioned table's.

use core::mem::{MaybeUninit, replace};
use core::ops::Range;
use core::ptr::null_mut;
use core::slice;

use pg::memory::array;
use pg::sys::{self, AttrNumber, IndexScanDesc, TIDBitmap, TableScanDesc, TupleTableSlot};

use super::Scan;
use super::partitions::Partition;
use crate::counters::READ_WITHOUT_INDEX;
use crate::server::scan_plan::{BitmapStep, Method};

const MAX_INDEX_COLUMNS: usize = sys::INDEX_MAX_KEYS as usize;

/// Where a leaf's rows come from.
#[derive(Clone, Copy)]
enum Source {
    None,
    Index(IndexScanDesc),
    Bitmap(*mut sys::BitmapWalk, *mut TIDBitmap),
    /// The whole table, and the index's predicate.
    Heap(TableScanDesc, *mut sys::ExprState),
    /// The same rows, sorted, and a slot for them.
    Sorted(*mut sys::Tuplesortstate, *mut TupleTableSlot),
}

/// # Invariants
///
/// Its methods are given the scan that it was made for, with the query's context as the current one. Unless `source` is `None`, it is
/// a scan of `partition`, which is open.
pub struct Cursor<'q> {
    /// Which of the scan's leaves are yet to come.
    ahead: Range<usize>,
    partition: Option<&'q Partition<'q>>,
    source: Source,
    /// A virtual slot, in which the columns that the plan does not need stay null.
    row: *mut TupleTableSlot,
    /// A slot for a leaf's own rows, or null.
    stored: *mut TupleTableSlot,
    /// The leaf whose descriptor that has.
    stored_for: Option<usize>,
    /// For each of the plan's columns, its number in that leaf.
    sources: &'q mut [AttrNumber],
    last_source: AttrNumber,
    visibility_map: sys::Buffer,
    /// Whether the rows of a bitmap's current page must be rechecked.
    is_lossy: bool,
}

/// `ExecClearTuple`.
///
/// # Safety
///
/// `slot` is a slot.
#[inline]
unsafe fn clear(slot: *mut TupleTableSlot) {
    // SAFETY: Every kind of slot has this function.
    unsafe { (*(*slot).tts_ops).clear.expect("a slot can be cleared")(slot) }
}

impl<'q> Cursor<'q> {
    /// # Safety
    ///
    /// `descriptor` is the partitioned table's, or a copy that lasts as long as the query.
    pub unsafe fn new(scan: &Scan<'q>, descriptor: sys::TupleDesc) -> Self {
        // SAFETY: The executor drops the slot when it ends.
        let row = unsafe {
            let row = sys::ExecInitExtraTupleSlot(
                scan.estate(),
                descriptor,
                &raw const sys::TTSOpsVirtual,
            );
            sys::ExecStoreAllNullTuple(row)
        };
        Self {
            ahead: 0..0,
            partition: None,
            source: Source::None,
            row,
            stored: null_mut(),
            stored_for: None,
            sources: scan.context.copy_slice(scan.plan.columns),
            last_source: 0,
            visibility_map: 0,
            is_lossy: true,
        }
    }

    /// Has it read this part of the scan's leaves.
    pub fn aim(&mut self, leaves: Range<usize>) {
        self.ahead = leaves;
    }

    /// The slot that has the row which `next` has returned.
    pub fn row(&self) -> *mut TupleTableSlot {
        self.row
    }

    /// The next row that passes the filter, or null.
    pub fn next(&mut self, scan: &Scan<'q>, leaves: &[u32]) -> *mut TupleTableSlot {
        loop {
            pg::check_for_interrupts();
            // SAFETY: The source is a scan of the partition, and the filter reads only the plan's columns.
            unsafe {
                if self.fetch(scan) {
                    if scan.passes((*scan.node).ss.ps.qual, self.row) {
                        return self.row;
                    }
                    scan.count(|it| &mut it.nfiltered1);
                    continue;
                }
                self.leave_partition(scan);
                let Some(next) = self.ahead.next() else { return null_mut() };
                self.enter(scan, leaves[next] as usize);
            }
        }
    }

    /// # Safety
    ///
    /// The cursor is in no partition.
    unsafe fn enter(&mut self, scan: &Scan<'q>, leaf: usize) {
        let partition = scan.partitions.open(leaf);
        self.partition = Some(partition);
        // SAFETY: The partition is open, and so are its indexes once `open_indexes` says so.
        unsafe {
            // A partition that was made in advance needs no index. A serializable transaction must say that it has looked there.
            // With key ranges, looking once spares every later scan the partition.
            let may_skip = scan.plan.flags[leaf].was_empty
                && !pg::relation::is_serializable()
                && scan.key_ranges.is_none();
            if may_skip
                && sys::RelationGetNumberOfBlocksInFork(partition.table(), sys::MAIN_FORKNUM) == 0
            {
                return;
            }
            scan.partitions.count_as_read(partition);
            match scan.plan.scalars.method {
                Method::Sequential => self.begin_without_index(scan, partition),
                _ if !scan.partitions.open_indexes(partition) => {
                    READ_WITHOUT_INDEX.add(1);
                    self.begin_without_index(scan, partition);
                }
                method => {
                    super::ranges::learn(scan, partition);
                    self.source = match method {
                        Method::Bitmap => begin_bitmap_scan(scan, partition),
                        _ => begin_index_scan(scan, partition),
                    };
                }
            }
        }
    }

    /// Ends the scan of the partition that it is in, if any.
    pub fn leave_partition(&mut self, scan: &Scan) {
        let Some(partition) = self.partition.take() else { return };
        // SAFETY: The source is ours, and is forgotten here. A slot must let go of its page before that page's scan ends.
        unsafe {
            if !self.stored.is_null() {
                clear(self.stored);
            }
            match replace(&mut self.source, Source::None) {
                Source::None | Source::Index(_) => {}
                Source::Bitmap(walk, bitmap) => {
                    sys::amapi_shim_end_bitmap(walk);
                    sys::tbm_free(bitmap);
                }
                Source::Heap(heap, _) => sys::heap_endscan(heap),
                Source::Sorted(sort, slot) => {
                    sys::ExecDropSingleTupleTableSlot(slot);
                    sys::tuplesort_end(sort);
                }
            }
            if self.visibility_map != 0 {
                sys::ReleaseBuffer(replace(&mut self.visibility_map, 0));
            }
        }
        scan.partitions.leave(partition);
    }

    /// Puts the partition's next row that meets the index conditions into `row`, unless there is none.
    ///
    /// # Safety
    ///
    /// `scan` is the cursor's.
    #[inline]
    unsafe fn fetch(&mut self, scan: &Scan) -> bool {
        // SAFETY: The source is a scan of the partition, whose descriptor `stored` has once it is prepared.
        unsafe {
            loop {
                let mut must_recheck = true;
                match self.source {
                    Source::None => return false,
                    Source::Index(index) => {
                        if !self.fetch_by_index(scan, index) {
                            return false;
                        }
                        must_recheck = (*index).xs_recheck;
                    }
                    Source::Bitmap(walk, _) => {
                        if !sys::amapi_shim_next_in_bitmap(
                            walk,
                            self.prepare_stored(scan),
                            &mut self.is_lossy,
                        ) {
                            return false;
                        }
                        must_recheck = self.is_lossy;
                        self.copy_stored(scan);
                    }
                    Source::Heap(heap, predicate) => {
                        if !sys::heap_getnextslot(
                            heap,
                            sys::ForwardScanDirection,
                            self.prepare_stored(scan),
                        ) {
                            return false;
                        }
                        self.copy_stored(scan);
                        if !scan.passes(predicate, self.row) {
                            pg::check_for_interrupts();
                            continue;
                        }
                    }
                    Source::Sorted(sort, slot) => return self.fetch_sorted(scan, sort, slot),
                }
                if !must_recheck || scan.passes(scan.conditions, self.row) {
                    return true;
                }
                scan.count(|it| &mut it.nfiltered2);
                pg::check_for_interrupts();
            }
        }
    }

    /// # Safety
    ///
    /// `index` is the cursor's source.
    #[inline]
    unsafe fn fetch_by_index(&mut self, scan: &Scan, index: IndexScanDesc) -> bool {
        let direction = if scan.plan.scalars.is_backward {
            sys::BackwardScanDirection
        } else {
            sys::ForwardScanDirection
        };
        // SAFETY: These are the steps of the server's own index scan and index-only scan.
        unsafe {
            loop {
                if !(*index).xs_heap_continue && sys::index_getnext_tid(index, direction).is_null()
                {
                    return false;
                }
                if (*index).xs_want_itup {
                    let (table, address) = ((*index).heapRelation, (*index).xs_heaptid.ip_blkid);
                    let page = u32::from(address.bi_hi) << 16 | u32::from(address.bi_lo);
                    let status =
                        sys::visibilitymap_get_status(table, page, &mut self.visibility_map);
                    if u32::from(status) & sys::VISIBILITYMAP_ALL_VISIBLE != 0 {
                        sys::PredicateLockPage(table, page, scan.snapshot());
                        self.copy_entry(scan, &*index);
                        return true;
                    }
                    scan.count(|it| &mut it.ntuples2);
                }
                if sys::index_fetch_heap(index, self.prepare_stored(scan)) {
                    self.copy_stored(scan);
                    return true;
                }
                pg::check_for_interrupts();
            }
        }
    }

    /// `stored`, with the partition's descriptor. That has its dropped columns and its missing values.
    ///
    /// # Safety
    ///
    /// The cursor is in a partition.
    #[inline]
    unsafe fn prepare_stored(&mut self, scan: &Scan) -> *mut TupleTableSlot {
        let partition = self.partition.expect("the cursor is in a partition");
        if self.stored_for != Some(partition.leaf) {
            // SAFETY: The partition is open.
            unsafe { self.change_layout(scan, partition) };
        }
        self.stored
    }

    /// # Safety
    ///
    /// `partition` is open.
    unsafe fn change_layout(&mut self, scan: &Scan, partition: &Partition) {
        // SAFETY: The executor drops the slot when it ends. A partition has each column of its table.
        unsafe {
            let descriptor = (*partition.table()).rd_att;
            if self.stored.is_null() {
                self.stored = sys::ExecInitExtraTupleSlot(
                    scan.estate(),
                    null_mut(),
                    &raw const sys::TTSOpsBufferHeapTuple,
                );
            }
            sys::ExecSetSlotDescriptor(self.stored, descriptor);
            self.sources.copy_from_slice(scan.plan.columns);
            if !scan.plan.flags[partition.leaf].has_tables_layout {
                let map = sys::amapi_shim_map_by_name(descriptor, scan.descriptor);
                let numbers = array((*map).attnums, (*map).maplen);
                self.sources.iter_mut().for_each(|it| *it = numbers[*it as usize - 1]);
                sys::free_attrmap(map);
            }
        }
        self.last_source = self.sources.iter().copied().max().unwrap_or(0);
        self.stored_for = Some(partition.leaf);
    }

    /// Fills in `row`. `columns` has a number, a value, and whether that is null.
    ///
    /// # Safety
    ///
    /// Each is a column of the table's, with a value of its type that lasts until the next fetch.
    #[inline]
    unsafe fn store(
        &self,
        columns: impl Iterator<Item = (AttrNumber, sys::Datum, bool)>,
        table: sys::Oid,
        address: sys::ItemPointerData,
    ) {
        // SAFETY: The slot has room for each of the table's columns.
        unsafe {
            let row = self.row;
            clear(row);
            for (column, value, is_null) in columns {
                *(*row).tts_values.add(column as usize - 1) = value;
                *(*row).tts_isnull.add(column as usize - 1) = is_null;
            }
            sys::ExecStoreVirtualTuple(row);
            ((*row).tts_tableOid, (*row).tts_tid) = (table, address);
        }
    }

    /// # Safety
    ///
    /// `stored` has a row.
    #[inline]
    unsafe fn copy_stored(&mut self, scan: &Scan) {
        // SAFETY: The slot has been taken apart as far as the last column that is read.
        unsafe {
            let stored = self.stored;
            if (*stored).tts_nvalid < self.last_source {
                sys::slot_getsomeattrs_int(stored, self.last_source.into());
            }
            let columns = scan.plan.columns.iter().zip(&*self.sources).map(|(&column, &source)| {
                (
                    column,
                    *(*stored).tts_values.add(source as usize - 1),
                    *(*stored).tts_isnull.add(source as usize - 1),
                )
            });
            self.store(columns, (*stored).tts_tableOid, (*stored).tts_tid);
        }
    }

    /// # Safety
    ///
    /// `index` is at an entry, and was asked for its values.
    #[inline]
    unsafe fn copy_entry(&mut self, scan: &Scan, index: &sys::IndexScanDescData) {
        let mut values = [MaybeUninit::<sys::Datum>::uninit(); MAX_INDEX_COLUMNS];
        let mut nulls = [MaybeUninit::<bool>::uninit(); MAX_INDEX_COLUMNS];
        let (values, nulls) = (values.as_mut_ptr().cast(), nulls.as_mut_ptr().cast());
        // SAFETY: The entry is in one of these two forms, and has a value for each of the index's columns.
        unsafe {
            if index.xs_hitup.is_null() {
                sys::index_deform_tuple(index.xs_itup, index.xs_itupdesc, values, nulls);
            } else {
                sys::heap_deform_tuple(index.xs_hitup, index.xs_hitupdesc, values, nulls);
            }
            let returned = scan.plan.index_columns.iter().enumerate().filter(|it| *it.1 != 0);
            let columns = returned.map(|(n, &column)| (column, *values.add(n), *nulls.add(n)));
            self.store(columns, (*index.heapRelation).rd_id, index.xs_heaptid);
        }
    }

    /// Reads the whole partition, and sorts it if the scan is ordered.
    ///
    /// # Safety
    ///
    /// The cursor has just entered `partition`.
    #[cold]
    unsafe fn begin_without_index(&mut self, scan: &Scan, partition: &Partition) {
        let keys = scan.plan.sort_keys;
        // SAFETY: The predicate reads only the plan's columns, and the sort copies its arrays and each row.
        unsafe {
            let predicate = sys::ExecInitQual(scan.plan.predicate.as_ptr(), scan.node.cast());
            let heap = sys::amapi_shim_begin_scan(partition.table(), scan.snapshot());
            self.source = Source::Heap(heap, predicate);
            if keys.is_empty() {
                return;
            }
            let sort = sys::tuplesort_begin_heap(
                scan.descriptor,
                keys.len() as i32,
                scan.context.collect(keys.iter().map(|it| it.column)).as_mut_ptr(),
                scan.context.collect(keys.iter().map(|it| it.operator)).as_mut_ptr(),
                scan.context.collect(keys.iter().map(|it| it.collation)).as_mut_ptr(),
                scan.context.collect(keys.iter().map(|it| it.nulls_first)).as_mut_ptr(),
                sys::work_mem,
                null_mut(),
                0,
            );
            while self.fetch(scan) {
                sys::tuplesort_puttupleslot(sort, self.row);
            }
            sys::heap_endscan(heap);
            sys::tuplesort_performsort(sort);
            let slot =
                sys::MakeSingleTupleTableSlot(scan.descriptor, &raw const sys::TTSOpsMinimalTuple);
            self.source = Source::Sorted(sort, slot);
        }
    }

    /// # Safety
    ///
    /// `sort` and `slot` are the cursor's source.
    #[cold]
    unsafe fn fetch_sorted(
        &mut self,
        scan: &Scan,
        sort: *mut sys::Tuplesortstate,
        slot: *mut TupleTableSlot,
    ) -> bool {
        // SAFETY: The sorted rows have the table's layout.
        unsafe {
            if !sys::tuplesort_gettupleslot(sort, true, false, slot, null_mut()) {
                return false;
            }
            sys::slot_getsomeattrs_int(slot, (*scan.descriptor).natts);
            let column = |&it: &AttrNumber| {
                (
                    it,
                    *(*slot).tts_values.add(it as usize - 1),
                    *(*slot).tts_isnull.add(it as usize - 1),
                )
            };
            let table =
                scan.plan.leaves[self.partition.expect("the cursor is in a partition").leaf];
            self.store(scan.plan.columns.iter().map(column), table, (*slot).tts_tid);
            true
        }
    }
}

/// # Safety
///
/// The partition's table and its index are open.
unsafe fn begin_index_scan(scan: &Scan, partition: &Partition) -> Source {
    let index = &partition.indexes[0];
    // SAFETY: The keys are for this index, and the partition ends the scan.
    unsafe {
        let keys = scan.keys.get(scan, 0, index.relation());
        if index.scan.get().is_null() {
            let (table, snapshot) = (partition.table(), scan.snapshot());
            index.scan.set(sys::amapi_shim_begin_index_scan(
                table,
                index.relation(),
                snapshot,
                keys.count,
            ));
            (*index.scan.get()).xs_want_itup = scan.plan.scalars.method == Method::IndexOnly;
        }
        sys::index_rescan(index.scan.get(), keys.keys, keys.count, null_mut(), 0);
    }
    Source::Index(index.scan.get())
}

/// # Safety
///
/// The partition's table and its indexes are open.
unsafe fn begin_bitmap_scan(scan: &Scan, partition: &Partition) -> Source {
    // SAFETY: The partition ends the scan of its table, and the cursor ends the iteration and frees the bitmap.
    unsafe {
        let bitmap = new_bitmap();
        add_to_bitmap(bitmap, &mut scan.plan.bitmap.iter(), scan, partition);
        if sys::tbm_is_empty(bitmap) {
            sys::tbm_free(bitmap);
            return Source::None;
        }
        if partition.heap_scan.get().is_null() {
            partition
                .heap_scan
                .set(sys::amapi_shim_begin_bitmap_scan(partition.table(), scan.snapshot()));
        }
        Source::Bitmap(sys::amapi_shim_begin_bitmap(partition.heap_scan.get(), bitmap), bitmap)
    }
}

fn new_bitmap() -> *mut TIDBitmap {
    // SAFETY: Only this thread writes the variable.
    unsafe { sys::tbm_create((sys::work_mem as usize * 1024) as _, null_mut()) }
}

/// Adds the rows that the next step finds, and passes over that step's children.
///
/// # Safety
///
/// The partition's indexes are open.
unsafe fn add_to_bitmap(
    bitmap: *mut TIDBitmap,
    steps: &mut slice::Iter<BitmapStep>,
    scan: &Scan,
    partition: &Partition,
) {
    // SAFETY: The keys are for the index of the same number, and the partition ends that index's scan.
    unsafe {
        match *steps.next().expect("a step has its children") {
            BitmapStep::Or(count) => {
                (0..count).for_each(|_| add_to_bitmap(bitmap, steps, scan, partition))
            }
            BitmapStep::And(count) => {
                let common = new_bitmap();
                add_to_bitmap(common, steps, scan, partition);
                for _ in 1..count {
                    let other = new_bitmap();
                    add_to_bitmap(other, steps, scan, partition);
                    sys::tbm_intersect(common, other);
                    sys::tbm_free(other);
                }
                sys::tbm_union(bitmap, common);
                sys::tbm_free(common);
            }
            BitmapStep::Index(number) => {
                let index = &partition.indexes[number as usize];
                let keys = scan.keys.get(scan, number as usize, index.relation());
                if index.scan.get().is_null() {
                    index.scan.set(sys::amapi_shim_begin_bitmap_index_scan(
                        index.relation(),
                        scan.snapshot(),
                        keys.count,
                    ));
                }
                let mut has_more = !keys.is_empty;
                while has_more {
                    sys::index_rescan(index.scan.get(), keys.keys, keys.count, null_mut(), 0);
                    sys::index_getbitmap(index.scan.get(), bitmap);
                    pg::check_for_interrupts();
                    has_more = keys.advance();
                }
            }
        }
    }
}
