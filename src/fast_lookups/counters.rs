//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    RELATION_HITS = new(c"fast_lookups.relation_hits");
    RELATION_MISSES = new(c"fast_lookups.relation_misses");
    LOCK_TABLES = level(c"fast_lookups.lock_tables");
}
