//! For each partitioned table and column that this backend has pruned by, where its partitions' ranges are.

use core::cell::Cell;
use core::ffi::c_int;
use core::iter::{from_fn, repeat};
use core::mem::{MaybeUninit, zeroed};
use core::ops;
use core::ptr::{NonNull, null_mut};

use pg::Local;
use pg::memory::collect;
use pg::sys::{self, Oid};
use pg_amapi_table::ranges::{Bookmark, Range};

use super::index::WholeIndex;
use crate::key_ranges::server::ranges;
use crate::prune_early::server::Partitioned;
use crate::prune_early::server::condition::Column;

/// Every [`Summary`] by its column, or null before there is one.
static SUMMARIES: Local<*mut sys::HTAB> = Local::new(null_mut());
/// Counts the summaries that have been made, and the invalidations.
static GENERATION: Local<usize> = Local::new(0);

/// What is known of a partition's index.
#[derive(Clone, Copy)]
enum Known {
    NotYet,
    NoIndex,
    Index(WholeIndex),
}

/// An entry of [`SUMMARIES`], or a copy of one.
///
/// # Invariants
///
/// The slices are in `context`, which lasts at least until the end of the transaction in which the entry is
/// removed. They are in the order of the table's partitions.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Summary<'a> {
    column: Column,
    generation: u32,
    context: sys::MemoryContext,
    partitions: &'a [Oid],
    indexes: &'a [Cell<Known>],
    /// These are apart because most lookups need nothing else.
    bookmarks: &'a [Cell<Option<Bookmark<'static>>>],
}

impl<'a> Summary<'a> {
    /// The one that there is.
    pub fn find(column: Column) -> Option<Self> {
        // SAFETY: The invariant.
        search(column, sys::HASH_FIND).map(|entry| unsafe { entry.read() })
    }

    /// That of this table's partitions, which is made if need be.
    pub fn of(table: &Partitioned<'a>, column: Column) -> Self {
        match Self::find(column) {
            Some(summary) if summary.partitions == table.oids() => summary,
            other => {
                other.inspect(|summary| summary.remove());
                Self::add(column, table.oids())
            }
        }
    }

    #[cold]
    fn add(column: Column, partitions: &[Oid]) -> Self {
        fn cells<'a, T: Copy>(count: usize, value: T) -> &'a [Cell<T>] {
            Cell::from_mut(collect(count, repeat(value))).as_slice_of_cells()
        }
        GENERATION.set(GENERATION.get() + 1);
        // SAFETY: The names are static, and zeros are a valid `HASHCTL`. A column has no padding. After an error
        // the context goes with the caller's, so it moves only when nothing more can fail.
        unsafe {
            if SUMMARIES.get().is_null() {
                let sizes = sys::HASHCTL {
                    keysize: size_of::<Column>(),
                    entrysize: size_of::<Self>(),
                    ..zeroed()
                };
                let flags = (sys::HASH_ELEM | sys::HASH_BLOBS) as c_int;
                SUMMARIES.set(sys::hash_create(c"pg_amapi summaries".as_ptr(), 16, &sizes, flags));
            }
            let (callers, count) = (pg::memory::current(), partitions.len());
            let context = sys::AllocSetContextCreateInternal(
                callers,
                c"pg_amapi summary".as_ptr(),
                0,
                1024,
                1024,
            );
            sys::CurrentMemoryContext = context;
            let summary = Self {
                column,
                generation: GENERATION.get() as u32,
                context,
                partitions: collect(count, partitions.iter().copied()),
                indexes: cells(count, Known::NotYet),
                bookmarks: cells(count, None),
            };
            sys::CurrentMemoryContext = callers;
            search(column, sys::HASH_ENTER).inspect(|entry| entry.write(summary));
            sys::MemoryContextSetParent(context, sys::CacheMemoryContext);
            summary
        }
    }

    /// A copy may still be in use further up the stack, so its memory goes only with the transaction's.
    fn remove(self) {
        search(self.column, sys::HASH_REMOVE);
        // SAFETY: The invariant. A backend that has had a transaction keeps that context.
        unsafe { sys::MemoryContextSetParent(self.context, sys::TopTransactionContext) }
    }

    pub fn column(self) -> Column {
        self.column
    }

