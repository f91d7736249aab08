//! Quicker ways to find a relation in the relcache, and a lock in the lock tables.
//!
//! Take a query that opens a partition. It locks the partition first: `locks.rs` hashes the lock's tag with two multiplications, and finds
//! its fast-path slot by the slots' bits. It then finds the relcache entry in the small table of `server/relations.rs`. When the transaction
//! ends, `local_table.rs` leaves the lock's entry in place for the next one.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
mod local_table;
mod locks;
#[allow(unsafe_code)]
mod server;

use registry::{Feature, declared};

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    obstacle: || registry::settings::FAST_LOOKUPS.obstacle(),
    ..declared::FAST_LOOKUPS
};
