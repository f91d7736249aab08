//! `pg_amapi.lazy_scans`.

use core::ffi::CStr;

use pg::setting::{About, Switch};
use pg::{Counter, Feature, Local, sys};

pub static FEATURE: Feature = Feature {
    name: c"lazy_scans",
    settings: &[&LAZY_SCANS],
    counters: &[&DEFERRED, &BUILT, &ENDED_EARLY],
    obstacle,
    absence: c"this server lacks the patch",
    connected: Local::new(false),
};

pub static LAZY_SCANS: Switch = Switch::new(About {
    name: c"pg_amapi.lazy_scans",
    short: c"Sets up a partition's index scan only once it finds a row, and ends it when it is exhausted.",
    long: c"This applies to queries that start after the change.",
    context: sys::PGC_USERSET,
});

pub static DEFERRED: Counter = Counter::new(c"lazy_scans.deferred");
pub static BUILT: Counter = Counter::new(c"lazy_scans.built");
pub static ENDED_EARLY: Counter = Counter::new(c"lazy_scans.ended_early");

#[inline]
pub fn obstacle() -> Option<&'static CStr> {
    // SAFETY: One thread.
    let hook = unsafe { sys::object_access_hook };
    let watched = hook.map(|_| c"an extension is told of each function as a query starts");
    LAZY_SCANS.obstacle().or(watched)
}
