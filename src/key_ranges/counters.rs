//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    SKIPPED = new(c"key_ranges.skipped");
    SEARCHED = new(c"key_ranges.searched");
    MEASURED = new(c"key_ranges.measured");
    UNREADABLE = new(c"key_ranges.unreadable");
    NO_ROOM = new(c"key_ranges.no_room");
}
