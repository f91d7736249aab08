//! Partitioned tables, the plans that read them, and the values that they are pruned by.

mod attempt;
mod cached;
mod condition;
mod expression;
mod generic;
mod notes;
mod partitioned;
#[cfg(feature = "key_ranges")]
pub mod ranges;
mod statement;
mod table;
mod unlock;
mod values;

pub use cached::{Plan, Source};
pub use condition::Condition;
pub use expression::{Constant, Expression, Parameters};
pub use generic::Run;
pub use notes::{Note, Notes, Owner, Refusal, Reliance};
pub use partitioned::{Comparer, Partitioned};
pub use pg::set::Set;
use pg::sys;
pub use statement::{Queries, Statement, Statements, is_ruled_out};
pub use table::Table;
pub use values::{Change, Value};

/// Tells the session's time zone from any other. The server keeps each that it has loaded.
pub fn zone() -> usize {
    // SAFETY: One thread.
    unsafe { sys::session_timezone }.addr()
}
