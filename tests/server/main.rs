//! Tests against real servers, stock and patched. `cargo xtask test` builds those and runs these.
//!
//! Every test also runs with assertions and under Valgrind, unless it opts out with a reason:
//! `#[cfg_attr(feature = "test-assertions", ignore = "...")]` skips both, and `test-valgrind` the latter.

mod abi;
mod binary;
mod bulk_locks;
mod conda;
mod containers;
mod fast_lookups;
mod fast_planning;
mod harness;
mod join_costs;
mod keep_memory;
mod key_ranges;
mod lazy_scans;
mod module;
mod packaged;
mod packages;
mod partition_scan;
mod prune_early;
mod pruning_fixes;
mod remember_sizes;
mod routines;
mod swap;
mod tooling;
