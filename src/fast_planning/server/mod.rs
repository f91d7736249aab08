//! The planner's relations and statistics, as `Copy` handles that last while a query is planned, `'p`.

mod child;
mod expression;
mod statistics;

pub use child::ChildRel;
pub use expression::translate_column;
pub use statistics::{Statistics, widen};
