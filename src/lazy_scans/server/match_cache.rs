//! Which scans of a cached plan match, kept with the plan so that they are compared only once.

use core::cell::Cell;
use core::ffi::c_int;
use core::ptr::null_mut;

use super::plan::ScanPlan;
use super::query::StartingQuery;
use crate::lazy_scans::reason::StockReason;
use pg::attachment::Attachment;
use pg::memory::{Context, InContext};
use pg::node::List;
use pg::{Local, sys, syscache};

static MATCH_CACHES: Attachment<MatchCache> = Attachment::new();

impl InContext for MatchCache {
    type For<'m> = Self;
}

/// Raised by any change to a column, since a plan that this makes invalid may still be started.
static EPOCH: Local<usize> = Local::new(1);

/// Call this once, while libraries are preloaded.
pub fn watch_columns() {
    extern "C" fn changed(_: sys::Datum, _: c_int, _: u32) {
        EPOCH.set(EPOCH.get() + 1);
    }
    syscache::watch(sys::ATTNUM, changed);
}

/// Lets a generic plan remember which of its scans match, if it has any children.
///
/// # Safety
///
/// `statements` is a list of `PlannedStmt`s, and `context` is theirs alone.
pub unsafe fn add_match_cache(statements: *mut sys::List, context: Context) {
    // SAFETY: The list is of `PlannedStmt`s.
    unsafe {
        let mut statements = List::from_raw(statements).items::<sys::PlannedStmt>();
        if statements.any(|it| !(*it).appendRelations.is_null()) {
            MATCH_CACHES.add(context, MatchCache::default());
        }
    }
}

/// A scan, and the one that stands for all which match it.
type MatchEntry = Cell<[*mut sys::Plan; 2]>;

/// # Invariants
///
/// `entries` is by range table index. It, and every plan in it, is in the cache's own memory
/// context, where the server changes and frees no plan. The entries were true during `epoch`.
#[derive(Default)]
pub(super) struct MatchCache {
    epoch: Cell<usize>,
    entries: Cell<Option<&'static [MatchEntry]>>,
    /// The range table index of the first matching scan that the feature has turned down, and why.
    pub turned_down: Cell<Option<(sys::Index, StockReason)>>,
}

impl MatchCache {
    /// The cache for the scans around `plan`, if that is cached.
    pub fn of<'q>(plan: ScanPlan<'q>, query: &StartingQuery<'q>) -> Option<&'q Self> {
        // SAFETY: A plan's nodes are chunks, and its memory outlasts its queries.
        let context = unsafe { Context::of_chunk(plan.plan.0) };
        let cache = MATCH_CACHES.find(context)?;
        if cache.entries.get().is_none() {
            let length = query.executor().range_table().entries().len() + 1;
            // SAFETY: The entries are in the cache's own context, and are reached only through the cache.
            let context = unsafe { Context::<'static>::from_raw(context.as_ptr()) };
            cache
                .entries
                .set(Some(context.collect((0..length).map(|_| Cell::new([null_mut(); 2])))));
        }
        if cache.epoch.get() != EPOCH.get() {
            cache.epoch.set(EPOCH.get());
            for entry in cache.entries.get().into_iter().flatten() {
                entry.set([null_mut(); 2]);
            }
        }
        Some(cache)
    }

    fn entry(&self, scan: ScanPlan) -> Option<&MatchEntry> {
        self.entries.get()?.get(scan.rt_index() as usize)
    }

    fn representative(&self, scan: ScanPlan) -> *mut sys::Plan {
        match self.entry(scan).map(Cell::get) {
            Some([plan, representative]) if plan == scan.plan.0 => representative,
            _ => scan.plan.0,
        }
    }

    pub fn have_matched(&self, a: ScanPlan, b: ScanPlan) -> bool {
        self.epoch.get() == EPOCH.get() && self.representative(a) == self.representative(b)
    }

    /// Records that `matched` has been compared with the plan that this cache is [of](Self::of).
    pub fn add(&self, template: ScanPlan, matched: ScanPlan) {
        // SAFETY: A plan's nodes are chunks.
        let [ours, theirs] =
            [template, matched].map(|it| unsafe { sys::GetMemoryChunkContext(it.plan.0.cast()) });
        if let Some(entry) =
            self.entry(matched).filter(|_| ours == theirs && self.epoch.get() == EPOCH.get())
        {
            entry.set([matched.plan.0, self.representative(template)]);
        }
    }
}
