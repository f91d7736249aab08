//! A query that is being started, and its nodes.

use core::ffi::c_int;
use core::marker::PhantomData;

use super::plan::{Plan, ScanPlan};
use pg::executor::{Executor, PlanState};
use pg::memory::Context;
use pg::relation::Relation;
use pg::sys;

/// What the children of one Append or MergeAppend are started with.
///
/// # Invariants
///
/// The executor is starting `estate`, whose memory context is the current one and lasts for `'q`.
/// Unless `merged` is set, a child's row is no longer used once another child has been called.
///
/// Safe code only ever borrows one, for less than `'q`, and so cannot keep it until the query runs.
pub struct StartingQuery<'q> {
    pub(super) estate: *mut sys::EState,
    pub(super) eflags: c_int,
    pub(super) merged: bool,
    _query: PhantomData<&'q ()>,
}

impl<'q> StartingQuery<'q> {
    /// # Safety
    ///
    /// The executor is starting `estate` in its own memory context, which lasts for `'q`. The handle is used only until then.
    /// `merged` is set if a MergeAppend is above the children.
    pub unsafe fn new(estate: *mut sys::EState, eflags: c_int, merged: bool) -> Self {
        // SAFETY: The executor is starting `estate`.
        debug_assert!(unsafe { (*estate).es_query_cxt == sys::CurrentMemoryContext });
        Self { estate, eflags, merged, _query: PhantomData }
    }

    /// Whether a MergeAppend above holds a row of every child at once.
    pub fn is_merged(&self) -> bool {
        self.merged
    }

    /// Whether it is started for `EXPLAIN` alone, and will not run.
    pub fn is_only_explained(&self) -> bool {
        self.has_flag(sys::EXEC_FLAG_EXPLAIN_ONLY)
    }

    /// Whether it is EvalPlanQual's copy, whose scans return a given row.
    pub fn is_recheck(&self) -> bool {
        // SAFETY: The state lasts for `'q`.
        unsafe { !(*self.estate).es_epq_active.is_null() }
    }

    /// Whether it is a cursor's that can scroll.
    pub fn may_go_backward(&self) -> bool {
        self.has_flag(sys::EXEC_FLAG_BACKWARD)
    }

    /// Whether there is any sign that these children will be rescanned.
    pub fn may_rescan(&self) -> bool {
        let parameters = self.executor().statement().paramExecTypes;
        self.has_flag(sys::EXEC_FLAG_REWIND) || !parameters.is_null()
    }

    /// Whether the executor has locked the indexes of all its scans.
    pub fn has_locked_indexes(&self) -> bool {
        #[cfg(feature = "bulk_locks")]
        return self.has_flag(sys::EXEC_FLAG_INDEXES_LOCKED);
        #[cfg(not(feature = "bulk_locks"))]
        false
    }

    fn has_flag(&self, flag: u32) -> bool {
        self.eflags as u32 & flag != 0
    }

    /// The query's memory context.
    pub fn context(&self) -> Context<'q> {
        self.executor().context()
    }

    pub(super) fn executor(&self) -> Executor<'q> {
        // SAFETY: The state lasts for `'q`, and its nodes are being started.
        unsafe { Executor::from_raw(self.estate) }
    }

    /// Has the server start `plan`.
    pub fn start(&self, plan: Plan<'q>) -> PlanState<'q> {
        // SAFETY: The executor is starting its nodes, and `plan` is one of its plan's.
        unsafe { PlanState::from_raw(sys::ExecInitNode(plan.0, self.estate, self.eflags)) }
    }

    /// The scan's table. The query closes it, however often this is called.
    pub fn open_table(&self, scan: ScanPlan<'q>) -> Relation<'q> {
        // SAFETY: The scan is one of the plan's, and a table that is scanned has storage. The query keeps it open.
        unsafe {
            Relation::from_raw(sys::ExecOpenScanRelation(self.estate, scan.rt_index(), self.eflags))
        }
    }
}
