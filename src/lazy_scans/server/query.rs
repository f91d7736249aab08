//! A query that is being started, and its nodes.

use core::ffi::c_int;
use core::marker::PhantomData;

use super::plan::{Plan, ScanPlan};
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
pub struct Query<'q> {
    pub(super) estate: *mut sys::EState,
    pub(super) eflags: c_int,
    pub(super) merged: bool,
    _query: PhantomData<&'q ()>,
}

impl<'q> Query<'q> {
    /// # Safety
    ///
    /// The invariants hold, and the handle is used only until the query is started.
    #[inline]
    pub unsafe fn new(estate: *mut sys::EState, eflags: c_int, merged: bool) -> Self {
        // SAFETY: The caller's promise.
        debug_assert!(unsafe { (*estate).es_query_cxt } == pg::memory::current());
        Self { estate, eflags, merged, _query: PhantomData }
    }

    /// Whether a MergeAppend above holds a row of every child at once.
    #[inline]
    pub fn is_merged(&self) -> bool {
        self.merged
    }

    /// Whether it is started for `EXPLAIN` alone, and will not run.
    #[inline]
    pub fn is_only_explained(&self) -> bool {
        self.has_flag(sys::EXEC_FLAG_EXPLAIN_ONLY)
    }

    /// Whether it is EvalPlanQual's copy, whose scans return a given row.
    #[inline]
    pub fn is_recheck(&self) -> bool {
        // SAFETY: The invariant, as in all that follow.
        unsafe { !(*self.estate).es_epq_active.is_null() }
    }

    /// Whether it is a cursor's that can scroll.
    #[inline]
    pub fn may_go_backward(&self) -> bool {
        self.has_flag(sys::EXEC_FLAG_BACKWARD)
    }

    /// Whether there is any sign that these children will be rescanned.
    #[inline]
    pub fn may_rescan(&self) -> bool {
        // SAFETY: The invariant.
        let parameters = unsafe { (*(*self.estate).es_plannedstmt).paramExecTypes };
        self.has_flag(sys::EXEC_FLAG_REWIND) || !parameters.is_null()
    }

    /// Whether the executor has locked the indexes of all its scans.
    #[inline]
    pub fn has_locked_indexes(&self) -> bool {
        #[cfg(feature = "bulk_locks")]
        return self.has_flag(sys::EXEC_FLAG_INDEXES_LOCKED);
        #[cfg(not(feature = "bulk_locks"))]
        false
    }

    #[inline]
    fn has_flag(&self, flag: u32) -> bool {
        self.eflags as u32 & flag != 0
    }

    /// Moves `value` into the query's memory.
    #[inline]
    pub fn keep<T>(&self, value: T) -> &'q T {
        const { assert!(!core::mem::needs_drop::<T>() && align_of::<T>() <= 8) };
        // SAFETY: The invariant. palloc aligns to 8 bytes, and does not return if it fails.
        unsafe {
            let place = sys::palloc(size_of::<T>()).cast::<T>();
            place.write(value);
            &*place
        }
    }

    /// Has the server start `plan`.
    #[inline]
    pub fn start(&self, plan: Plan<'q>) -> Node<'q> {
        // SAFETY: The invariants of both.
        unsafe { Node::from_raw(sys::ExecInitNode(plan.0, self.estate, self.eflags)) }
    }

    /// The scan's table. The query closes it, however often this is called.
    #[inline]
    pub fn open_table(&self, scan: ScanPlan<'q>) -> Relation<'q> {
        // SAFETY: The invariants of both, and a table that is scanned has storage.
        unsafe {
            Relation::from_raw(sys::ExecOpenScanRelation(self.estate, scan.position(), self.eflags))
        }
    }
}

/// A node of the executor.
///
/// # Invariants
///
/// It is a `PlanState` of the query `'q`, with its plan and its `EState` set.
#[derive(Clone, Copy)]
pub struct Node<'q>(pub(super) *mut sys::PlanState, PhantomData<&'q ()>);

impl<'q> Node<'q> {
    /// # Safety
    ///
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(node: *mut sys::PlanState) -> Self {
        debug_assert!(!node.is_null());
        Self(node, PhantomData)
    }

    /// For C.
    #[inline]
    pub fn as_ptr(self) -> *mut sys::PlanState {
        self.0
    }
}
