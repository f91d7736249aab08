//! A query whose executor has done initial pruning, and is about to start the plan's nodes.

use core::marker::PhantomData;

use crate::list::{List, tag};
use crate::set::Set;
use crate::sys::{self, EState, LOCKMODE, Oid, Plan};

/// An `EState`.
///
/// # Invariants
///
/// It lasts for `'q`, and has its plan and the results of initial pruning.
#[derive(Clone, Copy)]
pub struct Executor<'q>(*mut EState, PhantomData<&'q ()>);

impl<'q> Executor<'q> {
    /// Wraps the executor's state.
    ///
    /// # Safety
    ///
    /// It lasts for `'q`, and `ExecDoInitialPruning` has filled in its lists.
    #[inline]
    pub unsafe fn from_raw(estate: *mut EState) -> Self {
        Self(estate, PhantomData)
    }

    /// For C.
    #[inline]
    pub fn as_ptr(self) -> *mut EState {
        self.0
    }

    /// What it runs.
    #[inline]
    pub fn statement(self) -> &'q sys::PlannedStmt {
        // SAFETY: A plan outlasts its executor, which does not change it.
        unsafe { &*(*self.0).es_plannedstmt }
    }

    /// How many entries the plan's range table has.
    #[inline]
    pub fn range_table_len(self) -> usize {
        // SAFETY: The state lasts for `'q`.
        unsafe { (*self.0).es_range_table_size as usize }
    }

    /// The range table's entry at this index, from 1.
    #[inline]
    pub fn range_table_entry(self, rt_index: usize) -> &'q sys::RangeTblEntry {
        // SAFETY: The range table is a list of entries, and is part of the plan.
        unsafe { &*List::from_raw((*self.0).es_range_table).cells()[rt_index - 1].ptr_value.cast() }
    }

    /// Whether the plan is started only to be explained. Its scans then open no index.
    #[inline]
    pub fn is_explain_only(self) -> bool {
        // SAFETY: The state lasts for `'q`.
        unsafe { (*self.0).es_top_eflags as u32 & sys::EXEC_FLAG_EXPLAIN_ONLY != 0 }
    }

    /// Whether initial pruning was done for any Append or MergeAppend.
    pub fn has_pruned(self) -> bool {
        // SAFETY: It is a list of such states, none of which is null.
        unsafe {
            let mut states =
                List::from_raw((*self.0).es_part_prune_states).items::<sys::PartitionPruneState>();
            states.any(|state| (*state).do_initial_prune)
        }
    }

    /// The subplans that initial pruning has left of the `PartitionPruneInfo` at `index`, if that was pruned.
    pub fn valid_subplans(self, index: usize) -> Option<Set> {
        // SAFETY: The two lists are parallel, one of states and one of sets.
        unsafe {
            let state = List::from_raw((*self.0).es_part_prune_states).cells()[index].ptr_value;
            let result = List::from_raw((*self.0).es_part_prune_results).cells()[index].ptr_value;
            (*state.cast::<sys::PartitionPruneState>())
                .do_initial_prune
                .then(|| Set::copy_of(result.cast()))
        }
    }

    /// Calls `each` with every index that starting the plan's scans will lock, in that order. Returns false if the
    /// plan also has a foreign or a custom scan, which may start any scan of its own.
    pub fn for_each_index(self, each: &mut impl FnMut(Oid, LOCKMODE)) -> bool {
        let mut is_whole = true;
        // SAFETY: The subplans are nodes of the plan, or null where the planner has dropped one.
        unsafe {
            for subplan in List::from_raw(self.statement().subplans).items() {
                is_whole &= self.walk(subplan, each);
            }
            is_whole & self.walk(self.statement().planTree, each)
        }
    }

    /// # Safety
    ///
    /// `plan` is null, or a node of this executor's plan.
    unsafe fn walk(self, plan: *mut Plan, each: &mut impl FnMut(Oid, LOCKMODE)) -> bool {
        if plan.is_null() {
            return true;
        }
        // SAFETY: Each cast follows the node's tag, and a node's children are nodes of the same plan.
        unsafe {
            let index = match tag(plan) {
                sys::T_IndexScan => (*plan.cast::<sys::IndexScan>()).indexid,
                sys::T_IndexOnlyScan => (*plan.cast::<sys::IndexOnlyScan>()).indexid,
                sys::T_BitmapIndexScan => (*plan.cast::<sys::BitmapIndexScan>()).indexid,
                sys::T_ForeignScan | sys::T_CustomScan => return false,
                _ => return self.walk_children(plan, each),
            };
            let rt_index = (*plan.cast::<sys::Scan>()).scanrelid;
            each(index, self.range_table_entry(rt_index as usize).rellockmode);
            true
        }
    }

    /// # Safety
    ///
    /// `plan` is a node of this executor's plan.
    #[inline(never)]
    unsafe fn walk_children(self, plan: *mut Plan, each: &mut impl FnMut(Oid, LOCKMODE)) -> bool {
        // SAFETY: Each cast follows the node's tag, and a node's children are nodes of the same plan.
        unsafe {
            sys::check_stack_depth();
            let (children, prune_index) = match tag(plan) {
                sys::T_Append => {
                    let append = &*plan.cast::<sys::Append>();
                    (append.appendplans, append.part_prune_index)
                }
                sys::T_MergeAppend => {
                    let append = &*plan.cast::<sys::MergeAppend>();
                    (append.mergeplans, append.part_prune_index)
                }
                sys::T_BitmapAnd => ((*plan.cast::<sys::BitmapAnd>()).bitmapplans, -1),
                sys::T_BitmapOr => ((*plan.cast::<sys::BitmapOr>()).bitmapplans, -1),
                sys::T_SubqueryScan => {
                    return self.walk((*plan.cast::<sys::SubqueryScan>()).subplan, each);
                }
                _ => return self.walk((*plan).lefttree, each) & self.walk((*plan).righttree, each),
            };
            let children = List::from_raw(children).cells();
            let valid =
                usize::try_from(prune_index).ok().and_then(|index| self.valid_subplans(index));
            let mut is_whole = true;
            for child in valid.unwrap_or_else(|| Set::first(children.len())).members() {
                is_whole &= self.walk(children[child].ptr_value.cast(), each);
            }
            is_whole
        }
    }
}
