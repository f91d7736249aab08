//! Takes the locks that the planner would on the partitions that it has not come to, in its order.
//!
//! The planner locks each partition's indexes before the next partition. That is affordable only in bulk. Without bulk locks
//! just the partitions are locked, and the node locks an index when it gets there.

use pg::memory::{Context, Growing};
use pg::node::List;
use pg::relation;
use pg::sys::{self, LOCKMODE, Oid};

use crate::server::cache::Cache;
use crate::server::patches::{self, BulkLocks};

/// A table of several levels may have many short runs of leaves, which would crowd the others out of the cache.
const MIN_CACHED_RUN: usize = 16;

/// # Invariants
///
/// `table` is the one that the query names, and is open.
pub struct Locker<'p> {
    cache: &'p Cache<'p>,
    table: sys::Relation,
    bulk: Option<&'static BulkLocks>,
    pub mode: LOCKMODE,
    /// Each relation that has been locked, in order.
    pub taken: Growing<'p, Oid>,
    /// Whether those include every index.
    pub has_indexes: bool,
}

impl<'p> Locker<'p> {
    /// # Safety
    ///
    /// `table` stays open while the result is in use.
    pub unsafe fn new(
        table: sys::Relation,
        mode: LOCKMODE,
        cache: &'p Cache<'p>,
        context: Context<'p>,
    ) -> Self {
        let (bulk, taken) = (patches::bulk_locks(), Growing::new(context, 0));
        Self { cache, table, bulk, mode, taken, has_indexes: bulk.is_some() }
    }

    fn lock(&mut self, relation: Oid) {
        relation::lock(relation, self.mode);
        self.taken.push(relation);
    }

    /// Locks a partition that is partitioned itself.
    pub fn lock_level(&mut self, oid: Oid) {
        self.lock(oid);
        // SAFETY: It is locked, and stays open until its indexes have been listed.
        unsafe {
            let level = self.bulk.and_then(|_| sys::RelationIdGetRelation(oid).as_mut());
            if let Some(level) = level {
                let indexes = List::from_raw(sys::RelationGetIndexList(level));
                sys::RelationClose(level);
                indexes.oids().for_each(|index| self.lock(index));
            }
        }
    }

    /// Locks leaves that follow one another, apart from the first `num_locked`. `is_all` says that the table has no others left.
    ///
    /// # Safety
    ///
    /// Each was a leaf partition below the table.
    pub unsafe fn lock_leaves(&mut self, run: &[Oid], num_locked: usize, is_all: bool) {
        let Some(bulk) = self.bulk else {
            relation::lock_all(&run[num_locked..], self.mode);
            return self.taken.extend(run[num_locked..].iter().copied());
        };
        // What is cached can be trusted only once it is locked, and only if nothing has changed it while we waited. So we do not wait.
        let (mut held, mut may_wait) = (&[][..], true);
        let is_cached = run.len() > num_locked && (is_all || run.len() >= MIN_CACHED_RUN);
        // SAFETY: The table is open.
        let known = || self.cache.known_leaves(run, unsafe { (*self.table).rd_id });
        if let Some(known) = is_cached.then(known).flatten() {
            let skipped: usize = known[..num_locked].iter().map(|it| 1 + it.indexes.len()).sum();
            let locks = &known.locks()[skipped..];
            held = &locks[..(bulk.lock_all)(locks, self.mode, false)];
            self.taken.extend(held.iter().copied());
            if held.len() == locks.len() && known.is_current() {
                return;
            }
            may_wait = held.is_empty();
        }
        let mut lock =
            |this: &mut Self, relation: Oid| match held.iter().position(|&it| it == relation) {
                Some(at) => {
                    held = &held[at + 1..];
                    may_wait = held.is_empty();
                }
                None if may_wait => this.lock(relation),
                // This is an index that is new to us. Waiting for it while we hold a later partition could be a deadlock that stock lacks.
                None if relation::try_lock(relation, this.mode) => this.taken.push(relation),
                None => this.has_indexes = false,
            };
        for &oid in &run[num_locked..] {
            lock(self, oid);
            // SAFETY: The table is open, and the partition has just been locked.
            let leaf = unsafe { self.cache.leaf(oid, self.table) };
            leaf.iter().flat_map(|it| it.indexes).for_each(|index| lock(self, index.oid));
        }
    }
}
