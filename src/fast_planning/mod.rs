//! The planner comes to the same plan with less work for each partition.
//!
//! Take a query with a `WHERE` on a partitioned table. For each partition, the planner would translate and simplify those quals, and
//! then try to refute them. A child's quals follow from its parent's, from where it has the parent's columns, and from which of
//! those are `NOT NULL`. So where the previous child agrees in these, its quals are the same, and
//! so is whatever the planner could prove from them.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
#[allow(unsafe_code)]
mod server;

use counters::{PROOFS_SKIPPED, QUALS_COPIED};
use registry::{Feature, declared};
use server::ChildRel;

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    obstacle: || registry::settings::FAST_PLANNING.obstacle(),
    ..declared::FAST_PLANNING
};

/// Gives `child` the quals of the previous child if it can, and says whether it did.
fn copy_quals(child: ChildRel) -> bool {
    let copied = child.copy_previous_quals();
    QUALS_COPIED.add(copied.into());
    copied
}

/// Whether constraint exclusion would fail for `child` as it has for the previous child.
fn is_like_one_that_was_kept(child: ChildRel) -> bool {
    let was_kept = |it: ChildRel| it.is_sized() && child.has_columns_of(it);
    // A proof may call operators, and `object_access_hook` is told of those.
    let is_like =
        child.previous().is_some_and(was_kept) && !pg::is_audited() && !child.has_own_constraints();
    PROOFS_SKIPPED.add(is_like.into());
    is_like
}
