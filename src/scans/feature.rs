//! `pg_amapi.lazy_scans`.

use pg::setting::{About, Switch};
use pg::{Counter, Feature, Local, sys};

pub static FEATURE: Feature = Feature {
    name: c"lazy_scans",
    settings: &[&LAZY_SCANS],
    counters: &[
        &DEFERRED,
        &BUILT,
        &ENDED_EARLY,
        &STOCK_FIRST,
        &STOCK_DIFFERENT,
        &STOCK_SUBQUERY,
        &STOCK_WHOLE_ROW,
        &STOCK_VOLATILE,
        &STOCK_EXPRESSION,
        &STOCK_ORDERING,
        &STOCK_NAME_COLUMN,
        &STOCK_TABLE_AM,
        &STOCK_OTHER_NODE,
        &STOCK_RECHECK,
        &STOCK_NOT_RUN,
    ],
    obstacle: || LAZY_SCANS.obstacle(),
    absence: c"this server lacks the patch",
    connected: Local::new(false),
};

pub static LAZY_SCANS: Switch = Switch::new(About {
    name: c"pg_amapi.lazy_scans",
    short: c"Lets a partition's scan borrow its siblings' compiled expressions, and set itself up only once it finds a row.",
    long: c"This applies to queries that start after the change.",
    context: sys::PGC_USERSET,
});

pub static DEFERRED: Counter = Counter::new(c"lazy_scans.deferred");
pub static BUILT: Counter = Counter::new(c"lazy_scans.built");
pub static ENDED_EARLY: Counter = Counter::new(c"lazy_scans.ended_early");

pub static STOCK_FIRST: Counter = Counter::new(c"lazy_scans.stock_first");
pub static STOCK_DIFFERENT: Counter = Counter::new(c"lazy_scans.stock_different");
pub static STOCK_SUBQUERY: Counter = Counter::new(c"lazy_scans.stock_subquery");
pub static STOCK_WHOLE_ROW: Counter = Counter::new(c"lazy_scans.stock_whole_row");
pub static STOCK_VOLATILE: Counter = Counter::new(c"lazy_scans.stock_volatile");
pub static STOCK_EXPRESSION: Counter = Counter::new(c"lazy_scans.stock_expression");
pub static STOCK_ORDERING: Counter = Counter::new(c"lazy_scans.stock_ordering");
pub static STOCK_NAME_COLUMN: Counter = Counter::new(c"lazy_scans.stock_name_column");
pub static STOCK_TABLE_AM: Counter = Counter::new(c"lazy_scans.stock_table_am");
pub static STOCK_OTHER_NODE: Counter = Counter::new(c"lazy_scans.stock_other_node");
pub static STOCK_RECHECK: Counter = Counter::new(c"lazy_scans.stock_recheck");
pub static STOCK_NOT_RUN: Counter = Counter::new(c"lazy_scans.stock_not_run");
