//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    HITS = new(c"remember_sizes.hits");
    MISSES = new(c"remember_sizes.misses");
}
