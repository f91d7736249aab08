//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    LOWERED = new(c"join_costs.lowered");
}
