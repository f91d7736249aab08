//! The backends' arrays in shared memory, a plan's lists of locks, and the rows of `pg_locks`.

mod backend;
mod plan;
pub mod status;

pub use backend::{Backend, Holder, current_owner, reserve};
pub use plan::{CachedPlan, PlanLocks, list_indexes};
