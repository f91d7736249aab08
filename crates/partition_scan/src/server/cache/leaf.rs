//! One leaf partition. Its columns go by their numbers in the table that the query names.

use core::cell::Cell;
use core::ffi::CStr;
use core::iter::successors;
use core::ptr::null_mut;

use pg::memory::{self, array};
use pg::relation::Relation;
use pg::sys::{self, Oid, TimestampTz};

use super::index::{self, IndexDefinition, LeafIndex};
use super::statistics::LeafColumn;
use super::{Cache, RELATIONS, STATISTICS, mix};
use crate::server::columns::{ColumnMap, Columns};

/// No invalidation tells of a partition that grows, so its size is measured again after so many microseconds.
const SIZE_LIFETIME: TimestampTz = 1_000_000;

pub(super) fn is_due(measured_at: TimestampTz, now: TimestampTz) -> bool {
    !(0..SIZE_LIFETIME).contains(&(now - measured_at))
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub pages: u32,
    pub tuples: f64,
    /// The fraction of its pages.
    pub all_visible: f64,
}

pub struct Leaf<'c> {
    pub oid: Oid,
    pub(super) table: Oid,
    changes: u32,
    /// The count of all changes to statistics when `columns` were last found current.
    statistics_changes: Cell<u32>,
    /// Differs for each leaf, and each time that one is read.
    pub(super) serial: usize,
    pub is_heap: bool,
    pub is_logged: bool,
    pub has_extended_statistics: bool,
    /// Whether its columns have the table's numbers.
    pub has_tables_layout: bool,
    pub map: ColumnMap<'c>,
    /// In the order of their OIDs.
    pub indexes: &'c [LeafIndex<'c>],
    /// A hash of their definitions.
    pub index_set: u64,
    /// Whether any of them has `indcheckxmin`.
    pub has_new_index: bool,
    /// The columns of the `CHECK` constraints that the table lacks, apart from the table's key.
    pub own_checks: Columns<'c>,
    /// `relpages`.
    pub analyzed_pages: u32,
    size: Cell<(Size, TimestampTz)>,
    pub(super) columns: Cell<Option<&'c LeafColumn<'c>>>,
}

impl<'c> Leaf<'c> {
    /// # Safety
    ///
    /// `table` is open, and the transaction has locked `oid`, which was a leaf partition below it.
    #[cold]
    pub(super) unsafe fn read(
        oid: Oid,
        table: sys::Relation,
        cache: &'c Cache<'c>,
    ) -> Option<&'c Self> {
        let changes = RELATIONS.of(oid);
        // SAFETY: The partition is locked, and stays open until the end.
        unsafe {
            let partition = sys::RelationIdGetRelation(oid);
            if partition.is_null() {
                return None;
            }
            let map = ColumnMap::new(partition, table, cache.context);
            let (mut indexes, mut own_checks) = (&[][..], Columns::new(cache.context));
            let mut has_extended_statistics = false;
            memory::with_scratch(c"pg_amapi partition", |_| {
                indexes = index::read(oid, map, cache);
                add_own_checks(&mut own_checks, partition, table, map);
                has_extended_statistics = !sys::RelationGetStatExtList(partition).is_null();
            });
            let definitions = indexes.iter().filter_map(|it| it.definition);
            let class = *(*partition).rd_rel;
            let leaf = cache.context.alloc(Self {
                oid,
                table: (*table).rd_id,
                changes,
                statistics_changes: Cell::new(STATISTICS.of_all()),
                serial: cache.num_read.get(),
                is_heap: class.relkind as u8 == sys::RELKIND_RELATION
                    && Relation::from_raw(partition).is_heap(),
                is_logged: class.relpersistence as u8 == sys::RELPERSISTENCE_PERMANENT,
                has_extended_statistics,
                has_tables_layout: map.is_identity(),
                map,
                indexes,
                index_set: definitions.fold(0, |hash, it| hash.wrapping_add(mix(it.id()) >> 16)),
                has_new_index: indexes.iter().any(|it| it.xmin.is_some()),
                own_checks,
                analyzed_pages: class.relpages as u32,
                size: Cell::new((Size::default(), 0)),
                columns: Cell::new(None),
            });
            sys::RelationClose(partition);
            Some(leaf)
        }
    }

    #[inline]
    pub(super) fn is_current(&self) -> bool {
        RELATIONS.of(self.oid) == self.changes
            && (self.statistics_changes.get() == STATISTICS.of_all()
                || self.has_current_statistics())
    }

    fn has_current_statistics(&self) -> bool {
        let are_current = successors(self.columns.get(), |it| it.next).all(LeafColumn::is_current);
        if are_current {
            self.statistics_changes.set(STATISTICS.of_all());
        }
        are_current
    }

    /// Its valid index of this definition.
    pub fn index(&self, definition: &IndexDefinition) -> Option<Oid> {
        let has_it = |it: &&LeafIndex| it.definition.is_some_and(|it| it.id() == definition.id());
        self.indexes.iter().find(has_it).map(|it| it.oid)
    }

    /// Its size when that was last measured.
    pub fn size(&self) -> Size {
        self.size.get().0
    }

    /// Measures its size, unless that was done shortly before `now`. Returns when it was done.
    ///
    /// # Safety
    ///
    /// The partition is locked, and is a heap that this process can read.
    pub(super) unsafe fn measure_if_due(&self, now: TimestampTz) -> TimestampTz {
        if is_due(self.size.get().1, now) {
            // SAFETY: The partition is locked, and can be read.
            self.size.set((unsafe { measure(self.oid) }, now));
        }
        self.size.get().1
    }
}

/// # Safety
///
/// The partition is locked, and is a heap that this process can read.
unsafe fn measure(oid: Oid) -> Size {
    let mut size = Size::default();
    // SAFETY: A partition that is locked cannot have been dropped.
    unsafe {
        let partition = sys::RelationIdGetRelation(oid);
        // The planner takes a table that was never vacuumed for ten pages, though it was only made in advance.
        let is_new = (*(*partition).rd_rel).reltuples < 0.0;
        if !is_new || sys::RelationGetNumberOfBlocksInFork(partition, sys::MAIN_FORKNUM) > 0 {
            let Size { pages, tuples, all_visible } = &mut size;
            sys::estimate_rel_size(partition, null_mut(), pages, tuples, all_visible);
        }
        sys::RelationClose(partition);
    }
    size
}

/// # Safety
///
/// Both are open, and `map` is the partition's.
unsafe fn add_own_checks(
    columns: &mut Columns,
    partition: sys::Relation,
    table: sys::Relation,
    map: ColumnMap,
) {
    // SAFETY: An open relation's constraints stay in place while no invalidation is accepted, and each has its name and its text.
    unsafe {
        let checks = |it: sys::Relation| {
            (*(*it).rd_att)
                .constr
                .as_ref()
                .map_or(&[][..], |it| array(it.check, it.num_check.into()))
        };
        let key = &*sys::RelationGetPartitionKey(table);
        let key = array(key.partattrs, key.partnatts.into());
        let name = |check: &sys::ConstrCheck| CStr::from_ptr(check.ccname);
        let is_own =
            |check: &&sys::ConstrCheck| checks(table).iter().all(|it| name(it) != name(check));
        for check in checks(partition).iter().filter(is_own) {
            memory::with_current(|scratch| {
                let mut read = Columns::new(scratch);
                read.add_from(sys::stringToNode(check.ccbin), 1);
                let read = read.iter().map(|it| map.in_table(it));
                read.filter(|it| !key.contains(it)).for_each(|it| columns.add(it));
            });
        }
    }
}
