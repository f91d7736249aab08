//! The one check of a plan that was pruned early, which comes after its snapshot and before it starts.

use super::by_ranges;
use super::counters::PLANNED_AGAIN;
use super::server::{self, Note, Notes, Parameters, Statements, Value};

/// The notes of a plan whose pruning relied on something that may change.
#[inline]
pub fn relied_on(statements: Statements<'_>) -> Option<Notes<'_>> {
    statements.only()?.notes().filter(|notes| notes.have_pruned() && notes.have_relied())
}

/// Whether the plan has every partition that it needs with the snapshot that is now active.
#[inline]
pub fn holds(statements: Statements, parameters: Parameters) -> bool {
    let holds = relied_on(statements).is_none_or(|notes| all_hold(notes, parameters));
    if !holds {
        PLANNED_AGAIN.add(1);
    }
    holds
}

fn all_hold(notes: Notes, parameters: Parameters) -> bool {
    notes.iter().all(|note| match note {
        Note::Value { expression, result } => {
            let now = Value::judge(expression).ok().and_then(|value| value.compute(parameters));
            now.is_some_and(|now| now.equals(result))
        }
        Note::Zone(zone) => zone == server::zone(),
        Note::Ranges(reliance) => by_ranges::holds(reliance),
        _ => true,
    })
}
