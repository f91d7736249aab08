//! A partitioned table is planned once, and one node scans its partitions. It needs only an unpatched server's hooks.
//!
//! Take `select * from sample order by at desc limit 10`, on 365 daily partitions.
//!
//! 1. The server prunes by constants, and begins to expand the table. At its first leaf partition we lock the other 364, as it
//!    would, and end the expansion (`server/planner/tree.rs`). A backend's cache says that they all have the same indexes.
//! 2. That first leaf is the *stand-in*. It is given the size of all 365, and their merged [`statistics`]. The server then
//!    plans it as it would a plain table (`server/planner/table.rs`).
//! 3. Each of the stand-in's paths is wrapped in a `CustomPath` of the partitioned table. An ordered path needs the partitions
//!    arranged in [`streams`], of which there is one here, since they are ordered by `at` (`server/planner/paths.rs`).
//! 4. The cheapest path becomes a `CustomScan`, which lists the partitions and each one's index. If the [`rule`] objects to it,
//!    the query is planned again, as on stock (`server/planner/plan.rs`).
//! 5. The executor prunes by parameters, opens the newest partition, and has its ten rows. It never opens the others
//!    (`server/executor`).
//!
//! A patched server also lends it some [`Patches`]: locks in bulk, which then include the indexes', and key ranges.
//! On or off, it has [`advice`] for any scan of many partitions that is explained.

#![no_std]
#![deny(unsafe_code)]

mod advice;
mod counters;
mod reason;
mod rule;
#[allow(unsafe_code)]
mod server;
mod statistics;
mod streams;

use registry::{Feature, declared};
pub use server::patches::{BulkLocks, KeyRanges, Patches, PruneEarly, start_with};

/// Its row of `pg_amapi_features`.
pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    lines: pg::explain::Lines {
        for_node: server::explain_advice,
        for_plan: server::explain_reason,
    },
    start: server::start,
    obstacle: || registry::settings::PARTITION_SCAN.obstacle(),
    ..declared::PARTITION_SCAN
};
