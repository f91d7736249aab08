//! A plan that waits between Bind and Execute.
//!
//! Stock prunes a statement that writes only at Execute, and the client may do anything before that.
//! So before it does, such a portal gets the plan and the locks that stock would have given it.

use super::counters::BOUND_AGAIN;
use super::server::{Bound, Lasts, Plan, PortalId};
use super::{locking, planning};

/// How long the plan is right for, if it was pruned early as it was last chosen.
pub fn pruned_for(plan: Plan) -> Option<Lasts> {
    let locked = || plan.statements().find_map(locking::outcome)?.ok().map(|it| it.lasts);
    planning::pruned_for(plan).or_else(locked)
}

/// The client has sent a message that may change something, or is about to execute `executed`.
#[inline]
pub fn settle(executed: Option<PortalId>) {
    Bound::take(|bound| {
        let Some(plan) = bound.waiting_plan() else { return };
        let is_executed = executed == Some(bound.portal());
        if is_executed && !bound.was_reloaded() && pruned_for(plan) == Some(Lasts::Transaction) {
            return;
        }
        BOUND_AGAIN.add(1);
        bound.bind_again(is_executed);
    });
}
