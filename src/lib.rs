//! A replacement for PostgreSQL 18's `amapi.c`, and the logic behind the optional patches.
//!
//! The replacement itself is `routines`, and `--no-default-features` builds only that.
//!
//! Each other directory is a feature, named as its setting. Its `exports.rs` is its part of the C ABI, and
//! its `server` has its own wrappers of the server's objects. The crate `pg` has the rules for calling the
//! server, which are part of every export's contract.

// The `server` profile aborts on panic. Other profiles unwind, which needs std.
#![cfg_attr(panic = "abort", no_std)]
#![cfg_attr(
    not(all(
        feature = "lazy_scans",
        feature = "prune_early",
        feature = "key_ranges",
        feature = "partition_scan"
    )),
    allow(
        dead_code,
        unused_imports,
        reason = "each of these has code that only another of them uses"
    )
)]

#[cfg(feature = "bulk_locks")]
mod bulk_locks;
mod exports;
#[cfg(feature = "fast_lookups")]
mod fast_lookups;
#[cfg(feature = "fast_planning")]
mod fast_planning;
#[cfg(feature = "join_costs")]
mod join_costs;
#[cfg(feature = "keep_memory")]
mod keep_memory;
#[cfg(feature = "key_ranges")]
mod key_ranges;
#[cfg(feature = "lazy_scans")]
mod lazy_scans;
#[cfg(feature = "partition_scan")]
mod partition_scan;
#[cfg(feature = "prune_early")]
mod prune_early;
#[cfg(feature = "remember_sizes")]
mod remember_sizes;
mod routines;

/// Those whose patch the server has. pg-patch/build-object leaves the others out.
static FEATURES: &[&registry::Feature] = &[
    &routines::FEATURE,
    #[cfg(feature = "keep_memory")]
    &::keep_memory::FEATURE,
    #[cfg(feature = "lazy_scans")]
    &lazy_scans::FEATURE,
    #[cfg(feature = "remember_sizes")]
    &remember_sizes::FEATURE,
    #[cfg(feature = "fast_lookups")]
    &fast_lookups::FEATURE,
    #[cfg(feature = "fast_planning")]
    &fast_planning::FEATURE,
    #[cfg(feature = "prune_early")]
    &prune_early::FEATURE,
    #[cfg(feature = "key_ranges")]
    &key_ranges::FEATURE,
    #[cfg(feature = "join_costs")]
    &join_costs::FEATURE,
    #[cfg(feature = "bulk_locks")]
    &bulk_locks::FEATURE,
    #[cfg(feature = "partition_scan")]
    &partition_scan::FEATURE,
];
