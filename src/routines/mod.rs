//! The replacement for `amapi.c`: one immutable `IndexAmRoutine` for all who ask for it.
//!
//! Start at `exports.rs`, which is the C ABI, and `lookup.rs`, which answers it.

mod built_in;
mod callbacks;
mod catalog;
mod counters;
mod exports;
mod function;
mod handler;
mod lookup;
mod relcache;
mod routine;
mod shared;
mod status;

use pg::Feature;

pub static FEATURE: Feature = Feature {
    name: c"share_routines",
    counters: counters::ALL,
    start,
    obstacle: || settings::SHARE_ROUTINES.obstacle(),
};

fn start() {
    catalog::watch();
    function::watch();
    lookup::prefill();
}
