//! The one check of a plan that was pruned early, which comes after its snapshot and before it starts.

use pg::Local;

use super::by_ranges;
use super::counters::PLANNED_AGAIN;
use super::server::{self, Note, Notes, Parameters, Statements, Value};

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

/// The notes of a plan whose pruning relied on something that may change.
#[inline]
pub fn relied_on(statements: Statements<'_>) -> Option<Notes<'_>> {
    statements.only()?.notes().filter(|notes| notes.have_pruned() && notes.have_relied())
}

/// Whether the plan has every partition that it needs with the snapshot that is now active.
#[inline]
pub fn holds(statements: Statements, parameters: Parameters) -> bool {
    let Some(notes) = relied_on(statements) else { return true };
    let values_hold = notes.iter().all(|note| value_holds(note, parameters));
    if !values_hold {
        DISTRUST.set(DISTRUSTED_PLANS + 1);
    }
    let range_holds = |note| match note {
        Note::Ranges(reliance) => by_ranges::holds(reliance),
        _ => true,
    };
    let holds = values_hold && notes.iter().all(range_holds);
    if !holds {
        PLANNED_AGAIN.add(1);
    }
    holds
}

fn value_holds(note: Note, parameters: Parameters) -> bool {
    match note {
        Note::Value { expression, result } => {
            let now = Value::judge(expression).ok().and_then(|value| value.compute(parameters));
            now.is_some_and(|now| now.equals(result))
        }
        Note::Zone(zone) => zone == server::zone(),
        _ => true,
    }
}
