//! Partition pruning, cached plans and the portals that hold them.

mod attempt;
mod cached;
mod expression;
mod generic;
mod mark;
mod portal;
mod statement;
mod steps;
mod table;
mod values;

pub use cached::{Plan, PlanNotes, Source};
pub use generic::{Generic, Unprunable, lock_missing};
pub use mark::{Mark, new_mark};
use pg::sys;
pub use portal::{Bound, PortalId};
pub use statement::{Queries, Statement};
pub use table::Table;
pub use values::Lasts;

/// `ActiveSnapshotSet`.
pub fn has_snapshot() -> bool {
    // SAFETY: It only reads a variable.
    unsafe { sys::ActiveSnapshotSet() }
}

/// Whether a foreign key's trigger is running one of its queries.
#[inline]
pub fn is_checking_foreign_key() -> bool {
    // SAFETY: It only reads a variable.
    unsafe { sys::InNoForceRLSOperation() }
}
