//! `pg_amapi.fast_planning`.

use pg::setting::{About, Switch};
use pg::{Counter, Feature, Local, sys};

pub static FEATURE: Feature = Feature {
    name: c"fast_planning",
    settings: &[&FAST_PLANNING],
    counters: &[&QUALS_COPIED, &PROOFS_SKIPPED],
    obstacle: || FAST_PLANNING.obstacle(),
    absence: c"this server lacks the patch",
    connected: Local::new(false),
};

pub static FAST_PLANNING: Switch = Switch::new(About {
    name: c"pg_amapi.fast_planning",
    short: c"Lets the planner reuse for a partition what it has worked out for the one before.",
    long: c"Plans and estimates stay the same.",
    context: sys::PGC_USERSET,
});

pub static QUALS_COPIED: Counter = Counter::new(c"fast_planning.quals_copied");
pub static PROOFS_SKIPPED: Counter = Counter::new(c"fast_planning.proofs_skipped");
