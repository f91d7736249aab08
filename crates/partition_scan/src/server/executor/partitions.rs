//! Opens a leaf and its indexes when a scan gets there.
//!
//! The leaf was locked before the snapshot was taken. With bulk locks, its indexes were locked when stock would lock them. Otherwise
//! waiting for one now could be a deadlock that stock does not have: whoever is rebuilding it may be waiting for a later partition,
//! which stock would not hold yet. So an index whose lock is not free is done without, as is one that has been dropped.

use core::cell::{Cell, OnceCell};
use core::iter::successors;
use core::ptr::null_mut;

use pg::memory::{Context, Growing};
use pg::relation;
use pg::sys::{self, IndexScanDesc, Oid, Relation};

use crate::counters::READ;
use crate::server::patches;
use crate::server::scan_plan::{self, ScanPlan};

const LOCK: sys::LOCKMODE = sys::AccessShareLock as sys::LOCKMODE;

pub struct Partitions<'q> {
    plan: ScanPlan<'q>,
    context: Context<'q>,
    /// For each leaf that has ever been opened. Once this is there, a partition stays open when a scan leaves it. Both pay only
    /// if there is another scan.
    kept: OnceCell<&'q [Cell<Option<&'q Partition<'q>>>]>,
    last: Cell<Option<&'q Partition<'q>>>,
    num_read: Cell<u32>,
}

/// # Invariants
///
/// Each pointer is null, or to what this struct has opened or begun and will close or end.
pub struct Partition<'q> {
    pub leaf: usize,
    table: Cell<Relation>,
    pub indexes: &'q [Index],
    /// A bitmap scan of the table.
    pub heap_scan: Cell<sys::TableScanDesc>,
    is_read: Cell<bool>,
    previous: Option<&'q Self>,
}

pub struct Index {
    relation: Cell<Relation>,
    pub scan: Cell<IndexScanDesc>,
}

impl Index {
    pub fn relation(&self) -> Relation {
        self.relation.get()
    }
}

impl<'q> Partitions<'q> {
    pub fn new(plan: &ScanPlan<'q>, context: Context<'q>) -> Self {
        Self {
            plan: *plan,
            context,
            kept: OnceCell::new(),
            last: Cell::new(None),
            num_read: Cell::new(0),
        }
    }

    /// The leaf with its table open. It may be asked for again only after [`keep_open`](Self::keep_open).
    pub fn open(&self, leaf: usize) -> &'q Partition<'q> {
        let partition =
            self.kept.get().and_then(|it| it[leaf].get()).unwrap_or_else(|| self.add(leaf));
        if partition.table.get().is_null() {
            let oid = self.plan.leaves[leaf];
            lock_in_worker(oid);
            // SAFETY: The planner or the plan cache has locked it.
            partition.table.set(unsafe { sys::relation_open(oid, sys::NoLock as sys::LOCKMODE) });
        }
        partition
    }

    fn add(&self, leaf: usize) -> &'q Partition<'q> {
        let unopened = |_| Index { relation: Cell::new(null_mut()), scan: Cell::new(null_mut()) };
        let partition = &*self.context.alloc(Partition {
            leaf,
            table: Cell::new(null_mut()),
            indexes: self.context.collect((0..self.plan.index_conditions.len()).map(unopened)),
            heap_scan: Cell::new(null_mut()),
            is_read: Cell::new(false),
            previous: self.last.get(),
        });
        if let Some(kept) = self.kept.get() {
            kept[leaf].set(Some(partition));
        }
        self.last.set(Some(partition));
        partition
    }

    /// Opens an open partition's indexes, and says whether it has them all.
    pub fn open_indexes(&self, partition: &Partition) -> bool {
        for (number, index) in partition.indexes.iter().enumerate() {
            if index.relation().is_null() {
                let table = self.plan.leaves[partition.leaf];
                index.relation.set(open_index(self.plan.index(partition.leaf, number), table));
            }
        }
        partition.indexes.iter().all(|it| !it.relation().is_null())
    }

