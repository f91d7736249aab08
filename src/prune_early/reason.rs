//! Why partitions are not pruned early. docs/settings.md explains each.

use core::ffi::CStr;

use pg::Counter;

use super::counters;

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Reused,
    Later,
    Expression,
    Error,
    Partitionwise,
    Few,
    Parallel,
}

/// For each reason, its row of `pg_amapi_stats` and its words in `EXPLAIN`.
static ALL: [(Reason, &Counter, &CStr); 7] = [
    (Reason::Reused, &counters::STOCK_REUSED, c"the plan may be used again"),
    (Reason::Later, &counters::STOCK_LATER, c"the plan does not start at once"),
    (Reason::Expression, &counters::STOCK_EXPRESSION, c"an expression may change or have effects"),
    (Reason::Error, &counters::STOCK_ERROR, c"a value could not be computed"),
    (Reason::Partitionwise, &counters::STOCK_PARTITIONWISE, c"the plan may be partitionwise"),
    (Reason::Few, &counters::STOCK_FEW, c"there are too few partitions to gain"),
    (Reason::Parallel, &counters::STOCK_PARALLEL, c"the plan is parallel"),
];

impl Reason {
    pub fn count(self) {
        ALL[self as usize].1.add(1);
    }

    pub fn words(self) -> &'static CStr {
        ALL[self as usize].2
    }

    /// Three bits, which are all 0 for none.
    pub fn pack(reason: Option<Self>) -> u32 {
        reason.map_or(0, |reason| reason as u32 + 1)
    }

    pub fn unpack(bits: u32) -> Option<Self> {
        Some(ALL[(bits as usize & 7).checked_sub(1)?].0)
    }
}
