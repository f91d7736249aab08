//! Which scans of a cached plan are twins, kept with the plan so that they are compared only once.

use core::cell::Cell;
use core::ffi::c_int;
use core::ptr::null_mut;

use super::plan::ScanPlan;
use crate::lazy_scans::reason::Reason;
use pg::attachment::Attachment;
use pg::list::List;
use pg::{Local, sys, syscache};

static MEMOS: Attachment<Memo> = Attachment::new();
/// Raised by any change to a column, since a plan that this makes invalid may still be started.
static EPOCH: Local<usize> = Local::new(1);

/// Call this once, while libraries are preloaded.
pub fn watch_columns() {
    extern "C" fn changed(_: sys::Datum, _: c_int, _: u32) {
        EPOCH.set(EPOCH.get() + 1);
    }
    syscache::watch(sys::ATTNUM, changed);
}

/// Lets a generic plan remember its twins, if it may have any.
///
/// # Safety
///
/// `statements` is a list of `PlannedStmt`s, and `context` is theirs alone.
pub unsafe fn remember_twins(statements: *mut sys::List, context: sys::MemoryContext) {
    // SAFETY: The caller's promise.
    unsafe {
        let mut statements = List::from_raw(statements).items::<sys::PlannedStmt>();
        if statements.any(|it| !(*it).appendRelations.is_null()) {
            MEMOS.add(context, Memo::default());
        }
    }
}

/// A scan, and the twin that stands for all of its twins.
type Entry = Cell<[*mut sys::Plan; 2]>;

/// # Invariants
///
/// `entries` is by position in the range table. It, and every plan in it, is in the memo's own memory
/// context, where the server changes and frees no plan. The entries were true during `epoch`.
#[derive(Default)]
pub(super) struct Memo {
    epoch: Cell<usize>,
    entries: Cell<Option<&'static [Entry]>>,
    /// The position of the first twin that the feature has turned down, and why.
    pub turned_down: Cell<Option<(sys::Index, Reason)>>,
}

impl Memo {
    /// The memo for the scans around `plan`, if that is cached.
    ///
    /// # Safety
    ///
    /// `plan` is being started in `estate`.
    pub unsafe fn of<'q>(plan: ScanPlan<'q>, estate: *mut sys::EState) -> Option<&'q Self> {
        // SAFETY: The caller's promise. A plan's memory outlasts its queries, and zeros are entries.
        unsafe {
            let context = sys::GetMemoryChunkContext(plan.plan.0.cast());
            let memo = MEMOS.find(context)?;
            if memo.entries.get().is_none() {
                let length = (*estate).es_range_table_size as usize + 1;
                let entries = sys::MemoryContextAllocZero(context, length * size_of::<Entry>());
                memo.entries.set(Some(core::slice::from_raw_parts(entries.cast(), length)));
            }
            if memo.epoch.get() != EPOCH.get() {
                memo.epoch.set(EPOCH.get());
                memo.entries
                    .get()
                    .into_iter()
                    .flatten()
                    .for_each(|entry| entry.set([null_mut(); 2]));
            }
            Some(memo)
        }
    }

    #[inline]
    fn entry(&self, scan: ScanPlan) -> Option<&Entry> {
        self.entries.get()?.get(scan.position() as usize)
    }

    #[inline]
    fn representative(&self, scan: ScanPlan) -> *mut sys::Plan {
        match self.entry(scan).map(Cell::get) {
            Some([plan, representative]) if plan == scan.plan.0 => representative,
            _ => scan.plan.0,
        }
    }

    #[inline]
    pub fn are_twins(&self, a: ScanPlan, b: ScanPlan) -> bool {
        self.epoch.get() == EPOCH.get() && self.representative(a) == self.representative(b)
    }

    /// Notes that `twin` has been compared with the plan that this memo is [of](Self::of).
    pub fn add(&self, lender: ScanPlan, twin: ScanPlan) {
        // SAFETY: A plan's nodes are chunks.
        let [ours, theirs] =
            [lender, twin].map(|it| unsafe { sys::GetMemoryChunkContext(it.plan.0.cast()) });
        if let Some(entry) =
            self.entry(twin).filter(|_| ours == theirs && self.epoch.get() == EPOCH.get())
        {
            entry.set([twin.plan.0, self.representative(lender)]);
        }
    }
}
