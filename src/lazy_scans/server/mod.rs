//! Plans and the executor's nodes, as `Copy` handles that live as long as their query, `'q`.
//!
//! A [`Lender`] is a scan that the server has started. A `Twin` is the proof that another scan can
//! run on what was compiled for it, and once started, that is run as a [`Borrower`]. This module answers only
//! for memory safety. Whether to borrow, and when a scan ends, is for the feature to say.

mod bitmap;
mod borrower;
mod columns;
mod compare;
mod expression;
mod index;
mod keys;
mod lender;
mod memo;
mod plan;
mod query;
mod scan;
mod spare;

pub use borrower::{Borrower, Run, Slot};
pub use expression::Functions;
pub use lender::{Lender, Part};
pub use memo::{remember_twins, watch_columns};
pub use plan::{Kind, Plan, ScanPlan};
pub use query::{Node, Query};
pub use spare::Spare;
