//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    QUALS_COPIED = new(c"fast_planning.quals_copied");
    PROOFS_SKIPPED = new(c"fast_planning.proofs_skipped");
}
