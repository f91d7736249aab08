//! The backends' arrays in shared memory, a plan's lists of locks, and the rows of `pg_locks`.

mod backend;
mod plan;
mod recent;
pub mod status;

pub use backend::{Backend, Holder, current_owner, reserve};
pub use plan::{CachedPlan, PlanLocks, list_indexes};
pub use recent::acquire_recent;
