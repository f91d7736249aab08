//! Tests against real servers, stock and patched. `cargo xtask test` builds those and runs these.
//!
//! Every test also runs with assertions and under Valgrind, unless it opts out with a reason:
//! `#[cfg_attr(feature = "test-assertions", ignore = "...")]` skips both, and `test-valgrind` the latter.

mod binary;
mod conda;
mod containers;
mod harness;
mod keep;
mod lookups;
mod module;
mod packaged;
mod packages;
mod planning;
mod pruning;
mod routines;
mod scans;
mod sizes;
mod swap;
mod tooling;
