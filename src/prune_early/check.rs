//! The one check of a plan that was pruned while it was made, which comes after its snapshot and before it starts.

use pg::Local;
use pg::expression::{Const, Expr, ParamList};
use pg::memory::Context;

use super::by_ranges;
use super::counters::PLANNED_AGAIN;
use super::server::{EarlyValue, PruneAssumptions, Statement};

/// After a value has failed a check, so many plans are not pruned by values that may change. A session that
/// changes one before every start thus wastes few plans.
const DISTRUSTED_PLANS: usize = 32;

/// How many of those are still to come, and one more for the plan that is being pruned.
static DISTRUST: Local<usize> = Local::new(0);

/// Another plan is about to be pruned.
pub fn begin() {
    DISTRUST.set(DISTRUST.get().saturating_sub(1));
}

pub fn distrusts_values() -> bool {
    DISTRUST.get() > 0
}

/// The assumptions of a plan that lacks partitions, if any of them can become false.
pub fn to_check(statement: Statement<'_>) -> Option<PruneAssumptions<'_>> {
    statement.assumptions().filter(|it| it.has_pruned() && it.can_fail())
}

/// Whether the plan has every partition that it needs with the snapshot that is now active.
pub fn holds(assumptions: PruneAssumptions, parameters: ParamList, scratch: Context) -> bool {
    let value_holds = |(expression, result): (Expr, Const)| {
        let now =
            EarlyValue::classify(expression).ok().and_then(|it| it.compute(parameters, scratch));
        now.is_some_and(|now| now.equals(result))
    };
    let values_hold = assumptions.time_zone_holds() && assumptions.values().all(value_holds);
    if !values_hold {
        DISTRUST.set(DISTRUSTED_PLANS + 1);
    }
    let holds = values_hold && assumptions.ranges(scratch).all(|it| by_ranges::holds(it, scratch));
    if !holds {
        PLANNED_AGAIN.add(1);
    }
    holds
}
