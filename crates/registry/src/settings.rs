//! Every feature's settings, as `guc_tables.c` has PostgreSQL's own.

#![expect(missing_docs, reason = "each setting has its description")]

use core::ffi::c_int;

use pg::setting::{About, Integer, Switch};
use pg::sys;

pub static SHARE_ROUTINES: Switch = Switch::new(About {
    name: c"pg_amapi.share_routines",
    short: c"Shares one read-only IndexAmRoutine among all lookups.",
    long: c"Turn this off for an extension that writes to the result of a lookup.",
    context: sys::PGC_POSTMASTER,
    flags: 0,
});

pub static KEEP_MEMORY: Integer = Integer::new(
    About {
        name: c"pg_amapi.keep_memory",
        short: c"Sets how much freed memory a busy backend may keep for reuse.",
        long: c"0 leaves that to the C library.",
        context: sys::PGC_SUSET,
        flags: sys::GUC_UNIT_KB,
    },
    0..=c_int::MAX / 1024,
    128 * 1024,
);

pub static KEEP_MEMORY_TOTAL: Integer = Integer::new(
    About {
        name: c"pg_amapi.keep_memory_total",
        short: c"Sets how much freed memory all backends together may keep for reuse.",
        long: c"-1 means a sixteenth of the machine's memory, or of the control group's limit.",
        context: sys::PGC_SIGHUP,
        flags: sys::GUC_UNIT_KB,
    },
    -1..=c_int::MAX,
    -1,
);

pub static LAZY_SCANS: Switch = Switch::new(About {
    name: c"pg_amapi.lazy_scans",
    short: c"Lets a partition's scan borrow its siblings' compiled expressions, and set itself up only once it finds a row.",
    long: c"This applies to queries that start after the change.",
    context: sys::PGC_USERSET,
    flags: 0,
});

pub static REMEMBER_SIZES: Switch = Switch::new(About {
    name: c"pg_amapi.remember_sizes",
    short: c"Lets the planner remember each relation's size until it changes.",
    long: c"With off, it asks the kernel for every size in every plan.",
    context: sys::PGC_USERSET,
    flags: 0,
});

pub static FAST_LOOKUPS: Switch = Switch::new(About {
    name: c"pg_amapi.fast_lookups",
    short: c"Finds relations and locks by quicker means than PostgreSQL's general hash function.",
    long: c"A lock table keeps the hash function that it was made with: the shared one until the \
            server restarts, and a process's own until it ends.",
    context: sys::PGC_SIGHUP,
    flags: 0,
});

pub static FAST_PLANNING: Switch = Switch::new(About {
    name: c"pg_amapi.fast_planning",
    short: c"Lets the planner reuse for a partition what it has worked out for the one before.",
    long: c"Plans and estimates stay the same.",
    context: sys::PGC_USERSET,
    flags: 0,
});

pub static PRUNE_EARLY: Switch = Switch::off(About {
    name: c"pg_amapi.prune_early",
    short: c"Prunes partitions by parameters, the time, the session and key ranges before they are planned.",
    long: c"This changes plans, and which partitions a query locks.",
    context: sys::PGC_USERSET,
    flags: sys::GUC_EXPLAIN,
});

pub static KEY_RANGES: Switch = Switch::new(About {
    name: c"pg_amapi.key_ranges",
    short: c"Skips the search of a partition's index whose least and greatest keys rule it out.",
    long: c"Writers keep the ranges that other sessions have measured up to date, even with off.",
    context: sys::PGC_USERSET,
    flags: 0,
});

pub static JOIN_COSTS: Switch = Switch::off(About {
    name: c"pg_amapi.join_costs",
    short: c"Costs a join on the partition key for the partitions that each outer row leaves.",
    long: c"This favors nested loops, which are slow if the outer side was underestimated.",
    context: sys::PGC_USERSET,
    flags: sys::GUC_EXPLAIN,
});

pub static BULK_LOCKS: Switch = Switch::new(About {
    name: c"pg_amapi.bulk_locks",
    short: c"Takes a generic plan's locks on tables and indexes in one step.",
    long: c"Who holds which lock, and who waits for whom, stay the same.",
    context: sys::PGC_USERSET,
    flags: 0,
});

pub static DEBUG_MIN_BULK_LOCKS: Integer = Integer::new(
    About {
        name: c"pg_amapi.debug_min_bulk_locks",
        short: c"Sets the least number of locks that are taken in one step.",
        long: c"This is for tests. Fewer locks than the default cost less one by one.",
        context: sys::PGC_USERSET,
        flags: sys::GUC_NOT_IN_SAMPLE,
    },
    1..=c_int::MAX,
    8,
);

pub static PARTITION_SCAN: Switch = Switch::off(About {
    name: c"pg_amapi.partition_scan",
    short: c"Plans a partitioned table once, and scans its partitions with one node.",
    long: c"The table is planned as a plain one would be, with the same risk from a bad estimate.",
    context: sys::PGC_USERSET,
    flags: sys::GUC_EXPLAIN,
});

pub static DEBUG_FORCE_PARTITION_SCAN: Switch = Switch::off(About {
    name: c"pg_amapi.debug_force_partition_scan",
    short: c"Has pg_amapi.partition_scan use its node wherever that can run.",
    long: c"This is for tests. It makes many queries much slower.",
    context: sys::PGC_USERSET,
    flags: sys::GUC_NOT_IN_SAMPLE,
});
