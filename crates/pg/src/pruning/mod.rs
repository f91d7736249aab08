//! Partition pruning, cached plans and the portals that hold them, as `Copy` handles.

mod cached;
mod expression;
mod mark;
mod portal;
mod statement;
mod steps;
mod table;

pub use cached::{Parameters, Plan, Source};
pub use expression::{Expression, Function, Term};
pub use mark::{Mark, new_mark};
pub use portal::{Bound, Portal};
pub use statement::{Positions, Queries, Statement};
pub use steps::{Comparison, Steps};
pub use table::Table;
