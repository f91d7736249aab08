//! A replacement for PostgreSQL 18's `amapi.c`, and the logic behind the optional patches.
//!
//! The replacement itself is `routines`, and `--no-default-features` builds only that.
//!
//! Each directory is a feature: `feature.rs` declares it, and `exports.rs` is its part of the C ABI.
//! The crate `pg` has the rules for calling the server, which are part of every export's contract.

// The `server` profile aborts on panic. Other profiles unwind, which needs std.
#![cfg_attr(panic = "abort", no_std)]

mod explain;
mod exports;
mod routines;

// Without its Cargo feature, only a feature's declaration is left. So every server knows its settings,
// and can say that it lacks the patch.
#[cfg_attr(not(feature = "keep_memory"), path = "keep/feature.rs")]
mod keep;
#[cfg_attr(not(feature = "fast_lookups"), path = "lookups/feature.rs")]
mod lookups;
#[cfg_attr(not(feature = "fast_planning"), path = "planning/feature.rs")]
mod planning;
#[cfg_attr(not(feature = "prune_early"), path = "prune/feature.rs")]
mod prune;
#[cfg_attr(not(feature = "lazy_scans"), path = "scans/feature.rs")]
mod scans;
#[cfg_attr(not(feature = "remember_sizes"), path = "sizes/feature.rs")]
mod sizes;

static FEATURES: [&pg::Feature; 7] = [
    &routines::FEATURE,
    &keep::FEATURE,
    &scans::FEATURE,
    &sizes::FEATURE,
    &lookups::FEATURE,
    &planning::FEATURE,
    &prune::FEATURE,
];

/// Connects each feature whose patch the server has. pg-patch/build-object has left the others out.
fn start() {
    routines::start();
    #[cfg(feature = "keep_memory")]
    keep::start();
    #[cfg(feature = "lazy_scans")]
    scans::start();
    #[cfg(feature = "remember_sizes")]
    sizes::start();
    #[cfg(feature = "fast_lookups")]
    lookups::start();
    #[cfg(feature = "fast_planning")]
    planning::start();
    #[cfg(feature = "prune_early")]
    prune::start();
}
