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

#![no_std]
#![deny(unsafe_code)]

#[cfg(postgres_18)]
mod counters;
#[cfg(postgres_18)]
mod reason;
#[cfg(postgres_18)]
mod rule;
#[cfg(postgres_18)]
#[allow(unsafe_code)]
mod server;
#[cfg(postgres_18)]
mod statistics;
#[cfg(postgres_18)]
mod streams;

use registry::{Feature, declared};

/// Its row of `pg_amapi_features`.
#[cfg(postgres_18)]
pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    lines: pg::explain::Lines { for_plan: server::explain_reason, ..pg::explain::Lines::NONE },
    start: server::start,
    obstacle: || registry::settings::PARTITION_SCAN.obstacle(),
    ..declared::PARTITION_SCAN
};

/// Its row of `pg_amapi_features`.
#[cfg(not(postgres_18))]
pub static FEATURE: Feature =
    Feature { obstacle: || Some(c"it needs PostgreSQL 18"), ..declared::PARTITION_SCAN };
