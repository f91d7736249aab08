//! A query's executor, and its nodes.

use core::marker::PhantomData;

use crate::expression::ParamList;
use crate::memory::Context;
use crate::node::{RangeTable, tag};
use crate::sys::{self, EState};

/// An `EState` that lasts for `'q`. It has its plan, and has done any initial pruning.
#[derive(Clone, Copy)]
pub struct Executor<'q>(*mut EState, PhantomData<&'q ()>);

impl<'q> Executor<'q> {
    /// Wraps the executor's state.
    ///
    /// # Safety
    ///
    /// It lasts for `'q`, and `InitPlan` has come as far as starting the plan's nodes.
    pub unsafe fn from_raw(estate: *mut EState) -> Self {
        Self(estate, PhantomData)
    }

    /// For C.
    pub fn as_ptr(self) -> *mut EState {
        self.0
    }

    /// `es_query_cxt`.
    pub fn context(self) -> Context<'q> {
        // SAFETY: The state is in that context, so the two last equally long.
        unsafe { Context::from_raw((*self.0).es_query_cxt) }
    }

    /// What it runs.
    pub fn statement(self) -> &'q sys::PlannedStmt {
        // SAFETY: A plan outlasts its executor, which does not change it.
        unsafe { &*(*self.0).es_plannedstmt }
    }

    /// The plan's range table.
    pub fn range_table(self) -> RangeTable<'q> {
        // SAFETY: The range table is part of the plan.
        unsafe { RangeTable::from_raw((*self.0).es_range_table) }
    }

    /// The values of the statement's parameters.
    pub fn parameters(self) -> ParamList<'q> {
        // SAFETY: Whoever starts an executor keeps its parameters until it ends.
        unsafe { ParamList::from_raw((*self.0).es_param_list_info) }
    }

    /// Whether the plan has any `PartitionPruneInfo`. Before PostgreSQL 18, that is not known here.
    pub fn can_prune(self) -> bool {
        #[cfg(postgres_18)]
        return !self.statement().partPruneInfos.is_null();
        #[cfg(not(postgres_18))]
        false
    }

    /// Whether `ExecutorStart` was given this `EXEC_FLAG_*`.
    pub fn has_flag(self, flag: u32) -> bool {
        // SAFETY: The state lasts for `'q`.
        unsafe { (*self.0).es_top_eflags as u32 & flag != 0 }
    }
}

/// A `PlanState` of the query `'q`, which has its plan and its `EState`.
#[derive(Clone, Copy)]
pub struct PlanState<'q>(*mut sys::PlanState, PhantomData<&'q ()>);

impl<'q> PlanState<'q> {
    /// Wraps a node.
    ///
    /// # Safety
    ///
    /// It lasts for `'q`, and its `plan` and `state` are set.
    pub unsafe fn from_raw(node: *mut sys::PlanState) -> Self {
        debug_assert!(!node.is_null());
        Self(node, PhantomData)
    }

    /// For C.
    pub fn as_ptr(self) -> *mut sys::PlanState {
        self.0
    }

    /// Its plan.
    pub fn plan(self) -> &'q sys::Plan {
        // SAFETY: A plan outlasts its executor, which does not change it.
        unsafe { &*(*self.0).plan }
    }

    /// Its query's executor.
    pub fn executor(self) -> Executor<'q> {
        // SAFETY: The node is in its executor's memory, and is started after initial pruning.
        unsafe { Executor::from_raw((*self.0).state) }
    }

    /// Whether it is an Append or a MergeAppend.
    pub fn is_append(self) -> bool {
        // SAFETY: A `PlanState` is a node.
        matches!(unsafe { tag(self.0) }, sys::T_AppendState | sys::T_MergeAppendState)
    }
}