    pub fn count_as_read(&self, partition: &Partition) {
        if !partition.is_read.replace(true) {
            self.num_read.set(self.num_read.get() + 1);
            READ.add(1);
        }
    }

    pub fn num_read(&self) -> u32 {
        self.num_read.get()
    }

    pub fn keep_open(&self) {
        self.kept.get_or_init(|| {
            let kept = self.context.collect(self.plan.leaves.iter().map(|_| Cell::new(None)));
            successors(self.last.get(), |it| it.previous)
                .for_each(|it| kept[it.leaf].set(Some(it)));
            kept
        });
    }

    /// For when a scan leaves the partition.
    pub fn leave(&self, partition: &Partition) {
        if self.kept.get().is_none() {
            partition.close();
        }
    }

    pub fn close_all(&self) {
        successors(self.last.get(), |it| it.previous).for_each(Partition::close);
    }
}

impl Partition<'_> {
    /// It is null unless the partition is open.
    pub fn table(&self) -> Relation {
        self.table.get()
    }

    fn close(&self) {
        if self.table().is_null() {
            return;
        }
        // SAFETY: Each pointer that is not null is to what we have opened or begun, and is cleared here. The locks are kept.
        unsafe {
            if let Some(scan) = self.heap_scan.replace(null_mut()).as_mut() {
                sys::heap_endscan(scan);
            }
            for index in self.indexes {
                if let Some(scan) = index.scan.replace(null_mut()).as_mut() {
                    sys::index_endscan(scan);
                }
                if let Some(relation) = index.relation.replace(null_mut()).as_mut() {
                    sys::RelationClose(relation);
                }
            }
            sys::RelationClose(self.table.replace(null_mut()));
        }
    }
}

/// A parallel worker takes its own locks, for which it never waits, since its leader has them.
pub fn lock_in_worker(table: Oid) {
    if pg::is_parallel_worker() {
        relation::lock(table, LOCK);
    }
}

/// With bulk locks, locks the indexes of these leaves in the order in which stock would start their scans.
pub fn lock_indexes(plan: &ScanPlan, leaves: &[u32], context: Context) {
    let Some(bulk) = patches::bulk_locks() else { return };
    if plan.scalars.indexes_locked_in == scan_plan::current_subtransaction()
        || pg::is_parallel_worker()
    {
        return;
    }
    let mut indexes = Growing::new(context, leaves.len() * plan.index_conditions.len());
    match plan.index_conditions.len() {
        1 if leaves.len() == plan.leaves.len() => indexes.extend(plan.indexes.iter().copied()),
        count => {
            for &leaf in leaves {
                indexes.extend((0..count).map(|number| plan.index(leaf as usize, number)));
            }
        }
    }
    if indexes.contains(&0) {
        indexes.retain(|index| index != 0);
    }
    if plan.scalars.num_streams == 1 && plan.sort_keys[0].is_descending {
        indexes.reverse();
    }
    (bulk.lock_all)(&indexes, LOCK, true);
}

/// The index, or null if it cannot be had at once, or no longer has every row of `table`.
pub fn open_index(oid: Oid, table: Oid) -> Relation {
    // Asking for a bulk lock again would make it an ordinary one.
    let is_held = || patches::bulk_locks().is_some_and(|bulk| (bulk.holds)(oid, LOCK));
    if oid == 0 || !(is_held() || relation::try_lock(oid, LOCK)) {
        return null_mut();
    }
    // SAFETY: It is locked, and this is what `index_open` does, apart from raising errors.
    unsafe {
        let index = sys::RelationIdGetRelation(oid);
        if index.is_null() {
            return index;
        }
        if !(*index)
            .rd_index
            .as_ref()
            .is_some_and(|it| it.indrelid == table && it.indisready && it.indislive)
        {
            sys::RelationClose(index);
            return null_mut();
        }
        sys::pgstat_init_relation(index);
        index
    }
}
