//! By what means partitions are pruned early, and why others are not. docs/settings.md has these words.

use core::ffi::CStr;

use pg::Counter;

use super::counters::{
    STOCK_ERROR, STOCK_EXPRESSION, STOCK_LATER, STOCK_PARALLEL, STOCK_PARTITIONWISE, STOCK_RANGES,
    STOCK_REUSED,
};

/// A value that follows from several of these goes by the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Means {
    Parameters,
    Time,
    Session,
    KeyRanges,
}

impl Means {
    /// Each with its label in `EXPLAIN`.
    pub const ALL: [(Self, &CStr); 4] = [
        (Self::Parameters, c"Pruned by Parameters"),
        (Self::Time, c"Pruned by Time"),
        (Self::Session, c"Pruned by Session"),
        (Self::KeyRanges, c"Pruned by Key Ranges"),
    ];
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Reused,
    Later,
    Function,
    Reads,
    Type,
    Domain,
    Subquery,
    Unknown,
    Changing,
    Changed,
    Error,
    Partitionwise,
    Parallel,
    Serializable,
}

/// For each reason, its row of `pg_amapi_stats` and its words in `EXPLAIN`.
static ALL: [(Reason, &Counter, &CStr); 14] = [
    (Reason::Reused, &STOCK_REUSED, c"the plan may be used again"),
    (Reason::Later, &STOCK_LATER, c"the plan does not start at once"),
    (Reason::Function, &STOCK_EXPRESSION, c"a function is not built in"),
    (Reason::Reads, &STOCK_EXPRESSION, c"a function reads more than the time and the session"),
    (Reason::Type, &STOCK_EXPRESSION, c"a type is not a simple one"),
    (Reason::Domain, &STOCK_EXPRESSION, c"a domain has a constraint"),
    (Reason::Subquery, &STOCK_EXPRESSION, c"a value comes from a subquery or an outer query"),
    (Reason::Unknown, &STOCK_EXPRESSION, c"an expression is of another kind"),
    (Reason::Changing, &STOCK_EXPRESSION, c"a value may change while the statement runs"),
    (Reason::Changed, &STOCK_EXPRESSION, c"a value has lately failed its check"),
    (Reason::Error, &STOCK_ERROR, c"a value could not be computed"),
    (Reason::Partitionwise, &STOCK_PARTITIONWISE, c"the plan may be partitionwise"),
    (Reason::Parallel, &STOCK_PARALLEL, c"the plan needs its workers"),
    (Reason::Serializable, &STOCK_RANGES, c"key ranges do not prune in a serializable transaction"),
];

impl Reason {
    /// The one for which `as usize` gives this.
    pub fn numbered(number: usize) -> Self {
        ALL[number].0
    }

    pub fn count(self) {
        ALL[self as usize].1.add(1);
    }

    pub fn words(self) -> &'static CStr {
        ALL[self as usize].2
    }
}

#[test]
fn the_docs_have_the_words_of_each_reason() {
    let settings = include_str!("../../docs/settings.md");
    for (number, (reason, _, words)) in ALL.iter().enumerate() {
        assert!(
            *reason as usize == number && settings.contains(words.to_str().unwrap()),
            "{words:?}"
        );
    }
}
