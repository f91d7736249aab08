//! Why a child is left to stock. docs/settings.md explains each.

use super::counters;

pg::reasons! {
    StockReason {
        First: counters::STOCK_FIRST, c"Stock First";
        Different: counters::STOCK_DIFFERENT, c"Stock Different";
        // A subquery's state belongs to one node.
        Subquery: counters::STOCK_SUBQUERY, c"Stock Subquery";
        WholeRow: counters::STOCK_WHOLE_ROW, c"Stock Whole Row";
        Volatile: counters::STOCK_VOLATILE, c"Stock Volatile";
        CFunction: counters::STOCK_C_FUNCTION, c"Stock C Function";
        Expression: counters::STOCK_EXPRESSION, c"Stock Expression";
        // A node that orders by an operator, such as `<->`, has more state.
        Ordering: counters::STOCK_ORDERING, c"Stock Ordering";
        NameColumn: counters::STOCK_NAME_COLUMN, c"Stock Name Column";
        TableAm: counters::STOCK_TABLE_AM, c"Stock Table AM";
        OtherNode: counters::STOCK_OTHER_NODE, c"Stock Other Node";
        Recheck: counters::STOCK_RECHECK, c"Stock Recheck";
        NotRun: counters::STOCK_NOT_RUN, c"Stock Not Run";
    }
}
