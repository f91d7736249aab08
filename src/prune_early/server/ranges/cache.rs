//! For each partitioned table and column that this backend has pruned by, its partitions' indexes and where their ranges are.

use core::cell::Cell;
use core::ffi::c_int;
use core::iter::{from_fn, repeat_n};
use core::mem::{MaybeUninit, zeroed};
use core::ops;
use core::ptr::{NonNull, null_mut};

use pg::Local;
use pg::memory::Context;
use pg::partition::PartitionedTable;
use pg::sys::{self, Oid};
use pg_amapi_table::ranges::{Bookmark, Range};

use super::index::WholeIndex;
use crate::key_ranges::server::ranges;
use crate::prune_early::server::assumptions::Column;

/// Every [`PartitionIndexCache`] by its column, or null before there is one.
static CACHES: Local<*mut sys::HTAB> = Local::new(null_mut());
/// Counts the caches that have been made, and the invalidations.
static GENERATION: Local<usize> = Local::new(0);

/// What is known of a partition's index.
#[derive(Clone, Copy)]
enum Known {
    NotYet,
    NoIndex,
    Index(WholeIndex),
}

/// An entry of [`CACHES`], or a copy of one.
///
/// # Invariants
///
/// The slices are in `context`, which lasts at least until the end of the transaction in which the entry is
/// removed, and so for `'a`. They are in the order of the table's partitions.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PartitionIndexCache<'a> {
    column: Column,
    generation: u32,
    context: sys::MemoryContext,
    partitions: &'a [Oid],
    indexes: &'a [Cell<Known>],
    /// These are apart because most lookups need nothing else.
    bookmarks: &'a [Cell<Option<Bookmark<'static>>>],
}

impl<'a> PartitionIndexCache<'a> {
    /// # Safety
    ///
    /// The transaction does not end during `'a`.
    unsafe fn find(column: Column) -> Option<Self> {
        // SAFETY: An entry's memory lasts at least until the transaction ends.
        search(column, sys::HASH_FIND).map(|entry| unsafe { entry.read() })
    }

    /// Calls `read` with the column's cache, if that is still of this generation.
    pub fn with_generation(
        column: Column,
        generation: u32,
        read: impl FnOnce(PartitionIndexCache),
    ) {
        // SAFETY: `read` cannot keep the cache, and has no way to end the transaction.
        if let Some(cache) = unsafe { Self::find(column) }.filter(|it| it.generation == generation)
        {
            read(cache);
        }
    }

    /// That of this table's partitions, which is made if need be.
    pub fn of(table: PartitionedTable<'a>, column: Column) -> Self {
        // SAFETY: The table is open during `'a`, which it cannot be beyond the transaction.
        match unsafe { Self::find(column) } {
            Some(cache) if cache.partitions == table.oids() => return cache,
            Some(outdated) => outdated.remove(),
            None => {}
        }
        Self::add(column, table.oids())
    }

    #[cold]
    fn add(column: Column, partitions: &'a [Oid]) -> Self {
        fn cells<T: Copy>(context: Context<'_>, count: usize, value: T) -> &[Cell<T>] {
            Cell::from_mut(context.collect(repeat_n(value, count))).as_slice_of_cells()
        }
        GENERATION.set(GENERATION.get() + 1);
        // SAFETY: The names are static, and zeros are a valid `HASHCTL`. A column has no padding. After an error
        // the context goes with the caller's, so it moves only when nothing more can fail.
        unsafe {
            if CACHES.get().is_null() {
                let sizes = sys::HASHCTL {
                    keysize: size_of::<Column>(),
                    entrysize: size_of::<Self>(),
                    ..zeroed()
                };
                let flags = (sys::HASH_ELEM | sys::HASH_BLOBS) as c_int;
                CACHES.set(sys::hash_create(
                    c"pg_amapi partition index caches".as_ptr(),
                    16,
                    &sizes,
                    flags,
                ));
            }
            let context = Context::current().child(c"pg_amapi partition index cache", 1024, 1024);
            let cache = Self {
                column,
                generation: GENERATION.get() as u32,
                context: context.as_ptr(),
                partitions: context.copy_slice(partitions),
                indexes: cells(context, partitions.len(), Known::NotYet),
                bookmarks: cells(context, partitions.len(), None),
            };
            search(column, sys::HASH_ENTER).expect("the table exists").write(cache);
            sys::MemoryContextSetParent(context.as_ptr(), sys::CacheMemoryContext);
            cache
        }
    }

    /// A copy may still be in use further up the stack, so its memory goes only with the transaction's.
    fn remove(self) {
        search(self.column, sys::HASH_REMOVE);
        // SAFETY: The context is this cache's alone, and a backend that has had a transaction keeps
        // `TopTransactionContext`.
        unsafe { sys::MemoryContextSetParent(self.context, sys::TopTransactionContext) }
    }

    pub fn column(self) -> Column {
        self.column
    }

    /// Tells it from the column's earlier and later caches, which may have other partitions.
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

    pub fn has_index(&self, partition: usize) -> bool {
        self.index(partition).is_some()
    }

    /// Whether the partition has an index that is worth measuring. Asking brings that nearer, as a search does.
    pub fn is_due(&self, partition: usize) -> bool {
        let index_and_ranges = self.index(partition).zip(ranges());
        index_and_ranges.is_some_and(|(index, ranges)| ranges.is_due(index.file))
    }

    /// Measures it. If it can have no range, that is not tried again until it changes.
    pub fn measure(&self, partition: usize) {
        if self.index(partition).is_some_and(|index| !index.measure()) {
            self.indexes[partition].set(Known::NoIndex);
        }
    }
}

fn search<'a>(column: Column, action: sys::HASHACTION) -> Option<NonNull<PartitionIndexCache<'a>>> {
    let caches = NonNull::new(CACHES.get())?.as_ptr();
    // SAFETY: That is the table's key.
    NonNull::new(
        unsafe { sys::hash_search(caches, (&raw const column).cast(), action, null_mut()) }.cast(),
    )
}

/// Forgets what is known of a table, a partition or an index, or of all if it is 0.
#[inline]
pub fn invalidate(relation: Oid) {
    if CACHES.get().is_null() {
        return;
    }
    GENERATION.set(GENERATION.get() + 1);
    let mut scan = MaybeUninit::uninit();
    // SAFETY: The scan runs to its end, and allows for the removal of the entry that it has just returned.
    let caches = unsafe {
        sys::hash_seq_init(scan.as_mut_ptr(), CACHES.get());
        from_fn(|| {
            NonNull::new(sys::hash_seq_search(scan.as_mut_ptr()))
                .map(|it| it.cast::<PartitionIndexCache>().read())
        })
    };
    for cache in caches {
        if relation == 0 || relation == cache.column.table {
            cache.remove();
            continue;
        }
        for (at, (&partition, known)) in cache.partitions.iter().zip(cache.indexes).enumerate() {
            if partition == relation
                || matches!(known.get(), Known::Index(index) if index.oid == relation)
            {
                known.set(Known::NotYet);
                cache.bookmarks[at].set(None);
            }
        }
    }
}
