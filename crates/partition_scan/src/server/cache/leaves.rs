//! What holds for a whole list of leaves, so that planning the same list again need not go through it.

use core::cell::{Cell, OnceCell};
use core::iter::{once, successors};
use core::ops::Deref;

use pg::memory::{self, Context, InContext};
use pg::recent::Recent;
use pg::sys::{self, AttrNumber, FormData_pg_attribute, HeapTuple, Oid, TimestampTz};

use super::leaf::{self, Size};
use super::{Cache, IndexDefinition, Leaf, RELATIONS, STATISTICS};
use crate::rule;
use crate::server::columns::Columns;
use crate::server::scan_plan::LeafFlags;

/// By the leaves' OIDs and their table's. Each points into the [`Cache`], and goes with that at the latest.
pub(super) static RECENT: Recent<Leaves<'static>> = Recent::new(c"pg_amapi partition list");

impl InContext for Leaves<'static> {
    type For<'m> = Leaves<'m>;
}

/// Some leaves below one table. It derefs to them, less any that had been dropped before it was locked.
pub struct Leaves<'c> {
    context: Context<'c>,
    pub oids: &'c [Oid],
    leaves: &'c [&'c Leaf<'c>],
    /// The counts of all changes when each leaf was last found current.
    changes: Cell<[u32; 2]>,
    /// Each of these three is true of every leaf.
    pub are_heaps: bool,
    pub are_logged: bool,
    pub have_equal_indexes: bool,
    /// Each of these three has what any leaf has.
    pub has_new_index: bool,
    pub has_extended_statistics: bool,
    pub own_checks: Columns<'c>,
    locks: OnceCell<&'c [Oid]>,
    total: Cell<Option<Total<'c>>>,
    /// They go with `total`.
    flags: &'c [Cell<LeafFlags>],
    columns: Cell<Option<&'c MergedColumn<'c>>>,
    indexes: Cell<Option<&'c EqualIndexes<'c>>>,
}

/// The sum of the leaves' sizes.
#[derive(Clone, Copy)]
pub struct Total<'c> {
    pub size: Size,
    pub largest: &'c Leaf<'c>,
    /// When the first of them was measured.
    measured_at: TimestampTz,
}

struct MergedColumn<'c> {
    number: AttrNumber,
    /// Whether each leaf has statistics that suit its size, as the sizes were at this time.
    is_analyzed: Cell<Option<(bool, TimestampTz)>>,
    row: OnceCell<HeapTuple>,
    next: Option<&'c Self>,
}

struct EqualIndexes<'c> {
    definition: u64,
    oids: &'c [Oid],
    next: Option<&'c Self>,
}

fn all_changes() -> [u32; 2] {
    [RELATIONS.of_all(), STATISTICS.of_all()]
}

impl<'c> Cache<'c> {
    /// These leaves, of which there is at least one.
    ///
    /// # Safety
    ///
    /// `table` is open, and the transaction has locked each of `oids`, which was a leaf partition below it.
    pub unsafe fn leaves(&'c self, oids: &[Oid], table: sys::Relation) -> &'c Leaves<'c> {
        // SAFETY: The table is open, and the partitions are locked.
        unsafe {
            let found = self.find_leaves(oids, (*table).rd_id);
            found.unwrap_or_else(|| {
                let changes = all_changes();
                let leaves = oids.iter().filter_map(|&oid| self.leaf(oid, table));
                let leaves = Context::current().collect_up_to(oids.len(), leaves);
                self.add_leaves(oids, (*table).rd_id, leaves, changes)
            })
        }
    }

    /// The same if the catalogs need not be read for them, and so without their locks.
    pub fn known_leaves(&'c self, oids: &[Oid], table: Oid) -> Option<&'c Leaves<'c>> {
        self.find_leaves(oids, table).or_else(|| {
            memory::with_current(|scratch| {
                let leaves = oids.iter().map_while(|&oid| self.known_leaf(oid, table));
                let leaves = scratch.collect_up_to(oids.len(), leaves);
                let is_whole = leaves.len() == oids.len();
                is_whole.then(|| self.add_leaves(oids, table, leaves, all_changes()))
            })
        })
    }

    fn find_leaves(&'c self, oids: &[Oid], table: Oid) -> Option<&'c Leaves<'c>> {
        // SAFETY: Only `drop_if_wasteful` frees any, which is not called while the cache is borrowed.
        let found = unsafe { RECENT.find(oids, table) }?;
        found.is_current().then_some(found)
    }

    #[cold]
    fn add_leaves(
        &'c self,
        oids: &[Oid],
        table: Oid,
        leaves: &[&'c Leaf<'c>],
        changes: [u32; 2],
    ) -> &'c Leaves<'c> {
        // SAFETY: The value borrows its own context and the cache. Only `drop_if_wasteful` frees either, and the value first.
        unsafe {
            RECENT.add(oids, table, |context, oids| Leaves::new(oids, leaves, changes, context))
        }
    }
}

impl<'c> Deref for Leaves<'c> {
    type Target = [&'c Leaf<'c>];
    fn deref(&self) -> &Self::Target {
        self.leaves
    }
}

