//! Partitioned tables, the plans that read them, and the values that they are pruned by.

mod attempt;
mod cached;
mod condition;
mod expression;
mod generic;
mod layout;
mod nodes;
mod notes;
mod partitioned;
pub mod path;
#[cfg(feature = "key_ranges")]
pub mod ranges;
mod set;
mod statement;
mod table;
mod values;

pub use cached::{Generic, Plan, Source};
pub use condition::Condition;
pub use expression::{Constant, Expression, Parameters};
pub use generic::{Needs, Stop, Survivors};
pub use layout::Layout;
pub use notes::{Note, Notes, Refusal, Reliance};
pub use partitioned::{Comparer, Partitioned};
use pg::sys;
pub use set::Set;
pub use statement::{Census, Queries, Statement, Statements, is_ruled_out};
pub use table::Table;
pub use values::Value;

/// `ActiveSnapshotSet`.
pub fn has_snapshot() -> bool {
    // SAFETY: It only reads a variable.
    unsafe { sys::ActiveSnapshotSet() }
}

/// The settings by which the planner chooses workers and JIT.
pub struct Limits {
    /// How many may share the work of a Gather.
    pub processes: f64,
    pub parallel_setup: f64,
    pub jit: f64,
}

pub fn limits() -> Limits {
    // SAFETY: One thread.
    unsafe {
        Limits {
            processes: f64::from(sys::max_parallel_workers_per_gather + 1),
            parallel_setup: sys::parallel_setup_cost,
            jit: sys::jit_above_cost,
        }
    }
}

/// The first `count` of these, in the current memory context.
pub fn collect<'a, T: Copy>(count: usize, items: impl Iterator<Item = T>) -> &'a mut [T] {
    const { assert!(align_of::<T>() <= 8) };
    // SAFETY: The new memory has room for so many, and is aligned. It outlasts the call from the server.
    unsafe {
        let start = sys::palloc(count.saturating_mul(size_of::<T>())).cast::<T>();
        let written =
            items.take(count).enumerate().map(|(at, item)| start.add(at).write(item)).count();
        core::slice::from_raw_parts_mut(start, written)
    }
}

/// Tells the session's time zone from any other. The server keeps each that it has loaded.
pub fn zone() -> usize {
    // SAFETY: One thread.
    unsafe { sys::session_timezone }.addr()
}

/// Whether a subtransaction may be begun just to make a plan.
pub fn is_alone() -> bool {
    // SAFETY: It only reads a variable.
    !unsafe { sys::IsInParallelMode() }
}
