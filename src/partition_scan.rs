//! Lends the crate of this name whichever other features the server has.

use partition_scan::Patches;
use registry::Feature;

pub static FEATURE: Feature =
    Feature { start: || partition_scan::start_with(&PATCHES), ..partition_scan::FEATURE };

static PATCHES: Patches = Patches {
    #[cfg(feature = "bulk_locks")]
    bulk_locks: Some(partition_scan::BulkLocks {
        lock_all: crate::bulk_locks::lock_all,
        holds: crate::bulk_locks::holds,
    }),
    #[cfg(not(feature = "bulk_locks"))]
    bulk_locks: None,

    #[cfg(feature = "key_ranges")]
    key_ranges: Some({
        use crate::key_ranges::{bookmark, key, server};
        partition_scan::KeyRanges {
            supports: |type_, family| key::family(type_) == Some(family),
            bookmark,
            range_of: |index| server::ranges()?.get(server::index::file_of(index)?),
            accepted: server::accepted::by_scan_key,
            key_of: server::index::key_of,
        }
    }),
    #[cfg(not(feature = "key_ranges"))]
    key_ranges: None,

    #[cfg(feature = "prune_early")]
    prune_early: Some(partition_scan::PruneEarly {
        has_pruned_below: crate::prune_early::has_pruned_below,
        add_locks: crate::prune_early::add_locks,
    }),
    #[cfg(not(feature = "prune_early"))]
    prune_early: None,

    has_join_costs: cfg!(feature = "join_costs"),
};
