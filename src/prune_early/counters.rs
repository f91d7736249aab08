//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    NOT_PLANNED = new(c"prune_early.not_planned");
    NOT_STARTED = new(c"prune_early.not_started");
    BY_KEY_RANGES = new(c"prune_early.by_key_ranges");
    PLANNED_AGAIN = new(c"prune_early.planned_again");
    STOCK_REUSED = new(c"prune_early.stock_reused");
    STOCK_LATER = new(c"prune_early.stock_later");
    STOCK_EXPRESSION = new(c"prune_early.stock_expression");
    STOCK_ERROR = new(c"prune_early.stock_error");
    STOCK_PARTITIONWISE = new(c"prune_early.stock_partitionwise");
    STOCK_PARALLEL = new(c"prune_early.stock_parallel");
    STOCK_RANGES = new(c"prune_early.stock_ranges");
}
