//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    PLANNED = new(c"partition_scan.planned");
    PLANNED_AGAIN = new(c"partition_scan.planned_again");
    READ = new(c"partition_scan.partitions_read");
    READ_WITHOUT_INDEX = new(c"partition_scan.read_without_index");
    SKIPPED = new(c"partition_scan.skipped_by_key_ranges");
    STOCK_STATEMENT = new(c"partition_scan.stock_statement");
    STOCK_FEW = new(c"partition_scan.stock_few");
    STOCK_UNLIKE = new(c"partition_scan.stock_unlike");
    STOCK_STATISTICS = new(c"partition_scan.stock_statistics");
    STOCK_COST = new(c"partition_scan.stock_cost");
}
