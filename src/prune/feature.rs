//! `pg_amapi.prune_early`.

use pg::setting::{About, Switch};
use pg::{Counter, Feature, Local, sys};

pub static FEATURE: Feature = Feature {
    name: c"prune_early",
    settings: &[&PRUNE_EARLY],
    counters: &[
        &NOT_PLANNED,
        &NOT_LOCKED,
        &BOUND_AGAIN,
        &LATE_LOCKS,
        &STOCK_REUSED,
        &STOCK_LATER,
        &STOCK_EXPRESSION,
        &STOCK_ERROR,
        &STOCK_PARTITIONWISE,
        &STOCK_FEW,
        &STOCK_PARALLEL,
    ],
    obstacle: || PRUNE_EARLY.obstacle(),
    absence: c"this server lacks the patch",
    connected: Local::new(false),
};

pub static PRUNE_EARLY: Switch = Switch::for_plans(About {
    name: c"pg_amapi.prune_early",
    short: c"Prunes partitions by parameters and the time before they are planned or locked.",
    long: c"This changes plans, and which partitions a query locks.",
    context: sys::PGC_USERSET,
});

pub static NOT_PLANNED: Counter = Counter::new(c"prune_early.not_planned");
pub static NOT_LOCKED: Counter = Counter::new(c"prune_early.not_locked");
pub static BOUND_AGAIN: Counter = Counter::new(c"prune_early.bound_again");
pub static LATE_LOCKS: Counter = Counter::new(c"prune_early.late_locks");

pub static STOCK_REUSED: Counter = Counter::new(c"prune_early.stock_reused");
pub static STOCK_LATER: Counter = Counter::new(c"prune_early.stock_later");
pub static STOCK_EXPRESSION: Counter = Counter::new(c"prune_early.stock_expression");
pub static STOCK_ERROR: Counter = Counter::new(c"prune_early.stock_error");
pub static STOCK_PARTITIONWISE: Counter = Counter::new(c"prune_early.stock_partitionwise");
pub static STOCK_FEW: Counter = Counter::new(c"prune_early.stock_few");
pub static STOCK_PARALLEL: Counter = Counter::new(c"prune_early.stock_parallel");
