//! Partitioned tables, the plans that read them, and the values that they are pruned by.

mod assumptions;
mod generic;
mod plan_source;
#[cfg(feature = "key_ranges")]
pub mod ranges;
mod statement;
mod steps;
mod table;
mod unlock;
mod values;

pub use assumptions::{
    Condition, PruneAssumptions, RangeAssumption, has_pruned_below, register_nodes,
};
pub use generic::{GenericRun, do_workers_pay, is_ruled_out};
pub use plan_source::PlanSource;
pub use statement::{Queries, Statement};
pub use steps::PruneSteps;
pub use table::{OpenTable, PlannerTable};
pub use unlock::{add_locks, unlock_partitions};
pub use values::{Change, EarlyValue};
