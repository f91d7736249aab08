//! The replacement for `amapi.c`: one immutable `IndexAmRoutine` for all who ask for it.
//!
//! Take a query that opens a btree. The planner calls `GetIndexAmRoutineByAmId` in `exports.rs`, and `lookup.rs` answers that
//! from a direct slot in `built_in.rs`. For any other access method, `catalog.rs` has the handler, and `handler.rs` runs it. `shared.rs`
//! then replaces its answer by the one read-only struct that equals it. The index itself gets a writable copy, from `relcache.rs`.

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

use registry::{Feature, declared};

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    view: Some(status::view),
    start,
    obstacle: || registry::settings::SHARE_ROUTINES.obstacle(),
    ..declared::SHARE_ROUTINES
};

fn start() {
    catalog::watch();
    function::watch();
    lookup::prefill();
}
