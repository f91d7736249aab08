//! `pg_amapi.keep_memory` and `pg_amapi.keep_memory_total`.

use core::ffi::{CStr, c_int};

use pg::setting::{About, Amount};
use pg::{Counter, Feature, Local, sys};

pub static FEATURE: Feature = Feature {
    name: c"keep_memory",
    settings: &[&KEEP_MEMORY, &TOTAL],
    counters: &[&KEPT_BYTES, &PINS, &TOO_SMALL, &RELEASED_BYTES, &RELEASES, &TOTAL_REACHED],
    obstacle: || OBSTACLE.get()(),
    absence: c"this server lacks the patch, and the module is not in shared_preload_libraries",
    connected: Local::new(false),
};

/// Connecting sets this, since the core has this file without the others.
pub static OBSTACLE: Local<fn() -> Option<&'static CStr>> = Local::new(|| None);

pub static KEEP_MEMORY: Amount = Amount::new(
    About {
        name: c"pg_amapi.keep_memory",
        short: c"Sets how much freed memory a busy backend may keep for reuse.",
        long: c"0 leaves that to the C library.",
        context: sys::PGC_SUSET,
    },
    0..=c_int::MAX / 1024,
    128 * 1024,
);

pub static TOTAL: Amount = Amount::new(
    About {
        name: c"pg_amapi.keep_memory_total",
        short: c"Sets how much freed memory all backends together may keep for reuse.",
        long: c"-1 means a sixteenth of the machine's memory, or of the control group's limit.",
        context: sys::PGC_SIGHUP,
    },
    -1..=c_int::MAX,
    -1,
);

pub static KEPT_BYTES: Counter = Counter::level(c"keep_memory.kept_bytes");
pub static PINS: Counter = Counter::new(c"keep_memory.pins");
pub static TOO_SMALL: Counter = Counter::new(c"keep_memory.too_small");
pub static RELEASED_BYTES: Counter = Counter::new(c"keep_memory.released_bytes");
pub static RELEASES: Counter = Counter::new(c"keep_memory.releases");
pub static TOTAL_REACHED: Counter = Counter::new(c"keep_memory.total_reached");
