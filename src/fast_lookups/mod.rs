//! Quicker ways to find a relation in the relcache, and a lock in the lock tables.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
mod local_table;
mod locks;
#[allow(unsafe_code)]
mod server;

use pg::Feature;

pub static FEATURE: Feature = Feature {
    name: c"fast_lookups",
    counters: counters::ALL,
    start: || (),
    obstacle: || settings::FAST_LOOKUPS.obstacle(),
};
