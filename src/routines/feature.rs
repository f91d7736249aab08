//! `pg_amapi.share_routines`.

use pg::setting::{About, Switch};
use pg::{Counter, Feature, Local, sys};

pub static FEATURE: Feature = Feature {
    name: c"share_routines",
    settings: &[&SHARE_ROUTINES],
    counters: &[&FILLS, &REFUSED_FILLS, &INVALIDATIONS, &BYTES_LEAKED, &REFUSED_STRUCTS],
    obstacle: || SHARE_ROUTINES.obstacle(),
    absence: c"this server is not patched",
    connected: Local::new(false),
};

pub static SHARE_ROUTINES: Switch = Switch::new(About {
    name: c"pg_amapi.share_routines",
    short: c"Shares one read-only IndexAmRoutine among all lookups.",
    long: c"Turn this off for an extension that writes to the result of a lookup.",
    context: sys::PGC_POSTMASTER,
});

pub static FILLS: Counter = Counter::new(c"share_routines.fills");
pub static REFUSED_FILLS: Counter = Counter::new(c"share_routines.refused_fills");
pub static INVALIDATIONS: Counter = Counter::new(c"share_routines.invalidations");
pub static BYTES_LEAKED: Counter = Counter::level(c"share_routines.bytes_leaked");
pub static REFUSED_STRUCTS: Counter = Counter::new(c"share_routines.refused_structs");
