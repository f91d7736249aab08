//! Quicker ways to find a relation in the relcache, and a lock in the lock tables.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod exports;
mod feature;
mod local_table;
mod locks;
mod relations;

pub use feature::FEATURE;

pub fn start() {
    FEATURE.connect();
}
