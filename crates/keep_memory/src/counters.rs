//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    KEPT_BYTES = level(c"keep_memory.kept_bytes");
    PINS = new(c"keep_memory.pins");
    TOO_SMALL = new(c"keep_memory.too_small");
    RELEASED_BYTES = new(c"keep_memory.released_bytes");
    RELEASES = new(c"keep_memory.releases");
    TOTAL_REACHED = new(c"keep_memory.total_reached");
}
