//! Takes a generic plan's locks in one step.
//!
//! Take a prepared `SELECT` on a table with 1,000 partitions. Each time the plan cache hands out its generic plan, it
//! would lock them one by one. [`lock_relations`] instead keeps the list of those locks with the plan, and copies it into
//! this backend's array in shared memory. The executor then prunes the plan, and [`lock_indexes`] does the same for the indexes
//! of the scans that are left. When the transaction ends, the array is emptied.
//!
//! Meanwhile another backend may want one of those partitions to itself. It finds our lock in the array, and
//! transfers it to the main lock table, just as it would a fast-path lock. From there on the waiting is PostgreSQL's own.
//! `pg_amapi_table::bulk` has that protocol, and `server/backend.rs` joins it to the lock manager.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
#[allow(unsafe_code)]
mod server;

use counters::{IN_BULK, ONE_BY_ONE};
use pg::executor::Executor;
use pg::relation;
use pg::sys::{LOCKMODE, Oid};
use pg_amapi_table::bulk::{self, Acquired, ArrayOwner, Lock, LockList};
use registry::settings::{BULK_LOCKS, DEBUG_MIN_BULK_LOCKS};
use registry::{Feature, declared};
use server::{Backend, CachedPlan, Holder, PlanLocks};

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    start: server::reserve,
    obstacle: || BULK_LOCKS.obstacle().or_else(pg::shared::obstacle),
    ..declared::BULK_LOCKS
};

/// Each run of a pruned plan may have other indexes. Once the array has so many batches it takes no more such lists, which
/// would leave no room for the plans' own.
const MAX_BATCHES_FOR_PRUNED_PLANS: usize = 8;

/// Fewer locks cost less one by one.
fn is_worthwhile(num_locks: usize) -> bool {
    BULK_LOCKS.is_on() && num_locks >= DEBUG_MIN_BULK_LOCKS.get() as usize
}

/// Does the work of `AcquireExecutorLocks`, or nothing. Returns whether it did.
fn lock_relations(plan: CachedPlan) -> bool {
    if !is_worthwhile(plan.range_table_len()) {
        return false;
    }
    match (Backend::me(), plan.locks().relations()) {
        (Some(me), Some(lists)) => !acquire(me, lists, true).would_wait,
        _ => false,
    }
}

/// Takes the locks that a generic plan's scans would take on their indexes, and returns whether it has them all.
///
/// It never waits. It leaves that to the scan whose index it is, which then waits when it would on stock.
pub fn lock_indexes(executor: Executor) -> bool {
    if !is_worthwhile(executor.range_table().entries().len())
        || executor.has_flag(pg::sys::EXEC_FLAG_EXPLAIN_ONLY)
    {
        return false;
    }
    let (Some(me), Some(locks)) = (Backend::me(), PlanLocks::of(executor)) else { return false };
    let lists = if !executor.has_pruned() {
        locks.indexes(executor, is_worthwhile)
    } else if me.with_array(|array| array.num_batches()) < MAX_BATCHES_FOR_PRUNED_PLANS {
        server::list_indexes(executor, executor.context(), is_worthwhile)
    } else {
        None
    };
    lists.is_some_and(|lists| !acquire(me, lists, false).would_wait)
}

/// Locks relations in their order, and returns how many. Unless it may wait, it stops before a lock that is not free.
pub fn lock_all(relations: &[Oid], mode: LOCKMODE, may_wait: bool) -> usize {
    let me = Backend::me().filter(|_| is_worthwhile(relations.len()));
    if let Some(acquired) = me.and_then(|me| server::acquire_recent(me, relations, mode, may_wait))
    {
        return acquired.in_bulk + acquired.ordinary;
    }
    for (count, &oid) in relations.iter().enumerate() {
        if !relation::lock_or_try(oid, mode, may_wait) {
            return count;
        }
    }
    relations.len()
}

/// Whether this backend holds the lock in bulk.
pub fn holds(relation: Oid, mode: LOCKMODE) -> bool {
    Backend::me().is_some_and(|me| bulk::holds(&me, Lock { relation, mode: mode as u8 }))
}

fn acquire(me: Backend, lists: &[LockList], may_wait: bool) -> Acquired {
    let (me, mut total) = (Holder::new(me), Acquired::default());
    for list in lists {
        let acquired = bulk::acquire(&me, list, server::current_owner(), may_wait);
        IN_BULK.add(acquired.in_bulk as u64);
        ONE_BY_ONE.add(acquired.ordinary as u64);
        total.in_bulk += acquired.in_bulk;
        total.ordinary += acquired.ordinary;
        if acquired.would_wait {
            return Acquired { would_wait: true, ..total };
        }
    }
    total
}
