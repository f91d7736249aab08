//! By what means partitions are pruned early, and why others are not. docs/slow-queries.md has these words.

use core::ffi::CStr;

use pg::expression::Expr;

use super::counters;

/// What a partition is pruned by. A value that follows from several of these counts as the last of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Means {
    Parameters,
    Time,
    Session,
    KeyRanges,
}

impl Means {
    /// The label of each in `EXPLAIN`.
    pub const LABELS: [&CStr; 4] =
        [c"Pruned by Parameters", c"Pruned by Time", c"Pruned by Session", c"Pruned by Key Ranges"];
}

/// Something that might have pruned more was not used.
#[derive(Clone, Copy)]
pub struct Refusal<'a> {
    pub reason: RefusalReason,
    /// The expression that it is about.
    pub culprit: Option<Expr<'a>>,
}

impl From<RefusalReason> for Refusal<'_> {
    fn from(reason: RefusalReason) -> Self {
        Self { reason, culprit: None }
    }
}

pg::reasons! {
    RefusalReason {
        Reused: counters::STOCK_REUSED, c"the plan may be used again";
        Later: counters::STOCK_LATER, c"the plan does not start at once";
        Function: counters::STOCK_EXPRESSION, c"a function is not built in";
        Reads: counters::STOCK_EXPRESSION, c"a function reads more than the time and the session";
        Type: counters::STOCK_EXPRESSION, c"a type is not a simple one";
        Domain: counters::STOCK_EXPRESSION, c"a domain has a constraint";
        Subquery: counters::STOCK_EXPRESSION, c"a value comes from a subquery or an outer query";
        Unknown: counters::STOCK_EXPRESSION, c"an expression is of another kind";
        Changing: counters::STOCK_EXPRESSION, c"a value may change while the statement runs";
        Changed: counters::STOCK_EXPRESSION, c"a value has lately failed its check";
        Error: counters::STOCK_ERROR, c"a value could not be computed";
        Partitionwise: counters::STOCK_PARTITIONWISE, c"the plan may be partitionwise";
        Parallel: counters::STOCK_PARALLEL, c"the plan needs its workers";
        Serializable: counters::STOCK_RANGES, c"key ranges do not prune in a serializable transaction";
    }
}

#[test]
fn the_docs_have_the_words_of_each_reason() {
    for words in RefusalReason::WORDS {
        assert!(
            include_str!("../../docs/slow-queries.md").contains(words.to_str().unwrap()),
            "{words:?}"
        );
    }
}
