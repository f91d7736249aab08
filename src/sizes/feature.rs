//! `pg_amapi.remember_sizes`.

use pg::setting::{About, Switch};
use pg::{Counter, Feature, Local, sys};

pub static FEATURE: Feature = Feature {
    name: c"remember_sizes",
    settings: &[&REMEMBER_SIZES],
    counters: &[&HITS, &MISSES],
    obstacle: || REMEMBER_SIZES.obstacle().or_else(pg::shared::obstacle),
    absence: c"this server lacks the patch",
    connected: Local::new(false),
};

pub static REMEMBER_SIZES: Switch = Switch::new(About {
    name: c"pg_amapi.remember_sizes",
    short: c"Lets the planner remember each relation's size until it changes.",
    long: c"With off, it asks the kernel for every size in every plan.",
    context: sys::PGC_USERSET,
});

pub static HITS: Counter = Counter::new(c"remember_sizes.hits");
pub static MISSES: Counter = Counter::new(c"remember_sizes.misses");
