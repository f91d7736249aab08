//! What the other features of a patched server can do for a partition scan. The module has none of this.

use pg::Local;
use pg::memory::Context;
use pg::relation::Relation;
use pg::sys::{self, LOCKMODE, Oid, PlannerInfo};
use pg_amapi_table::ranges::{AcceptedKeys, Bookmark, Range};
use registry::settings::{BULK_LOCKS, KEY_RANGES, PRUNE_EARLY};

/// Each is there if the server has the patch of its name.
#[allow(missing_docs)]
pub struct Patches {
    pub bulk_locks: Option<BulkLocks>,
    pub key_ranges: Option<KeyRanges>,
    pub prune_early: Option<PruneEarly>,
    pub has_join_costs: bool,
}

/// Taking many locks in one step.
pub struct BulkLocks {
    /// Locks relations in their order, and returns how many. Unless it may wait, it stops before a lock that is not free.
    pub lock_all: fn(relations: &[Oid], LOCKMODE, may_wait: bool) -> usize,
    /// Whether this backend holds a lock in bulk.
    pub holds: fn(Oid, LOCKMODE) -> bool,
}

/// The least and the greatest first key of an index.
pub struct KeyRanges {
    /// Whether a btree can have a range if its first column has this type and this operator family.
    pub supports: fn(type_: Oid, family: Oid) -> bool,
    /// Where an index's range is. The index is measured first if that is due.
    pub bookmark: fn(Relation) -> Option<Bookmark<'static>>,
    /// The range of an index that need not be open, if it has one.
    pub range_of: fn(index: Oid) -> Option<Range>,
    /// The keys that satisfy a scan key, which must have its value, on a column of a supported type.
    pub accepted: for<'m> unsafe fn(&sys::ScanKeyData, type_: Oid, Context<'m>) -> AcceptedKeys<'m>,
    /// The key of a value, which must be of that type and not null.
    pub key_of: unsafe fn(type_: Oid, sys::Datum) -> Option<u64>,
}

/// Pruning while the plan is made.
pub struct PruneEarly {
    /// Whether the table that is being expanded has been pruned below its top level. The planner must be at work on the query.
    pub has_pruned_below: unsafe fn(*mut PlannerInfo) -> bool,
    /// Has these locks released if the plan fails its check. The planner must be at work on the query, and have just taken them.
    pub add_locks: unsafe fn(*mut PlannerInfo, &[Oid], LOCKMODE),
}

static PATCHES: Local<Option<&Patches>> = Local::new(None);

/// Starts the feature in a patched server.
pub fn start_with(patches: &'static Patches) {
    PATCHES.set(Some(patches));
    super::start();
}

pub(super) fn has(patch: fn(&Patches) -> bool) -> bool {
    PATCHES.get().is_some_and(patch)
}

pub(super) fn bulk_locks() -> Option<&'static BulkLocks> {
    PATCHES.get()?.bulk_locks.as_ref().filter(|_| BULK_LOCKS.is_on())
}

pub(super) fn key_ranges() -> Option<&'static KeyRanges> {
    PATCHES.get()?.key_ranges.as_ref().filter(|_| KEY_RANGES.is_on())
}

pub(super) fn prune_early() -> Option<&'static PruneEarly> {
    PATCHES.get()?.prune_early.as_ref().filter(|_| PRUNE_EARLY.is_on())
}
