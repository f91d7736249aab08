//! The replacement for `amapi.c`: one immutable `IndexAmRoutine` for all who ask for it.
//!
//! Start at `exports.rs`, which is the C ABI, and `lookup.rs`, which answers it.

mod built_in;
mod callbacks;
mod catalog;
mod exports;
mod feature;
mod function;
mod handler;
mod lookup;
mod relcache;
mod routine;
mod shared;
mod status;

pub use feature::FEATURE;

pub fn start() {
    FEATURE.connect();
    catalog::watch();
    function::watch();
    lookup::prefill();
}
