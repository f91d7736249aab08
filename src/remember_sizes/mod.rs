//! The planner remembers relation sizes, exactly.
//!
//! Take a query on a hundred partitions. The planner wants the size of each table and index, and [`blocks`] asks the kernel only
//! for those that have changed since the last query. Whoever changes a file's size then raises a shared counter, which the file's number picks. A
//! reader takes that counter before it asks the kernel. So a size is right for as long as the
//! counter has the value that is remembered with it.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
#[allow(unsafe_code)]
mod server;

use core::sync::atomic::{AtomicU64, Ordering};

use counters::{HITS, MISSES};
use pg::relation::Relation;
use pg::shared::Shared;
use pg::sys::{BlockNumber, RelFileLocator};
use registry::settings::REMEMBER_SIZES;
use registry::{Feature, declared};

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    start: || CHANGES.reserve(c"pg_amapi relation changes"),
    obstacle: || REMEMBER_SIZES.obstacle().or_else(pg::shared::obstacle),
    ..declared::REMEMBER_SIZES
};

/// A prime, since the numbers of partitions' files come at regular intervals.
const COUNTERS: usize = 4093;

static CHANGES: Shared<AtomicU64> = Shared::new(|| COUNTERS);

/// There are none while the system catalogs are bootstrapped.
fn counter(file: &RelFileLocator) -> Option<&'static AtomicU64> {
    // Databases that were copied from one another have the same file numbers.
    CHANGES.get().get(file.relNumber.wrapping_add(file.dbOid.wrapping_mul(997)) as usize % COUNTERS)
}

fn changed(file: &RelFileLocator) {
    if let Some(changes) = counter(file) {
        changes.fetch_add(1, Ordering::Release);
    }
}

fn blocks(relation: Relation) -> BlockNumber {
    // Another table access method may have its own idea of a size.
    let applies = REMEMBER_SIZES.is_on() && (relation.is_index() || relation.is_heap());
    let Some(changes) = counter(&relation.locator()).filter(|_| applies) else {
        return server::measure(relation);
    };
    let changes = changes.load(Ordering::Acquire);
    if let Some(blocks) = server::recall(relation, changes) {
        HITS.add(1);
        return blocks;
    }
    MISSES.add(1);
    let blocks = server::measure(relation);
    server::remember(relation, changes, blocks);
    blocks
}
