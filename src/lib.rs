//! A replacement for PostgreSQL 18's `amapi.c`, and the logic behind the optional patches.
//!
//! Each directory is a feature: `feature.rs` declares it, and `exports.rs` is its part of the C ABI.
//! The crate `pg` has the rules for calling the server, which are part of every export's contract.

// The `server` profile aborts on panic. Other profiles unwind, which needs std.
#![cfg_attr(panic = "abort", no_std)]

mod explain;
mod exports;
mod keep;
mod lookups;
mod planning;
mod prune;
mod routines;
mod scans;
mod sizes;

/// Every feature, with the function that connects it if the server has its patch.
static FEATURES: &[(&pg::Feature, fn())] = &[
    (&routines::FEATURE, routines::start),
    (&keep::FEATURE, keep::start),
    (&scans::FEATURE, scans::start),
    (&sizes::FEATURE, sizes::start),
    (&lookups::FEATURE, lookups::start),
    (&planning::FEATURE, planning::start),
    (&prune::FEATURE, prune::start),
];
