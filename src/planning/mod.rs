//! The planner comes to the same plan with less work for each partition.
//!
//! A child's quals follow from its parent's, from where it has the parent's columns, and from which of
//! those are `NOT NULL`. So where the previous child agrees in these, its quals are the same, and
//! so is whatever the planner could prove from them.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod exports;
mod feature;

pub use feature::FEATURE;
use feature::{PROOFS_SKIPPED, QUALS_COPIED};
use pg::executor::is_audited;
use pg::planner::Child;

pub fn start() {
    FEATURE.connect();
}

/// Gives `child` the quals of the previous child if it can, and says whether it did.
fn copy_quals(child: Child) -> bool {
    // One without quals may have been found empty by them.
    let copied = child.previous().is_some_and(|it| it.qual_count() > 0 && child.copy_quals(it));
    QUALS_COPIED.add(copied.into());
    copied
}

/// Whether constraint exclusion would fail for `child` as it has for the previous child.
fn is_like_one_that_was_kept(child: Child) -> bool {
    let was_kept = |it: Child| it.is_sized() && child.has_columns_of(it);
    // A proof may call operators, and `object_access_hook` is told of those.
    let is_like =
        child.previous().is_some_and(was_kept) && !is_audited() && !child.has_own_constraints();
    PROOFS_SKIPPED.add(is_like.into());
    is_like
}
