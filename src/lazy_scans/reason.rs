//! Why a child is left to stock. docs/settings.md explains each.

use core::ffi::CStr;

use pg::Counter;

use super::counters;
use super::server::Unfit;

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
    Subquery STOCK_SUBQUERY c"Stock Subquery",
    WholeRow STOCK_WHOLE_ROW c"Stock Whole Row",
    Volatile STOCK_VOLATILE c"Stock Volatile",
    Expression STOCK_EXPRESSION c"Stock Expression",
    Ordering STOCK_ORDERING c"Stock Ordering",
    NameColumn STOCK_NAME_COLUMN c"Stock Name Column",
    TableAm STOCK_TABLE_AM c"Stock Table AM",
    OtherNode STOCK_OTHER_NODE c"Stock Other Node",
    Recheck STOCK_RECHECK c"Stock Recheck",
    NotRun STOCK_NOT_RUN c"Stock Not Run",
}

impl From<Unfit> for Reason {
    fn from(unfit: Unfit) -> Self {
        match unfit {
            Unfit::Different => Self::Different,
            Unfit::Subquery => Self::Subquery,
            Unfit::WholeRow => Self::WholeRow,
            Unfit::Expression => Self::Expression,
            Unfit::TableAm => Self::TableAm,
            Unfit::Ordering => Self::Ordering,
            Unfit::NameColumn => Self::NameColumn,
        }
    }
}
