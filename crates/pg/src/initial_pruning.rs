//! What initial pruning has left of a plan. PostgreSQL 18 is the first to prune before it starts any node.

use crate::bitmapset::Bitmapset;
use crate::executor::Executor;
use crate::node::{List, tag};
use crate::sys::{self, LOCKMODE, Oid, Plan};

impl<'q> Executor<'q> {
    /// Whether initial pruning was done for any Append or MergeAppend.
    pub fn has_pruned(self) -> bool {
        // SAFETY: It is a list of such states, none of which is null.
        unsafe {
            let mut states = List::from_raw((*self.as_ptr()).es_part_prune_states)
                .items::<sys::PartitionPruneState>();
            states.any(|state| (*state).do_initial_prune)
        }
    }

    /// The subplans that initial pruning has left of the `PartitionPruneInfo` at `index`, if that was pruned.
    pub fn valid_subplans(self, index: usize) -> Option<Bitmapset<'q>> {
        // SAFETY: The two lists are parallel, one of states and one of sets.
        unsafe {
            let state = List::from_raw((*self.as_ptr()).es_part_prune_states)
                .nth::<sys::PartitionPruneState>(index);
            let result = List::from_raw((*self.as_ptr()).es_part_prune_results).nth(index);
            (*state).do_initial_prune.then(|| Bitmapset::copy_of(self.context(), result))
        }
    }

    /// Calls `each` with every index that starting the plan's scans will lock, in that order. Returns false if the
    /// plan also has a foreign or a custom scan, which may start any scan of its own.
    pub fn for_each_index(self, each: &mut impl FnMut(Oid, LOCKMODE)) -> bool {
        let mut is_whole = true;
        // SAFETY: Each cast follows the node's tag.
        self.for_each_node(&|index| self.valid_subplans(index), &mut |plan| unsafe {
            let index = match tag(plan) {
                sys::T_IndexScan => (*plan.cast::<sys::IndexScan>()).indexid,
                sys::T_IndexOnlyScan => (*plan.cast::<sys::IndexOnlyScan>()).indexid,
                sys::T_BitmapIndexScan => (*plan.cast::<sys::BitmapIndexScan>()).indexid,
                sys::T_ForeignScan | sys::T_CustomScan => return is_whole = false,
                _ => return,
            };
            let rt_index = (*plan.cast::<sys::Scan>()).scanrelid;
            each(index, self.range_table().fetch(rt_index).rellockmode);
        });
        is_whole
    }

    /// Calls `each` with every node that would be started, in that order, if `valid_subplans` were the result of initial pruning.
    pub fn for_each_node(
        self,
        valid_subplans: &impl Fn(usize) -> Option<Bitmapset<'q>>,
        each: &mut impl FnMut(*const Plan),
    ) {
        // SAFETY: The subplans are nodes of the plan, or null where the planner has dropped one.
        unsafe {
            let subplans = List::from_raw(self.statement().subplans).items();
            for plan in subplans.chain([self.statement().planTree]) {
                self.walk(plan, valid_subplans, each);
            }
        }
    }

    /// # Safety
    ///
    /// `plan` is null, or a node of this executor's plan.
    #[inline]
    unsafe fn walk(
        self,
        plan: *mut Plan,
        valid_subplans: &impl Fn(usize) -> Option<Bitmapset<'q>>,
        each: &mut impl FnMut(*const Plan),
    ) {
        if plan.is_null() {
            return;
        }
        each(plan);
        // SAFETY: It is a node of the plan.
        unsafe {
            if !matches!(tag(plan), sys::T_SeqScan | sys::T_IndexScan | sys::T_IndexOnlyScan) {
                self.walk_children(plan, valid_subplans, each);
            }
        }
    }

    /// # Safety
    ///
    /// `plan` is a node of this executor's plan.
    #[inline(never)]
    unsafe fn walk_children(
        self,
        plan: *mut Plan,
        valid_subplans: &impl Fn(usize) -> Option<Bitmapset<'q>>,
        each: &mut impl FnMut(*const Plan),
    ) {
        // SAFETY: Each cast follows the node's tag, and a node's children are nodes of the same plan.
        unsafe {
            sys::check_stack_depth();
            let mut walk = |child| self.walk(child, valid_subplans, each);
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
                sys::T_SubqueryScan => return walk((*plan.cast::<sys::SubqueryScan>()).subplan),
                _ => return [(*plan).lefttree, (*plan).righttree].into_iter().for_each(walk),
            };
            let children = List::from_raw(children);
            let valid = usize::try_from(prune_index).ok().and_then(valid_subplans);
            for child in
                valid.unwrap_or_else(|| Bitmapset::first(self.context(), children.len())).members()
            {
                walk(children.nth(child));
            }
        }
    }
}
