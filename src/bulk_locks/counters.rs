//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    IN_BULK = new(c"bulk_locks.in_bulk");
    ONE_BY_ONE = new(c"bulk_locks.one_by_one");
    CONVERTED = new(c"bulk_locks.converted");
}
