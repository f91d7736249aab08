//! Where the key ranges of some leaves' equal indexes are, so that reading one needs no open index.
//!
//! A range covers each entry that a snapshot can see which was taken before the range was read. It belongs to a file, so a
//! bookmark is dropped when its index is invalidated. Another transaction's rebuild ends the range itself before it commits.

use core::cell::Cell;

use pg::Local;
use pg::memory::InContext;
use pg::recent::Recent;
use pg::relation::Relation;
use pg::sys::Oid;
use pg_amapi_table::ranges::{Bookmark, Range};

use super::cache::{self, RELATIONS};
use super::patches::KeyRanges;

static RECENT: Recent<Ranges<'static>> = Recent::new(c"pg_amapi partition ranges");
static LAST_ID: Local<usize> = Local::new(0);

impl InContext for Ranges<'static> {
    type For<'m> = Ranges<'m>;
}

/// Each slice has an element for each leaf.
pub struct Ranges<'c> {
    /// No other has had it in this backend.
    id: usize,
    indexes: &'c [Oid],
    bookmarks: &'c [Cell<Option<Bookmark<'static>>>],
    /// The count of an index's changes when it got its bookmark.
    changes: &'c [Cell<u32>],
    /// The count of all changes to relations when the bookmarks were last found current.
    all_changes: Cell<u32>,
}

impl<'c> Ranges<'c> {
    /// Those of these indexes.
    ///
    /// # Safety
    ///
    /// This is not called again during `'c`.
    pub unsafe fn of(indexes: &[Oid]) -> &'c Self {
        // SAFETY: No earlier result is in use.
        let ranges = unsafe {
            RECENT.trim();
            RECENT.find(indexes, 0).unwrap_or_else(|| {
                cache::watch();
                LAST_ID.set(LAST_ID.get() + 1);
                RECENT.add(indexes, 0, |context, indexes| Ranges {
                    id: LAST_ID.get(),
                    indexes,
                    bookmarks: context.collect(indexes.iter().map(|_| Cell::new(None))),
                    changes: context.collect(indexes.iter().map(|_| Cell::new(0))),
                    all_changes: Cell::new(RELATIONS.of_all()),
                })
            })
        };
        ranges.checked()
    }

    /// The same for a caller that asks for each leaf in turn, and so must not go through all the OIDs each time.
    ///
    /// # Safety
    ///
    /// As for [`of`](Self::of). Only this function sets `last_id`, and always for the same indexes.
    pub unsafe fn again(indexes: &[Oid], last_id: &Cell<Option<usize>>) -> &'c Self {
        // SAFETY: No earlier result is in use, and none is asked for during `'c`.
        let ranges = unsafe {
            match RECENT.latest().filter(|it| Some(it.id) == last_id.get()) {
                Some(same) => same.checked(),
                None => Self::of(indexes),
            }
        };
        last_id.set(Some(ranges.id));
        ranges
    }

    fn checked(&self) -> &Self {
        if self.all_changes.replace(RELATIONS.of_all()) != RELATIONS.of_all() {
            self.drop_outdated();
        }
        self
    }

    #[cold]
    fn drop_outdated(&self) {
        for (leaf, &index) in self.indexes.iter().enumerate() {
            if self.changes[leaf].get() != RELATIONS.of(index) {
                self.bookmarks[leaf].set(None);
            }
        }
    }

    /// A leaf's range, if that is known.
    #[inline]
    pub fn get(&self, leaf: usize) -> Option<Range> {
        self.bookmarks[leaf].get()?.range()
    }

    /// Looks for the range of a leaf's index, which is open.
    pub fn learn(&self, leaf: usize, index: Relation, key_ranges: &KeyRanges) {
        self.bookmarks[leaf].set(None);
        self.changes[leaf].set(RELATIONS.of(self.indexes[leaf]));
        self.bookmarks[leaf].set((key_ranges.bookmark)(index));
    }
}

/// The fraction of so many ranges that a search for one of their keys must look into, judged by a few such keys.
pub fn overlap(count: usize, range: impl Fn(usize) -> Range) -> f64 {
    const SAMPLES: usize = 4;
    let from = |sample| ((2 * sample + 1) * count / (2 * SAMPLES)..count).map(&range);
    let samples = (0..SAMPLES).filter_map(|it| from(it).find(|range| !range.is_empty()));
    let keys = samples.map(|range| range.least + (range.greatest - range.least) / 2);
    let most = keys.map(|key| (0..count).filter(|&it| range(it).contains(key)).count()).max();
    most.unwrap_or(count) as f64 / count as f64
}
