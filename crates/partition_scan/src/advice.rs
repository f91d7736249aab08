//! Why a scan has many partitions, and what would help. docs/slow-queries.md has these words.

use core::ffi::CStr;

/// A scan of fewer partitions gets no advice.
pub const MANY: usize = 8;

/// How a scan's quals use the partition key. If they do in several ways, the first of these counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// It is compared with what a join or a subquery gives.
    Joined,
    /// With `now()`, a setting or the like.
    Late,
    /// With a parameter of a generic plan.
    Generic,
    Hidden,
    PolicyWithOr,
    Or,
    /// These two are for a search by a column that has key ranges.
    RangesOverlap,
    OnlyRanges,
    /// It is compared with a constant.
    Wide,
    NoKey,
}

/// Each is true if the setting is off, and this server has its feature, and that applies to the statement.
#[derive(Clone, Copy)]
pub struct Untried {
    pub partition_scan: bool,
    pub prune_early: bool,
    pub join_costs: bool,
}

const PARTITION_SCAN: &CStr = c"set pg_amapi.partition_scan = on";
const PRUNE_EARLY: &CStr = c"set pg_amapi.prune_early = on";
const JOIN_COSTS: &CStr = c"set pg_amapi.join_costs = on";

impl Cause {
    pub fn words(self) -> &'static CStr {
        match self {
            Self::Joined => c"a join or a subquery supplies the partition key",
            Self::Late => c"the partition key's value is known only as the query starts",
            Self::Generic => c"a generic plan locks every partition",
            Self::Hidden => c"a cast or a function hides the partition key",
            Self::PolicyWithOr => c"a policy has an OR, of which a branch lacks the partition key",
            Self::Or => c"a branch of an OR lacks the partition key",
            Self::RangesOverlap => c"the partitions' key ranges overlap",
            Self::OnlyRanges => c"only key ranges can rule partitions out",
            Self::Wide => c"the condition on the partition key leaves many",
            Self::NoKey => c"there is no condition on the partition key",
        }
    }

    /// A setting if one is untried, and otherwise a rewrite. `is_searched` says that the scan uses indexes.
    pub fn help(self, untried: Untried, is_searched: bool) -> &'static CStr {
        match self {
            Self::Hidden => c"compare the key itself, with a value of its own type",
            Self::PolicyWithOr => c"repeat the condition on the key in the query, or give each role a policy of its own",
            Self::Or => c"give each branch a condition on the key, or write a UNION",
            Self::Generic => c"set plan_cache_mode = force_custom_plan",
            Self::Late | Self::OnlyRanges if untried.prune_early => PRUNE_EARLY,
            Self::Joined if untried.partition_scan => PARTITION_SCAN,
            Self::Joined if untried.join_costs => JOIN_COSTS,
            _ if untried.partition_scan && is_searched => PARTITION_SCAN,
            Self::Joined => c"fetch the keys first, and pass them as constants",
            Self::Late => c"write the value as a constant, or prepare the statement",
            Self::Wide => c"narrow that condition, or use fewer partitions",
            Self::RangesOverlap | Self::OnlyRanges | Self::NoKey => {
                c"add a condition on the partition key, or use fewer partitions"
            }
        }
    }
}

#[test]
fn the_docs_have_the_words_of_each_cause() {
    use Cause::*;
    for cause in
        [Joined, Late, Generic, Hidden, PolicyWithOr, Or, RangesOverlap, OnlyRanges, Wide, NoKey]
    {
        let words = cause.words().to_str().unwrap();
        assert!(include_str!("../../../docs/slow-queries.md").contains(words), "{words}");
    }
}
