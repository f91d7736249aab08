//! `pg_amapi.fast_lookups`.

use pg::setting::{About, Switch};
use pg::{Counter, Feature, Local, sys};

pub static FEATURE: Feature = Feature {
    name: c"fast_lookups",
    settings: &[&FAST_LOOKUPS],
    counters: &[&RELATION_HITS, &RELATION_MISSES, &LOCK_TABLES],
    obstacle: || FAST_LOOKUPS.obstacle(),
    absence: c"this server lacks the patch",
    connected: Local::new(false),
};

pub static FAST_LOOKUPS: Switch = Switch::new(About {
    name: c"pg_amapi.fast_lookups",
    short: c"Finds relations and locks by quicker means than PostgreSQL's general hash function.",
    long: c"A lock table keeps the hash function that it was made with: the shared one until the \
            server restarts, and a process's own until it ends.",
    context: sys::PGC_SIGHUP,
});

pub static RELATION_HITS: Counter = Counter::new(c"fast_lookups.relation_hits");
pub static RELATION_MISSES: Counter = Counter::new(c"fast_lookups.relation_misses");
pub static LOCK_TABLES: Counter = Counter::level(c"fast_lookups.lock_tables");