    /// Tells it from the column's earlier and later summaries, which may have other partitions.
    pub fn generation(self) -> u32 {
        self.generation
    }

    /// Those of these partitions whose ranges are not quickly seen to lie outside `hull`. This is the one loop
    /// that goes through all of a table's partitions.
    #[inline]
    pub fn candidates(
        &self,
        hull: Range,
        partitions: ops::Range<usize>,
    ) -> impl Iterator<Item = usize> {
        let (mut rest, end) = (self.bookmarks[partitions.clone()].iter(), partitions.end);
        from_fn(move || {
            rest.find(|it| {
                it.get().and_then(Bookmark::range).is_none_or(|range| range.overlaps(hull))
            })?;
            Some(end - rest.len() - 1)
        })
    }

    /// The range of the partition's keys, if that is known.
    pub fn range(&self, partition: usize) -> Option<Range> {
        self.bookmarks[partition]
            .get()
            .and_then(Bookmark::range)
            .or_else(|| self.look_up(partition))
    }

    #[cold]
    fn look_up(&self, partition: usize) -> Option<Range> {
        let index = self.index(partition).filter(|index| index.is_usable())?;
        let bookmark = ranges()?.bookmark(index.file)?;
        // Whether such an index may be used is for each transaction to ask.
        if index.xmin == 0 {
            self.bookmarks[partition].set(Some(bookmark));
        }
        bookmark.range()
    }

    #[inline]
    fn index(&self, partition: usize) -> Option<WholeIndex> {
        match self.indexes[partition].get() {
            Known::NotYet => self.read_catalogs(partition),
            Known::NoIndex => None,
            Known::Index(index) => Some(index),
        }
    }

    #[cold]
    fn read_catalogs(&self, partition: usize) -> Option<WholeIndex> {
        let before = GENERATION.get();
        let index = WholeIndex::led_by(self.column.in_partition(self.partitions[partition]));
        // An invalidation may have overtaken what was read.
        if GENERATION.get() != before {
            return None;
        }
        self.indexes[partition].set(index.map_or(Known::NoIndex, Known::Index));
        index
    }

    #[inline]
    pub fn has_index(&self, partition: usize) -> bool {
        self.index(partition).is_some()
    }

    /// Whether the partition has an index that is worth measuring. Asking brings that nearer, as a search does.
    #[inline]
    pub fn is_due(&self, partition: usize) -> bool {
        let index_and_ranges = self.index(partition).zip(ranges());
        index_and_ranges
            .is_some_and(|(index, ranges)| ranges.ask(index.file, || u32::MAX).is_none())
    }

    /// Measures it. If it can have no range, that is not tried again until it changes.
    pub fn measure(&self, partition: usize) {
        if self.index(partition).is_some_and(|index| !index.measure()) {
            self.indexes[partition].set(Known::NoIndex);
        }
    }
}

fn search<'a>(column: Column, action: sys::HASHACTION) -> Option<NonNull<Summary<'a>>> {
    let summaries = NonNull::new(SUMMARIES.get())?.as_ptr();
    // SAFETY: That is the table's key.
    NonNull::new(
        unsafe { sys::hash_search(summaries, (&raw const column).cast(), action, null_mut()) }
            .cast(),
    )
}

/// Forgets what is known of a table, a partition or an index, or of all if it is 0.
#[inline]
pub fn invalidate(relation: Oid) {
    if SUMMARIES.get().is_null() {
        return;
    }
    GENERATION.set(GENERATION.get() + 1);
    let mut scan = MaybeUninit::uninit();
    // SAFETY: The scan runs to its end, and allows for the removal of the entry that it has just returned.
    let summaries = unsafe {
        sys::hash_seq_init(scan.as_mut_ptr(), SUMMARIES.get());
        from_fn(|| {
            NonNull::new(sys::hash_seq_search(scan.as_mut_ptr()))
                .map(|it| it.cast::<Summary>().read())
        })
    };
    for summary in summaries {
        if relation == 0 || relation == summary.column.table {
            summary.remove();
            continue;
        }
        for (at, (&partition, known)) in summary.partitions.iter().zip(summary.indexes).enumerate()
        {
            if partition == relation
                || matches!(known.get(), Known::Index(index) if index.oid == relation)
            {
                known.set(Known::NotYet);
                summary.bookmarks[at].set(None);
            }
        }
    }
}
