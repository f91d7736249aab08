//! Why a child is left to stock. docs/settings.md explains each.

use core::ffi::CStr;

use pg::Counter;

use super::counters;

macro_rules! reasons {
    ($($reason:ident $counter:ident $label:literal,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Reason {
            $($reason,)*
        }

        pub const COUNT: usize = [$($label),*].len();

        /// For each reason, its row of `pg_amapi_stats` and its label in `EXPLAIN`.
        pub static NAMES: [(&Counter, &CStr); COUNT] = [$((&counters::$counter, $label)),*];
    };
}

reasons! {
    First STOCK_FIRST c"Stock First",
    Different STOCK_DIFFERENT c"Stock Different",
    // A subquery's state belongs to one node.
    Subquery STOCK_SUBQUERY c"Stock Subquery",
    WholeRow STOCK_WHOLE_ROW c"Stock Whole Row",
    Volatile STOCK_VOLATILE c"Stock Volatile",
    CFunction STOCK_C_FUNCTION c"Stock C Function",
    Expression STOCK_EXPRESSION c"Stock Expression",
    // A node that orders by an operator, such as `<->`, has more state.
    Ordering STOCK_ORDERING c"Stock Ordering",
    NameColumn STOCK_NAME_COLUMN c"Stock Name Column",
    TableAm STOCK_TABLE_AM c"Stock Table AM",
    OtherNode STOCK_OTHER_NODE c"Stock Other Node",
    Recheck STOCK_RECHECK c"Stock Recheck",
    NotRun STOCK_NOT_RUN c"Stock Not Run",
}