impl<'c> Leaves<'c> {
    fn new(
        oids: &'c [Oid],
        leaves: &[&'c Leaf<'c>],
        changes: [u32; 2],
        context: Context<'c>,
    ) -> Self {
        let mut own_checks = Columns::new(context);
        for leaf in leaves.iter().filter(|it| !it.own_checks.is_empty()) {
            own_checks.add_all(&leaf.own_checks);
        }
        Self {
            context,
            oids,
            leaves: context.copy_slice(leaves),
            changes: Cell::new(changes),
            are_heaps: leaves.len() == oids.len() && leaves.iter().all(|it| it.is_heap),
            are_logged: leaves.iter().all(|it| it.is_logged),
            have_equal_indexes: leaves.iter().all(|it| it.index_set == leaves[0].index_set),
            has_new_index: leaves.iter().any(|it| it.has_new_index),
            has_extended_statistics: leaves.iter().any(|it| it.has_extended_statistics),
            own_checks,
            locks: OnceCell::new(),
            total: Cell::new(None),
            flags: context.collect(leaves.iter().map(|_| Cell::default())),
            columns: Cell::new(None),
            indexes: Cell::new(None),
        }
    }

    pub fn is_current(&self) -> bool {
        let now = all_changes();
        if self.changes.get() != now && self.iter().all(|leaf| leaf.is_current()) {
            self.changes.set(now);
        }
        self.changes.get() == now && self.len() == self.oids.len()
    }

    /// What the planner would lock, in its order: each leaf, and then that leaf's indexes.
    pub fn locks(&self) -> &'c [Oid] {
        self.locks.get_or_init(|| {
            let of = |leaf: &&'c Leaf| once(leaf.oid).chain(leaf.indexes.iter().map(|it| it.oid));
            let count = self.iter().map(|leaf| 1 + leaf.indexes.len()).sum();
            self.context.collect_up_to(count, self.iter().flat_map(of))
        })
    }

    /// Each leaf's valid index of this definition, or 0.
    pub fn indexes(&self, definition: &IndexDefinition) -> &'c [Oid] {
        let mut known = successors(self.indexes.get(), |it| it.next);
        if let Some(known) = known.find(|it| it.definition == definition.id()) {
            return known.oids;
        }
        let oids = &*self.context.collect(self.iter().map(|it| it.index(definition).unwrap_or(0)));
        let added = EqualIndexes { definition: definition.id(), oids, next: self.indexes.get() };
        self.indexes.set(Some(self.context.alloc(added)));
        oids
    }

    /// Measures each leaf, unless that was done a short while ago.
    ///
    /// # Safety
    ///
    /// Each is locked, and is a heap that this process can read.
    pub unsafe fn measure_if_due(&self) {
        // SAFETY: It has no preconditions.
        let now = unsafe { sys::GetCurrentTimestamp() };
        if self.total.get().is_some_and(|it| !leaf::is_due(it.measured_at, now)) {
            return;
        }
        let mut total = Total { size: Size::default(), largest: self[0], measured_at: now };
        for (&leaf, flags) in self.iter().zip(self.flags) {
            // SAFETY: It is locked, and can be read.
            total.measured_at = total.measured_at.min(unsafe { leaf.measure_if_due(now) });
            let Size { pages, tuples, all_visible } = leaf.size();
            total.size.pages = total.size.pages.saturating_add(pages);
            total.size.tuples += tuples;
            total.size.all_visible += f64::from(pages) * all_visible;
            if pages >= total.largest.size().pages {
                total.largest = leaf;
            }
            flags.set(LeafFlags {
                was_empty: pages == 0,
                has_tables_layout: leaf.has_tables_layout,
            });
        }
        total.size.all_visible /= f64::from(total.size.pages.max(1));
        self.total.set(Some(total));
    }

    pub fn total(&self) -> Total<'c> {
        self.total.get().expect("the leaves have been measured")
    }

    pub fn flags(&self) -> impl ExactSizeIterator<Item = LeafFlags> {
        self.flags.iter().map(Cell::get)
    }

    fn column(&self, number: AttrNumber) -> &'c MergedColumn<'c> {
        let known = successors(self.columns.get(), |it| it.next).find(|it| it.number == number);
        known.unwrap_or_else(|| {
            let (is_analyzed, row, next) = (Cell::new(None), OnceCell::new(), self.columns.get());
            let added = &*self.context.alloc(MergedColumn { number, is_analyzed, row, next });
            self.columns.set(Some(added));
            added
        })
    }

    /// Whether each leaf has statistics for a column, as far as its size calls for any.
    ///
    /// # Safety
    ///
    /// `column` is one of the table's own.
    pub unsafe fn are_analyzed(&self, column: &FormData_pg_attribute, cache: &Cache<'c>) -> bool {
        let (known, time) = (&self.column(column.attnum).is_analyzed, self.total().measured_at);
        if known.get().is_none_or(|it| it.1 != time) {
            let has_statistics = |leaf: &&Leaf<'c>| {
                // SAFETY: The column is the table's.
                let is_analyzed = unsafe { cache.is_analyzed(leaf, column) };
                rule::has_statistics(
                    leaf.size().pages,
                    if is_analyzed { leaf.analyzed_pages } else { 0 },
                )
            };
            known.set(Some((self.iter().all(has_statistics), time)));
        }
        known.get().is_some_and(|it| it.0)
    }

    /// A row of `pg_statistic` for a column of them all, or null. It must not be changed.
    ///
    /// # Safety
    ///
    /// `column` is one of the table's own.
    pub unsafe fn statistics(
        &self,
        column: &FormData_pg_attribute,
        cache: &Cache<'c>,
    ) -> HeapTuple {
        // SAFETY: The column is the table's.
        let merge = || unsafe { cache.merged(self, self.total().largest, column, self.context) };
        *self.column(column.attnum).row.get_or_init(merge)
    }
}
