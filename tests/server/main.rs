//! Tests against real servers, stock and patched. `cargo xtask test` builds those and runs these.

mod bench;
mod binary;
mod bounds;
mod catalog;
mod conda;
mod conformance;
mod extensions;
mod faults;
mod harness;
mod jit;
mod module;
mod preload;
mod release;
mod series;
mod swap;
