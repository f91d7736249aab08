//! Plans and the executor's nodes, as `Copy` handles that live as long as their query, `'q`.
//!
//! A [`Lender`] is a scan that the server has started. A [`Twin`] is the proof that another scan can
//! run on what was compiled for it, and starting that gives a [`Borrower`]. This module answers only
//! for memory safety. Whether to borrow, and when a scan ends, is for the feature to say.

mod bitmap;
mod borrower;
mod compare;
mod explain;
mod expression;
mod index;
mod keys;
mod lender;
mod memo;
mod notes;
mod plan;
mod query;
mod spare;

pub use borrower::{Borrower, Run, Slot};
pub use compare::Unfit;
pub use explain::{Explain, ExplainOption};
pub use expression::{Functions, is_audited};
pub use index::take_begun_scan;
pub use lender::{Lender, Part, Twin};
pub use memo::remember_twins;
pub use notes::Notes;
pub use plan::{Kind, Plan, ScanPlan};
pub use query::{Node, Query};
pub use spare::Spare;
