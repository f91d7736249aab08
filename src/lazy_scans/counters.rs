//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    DEFERRED = new(c"lazy_scans.deferred");
    BUILT = new(c"lazy_scans.built");
    ENDED_EARLY = new(c"lazy_scans.ended_early");
    STOCK_FIRST = new(c"lazy_scans.stock_first");
    STOCK_DIFFERENT = new(c"lazy_scans.stock_different");
    STOCK_SUBQUERY = new(c"lazy_scans.stock_subquery");
    STOCK_WHOLE_ROW = new(c"lazy_scans.stock_whole_row");
    STOCK_VOLATILE = new(c"lazy_scans.stock_volatile");
    STOCK_C_FUNCTION = new(c"lazy_scans.stock_c_function");
    STOCK_EXPRESSION = new(c"lazy_scans.stock_expression");
    STOCK_ORDERING = new(c"lazy_scans.stock_ordering");
    STOCK_NAME_COLUMN = new(c"lazy_scans.stock_name_column");
    STOCK_TABLE_AM = new(c"lazy_scans.stock_table_am");
    STOCK_OTHER_NODE = new(c"lazy_scans.stock_other_node");
    STOCK_RECHECK = new(c"lazy_scans.stock_recheck");
    STOCK_NOT_RUN = new(c"lazy_scans.stock_not_run");
}
