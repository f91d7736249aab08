//! A partitioned table that is open, and the locks on its partitions.

use core::ptr::null_mut;
use core::slice;

use pg::list::{List, tag};
use pg::sys::{self, LOCKMODE, Oid};

use super::expression::{Constant, Expression};
use super::notes::Note;
use pg::set::Set;

/// The function by which a step compares a value with the partitions' bounds, or hashes it.
#[derive(Clone, Copy, PartialEq)]
pub enum Comparer {
    Immutable,
    /// One that compares a timestamp with a time zone with one that has none, or with a date.
    Zoned,
    NotBuiltIn,
}

impl Comparer {
    fn of(function: Oid) -> Self {
        // SAFETY: Both take any OID.
        unsafe {
            match sys::amapi_shim_is_built_in(function) {
                true if sys::func_volatile(function) as u8 == sys::PROVOLATILE_IMMUTABLE => {
                    Self::Immutable
                }
                true => Self::Zoned,
                false => Self::NotBuiltIn,
            }
        }
    }
}

/// A partitioned table. Its partitions go by their positions in its descriptor.
///
/// # Invariants
///
/// `relation` is open and locked while this exists, which keeps `partitions`. `steps` is a list of
/// `PartitionPruneStep`s for it that lasts for `'a`.
pub struct Partitioned<'a> {
    pub(super) relation: sys::Relation,
    pub(super) partitions: *const sys::PartitionDescData,
    /// In which the statement locks its partitions.
    pub(super) mode: LOCKMODE,
    /// Those by which the executor would prune it as it starts.
    pub(super) steps: List<'a>,
    pub(super) is_pruned_later: bool,
    pub(super) is_topmost: bool,
}

impl<'a> Partitioned<'a> {
    fn descriptor(&self) -> &sys::PartitionDescData {
        // SAFETY: The invariant, as in all that follow.
        unsafe { &*self.partitions }
    }

    /// # Safety
    ///
    /// `array` is one of the descriptor's, which have an element for each partition.
    unsafe fn for_each_partition<T>(&self, array: *const T) -> &[T] {
        let count = self.descriptor().nparts as usize;
        // SAFETY: The caller's promise.
        if count == 0 { &[] } else { unsafe { slice::from_raw_parts(array, count) } }
    }

    pub(super) fn oids(&self) -> &[Oid] {
        // SAFETY: It is one.
        unsafe { self.for_each_partition(self.descriptor().oids) }
    }

    /// The default partition, which `ATTACH PARTITION` locks to keep queries from missing the rows that it moves.
    pub fn default(&self) -> Option<usize> {
        // SAFETY: The invariant.
        usize::try_from(unsafe { self.descriptor().boundinfo.as_ref() }?.default_index).ok()
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Whether the executor would prune it while it runs, by a value from a subquery.
    pub fn is_pruned_later(&self) -> bool {
        self.is_pruned_later
    }

    /// The partitions that its steps leave. `compute` is given each of their values.
    /// A step for which it has no result prunes nothing.
    pub fn matching(
        &self,
        mut compute: impl FnMut(Expression<'a>, Comparer) -> Option<Constant<'a>>,
    ) -> Set {
        // SAFETY: The invariant. The context is filled in as the planner does, which is enough because every
        // value has become a constant.
        unsafe {
            let mut computed = null_mut();
            for step in self.steps.items::<sys::PartitionPruneStep>() {
                let step = match tag(step) {
                    sys::T_PartitionPruneStepOp => with_constants(step.cast(), &mut compute)
                        .unwrap_or_else(|| matching_all((*step).step_id)),
                    _ => step,
                };
                computed = sys::lappend(computed, step.cast());
            }
            let key = &*sys::RelationGetPartitionKey(self.relation);
            let functions = self.steps.cells().len() * key.partnatts as usize;
            let mut context = sys::PartitionPruneContext {
                strategy: key.strategy as _,
                partnatts: key.partnatts.into(),
                nparts: self.descriptor().nparts,
                boundinfo: self.descriptor().boundinfo,
                partcollation: key.partcollation,
                partsupfunc: key.partsupfunc,
                stepcmpfuncs: sys::palloc0(functions * size_of::<sys::FmgrInfo>()).cast(),
                ppccontext: pg::memory::current(),
                planstate: null_mut(),
                exprcontext: null_mut(),
                exprstates: null_mut(),
            };
            Set::copy_of(sys::get_matching_partitions(&mut context, computed))
        }
    }

    pub fn oid(&self) -> Oid {
        // SAFETY: The invariant.
        unsafe { (*self.relation).rd_id }
    }

    /// Whether the statement names it itself.
    pub fn is_topmost(&self) -> bool {
        self.is_topmost
    }

    pub fn all(&self) -> Set {
        Set::first(self.oids().len())
    }

    fn leaves(&self) -> &[u8] {
        // SAFETY: It is one.
        unsafe { self.for_each_partition(self.descriptor().is_leaf.cast()) }
    }

    pub fn is_leaf(&self, partition: usize) -> bool {
        self.leaves()[partition] != 0
    }

    /// Whether any of its partitions is partitioned itself.
    pub fn has_children(&self) -> bool {
        self.leaves().contains(&0)
    }

    /// Calls `read` while the partition is locked, unless that would mean waiting. The lock is not kept, since
    /// the statement must take its locks in the planner's order.
    pub fn if_unlocked<T>(&self, partition: usize, read: impl FnOnce() -> T) -> Option<T> {
        let oid = self.oids()[partition];
        // SAFETY: It takes any OID.
        if !unsafe { sys::ConditionalLockRelationOid(oid, self.mode) } {
            return None;
        }
        let result = read();
        // SAFETY: The current resource owner has just taken that lock.
        unsafe { sys::UnlockRelationOid(oid, self.mode) };
        Some(result)
    }

    /// The same for a partition that is partitioned itself, which `read` is given unless it is gone.
    pub fn peek<T>(&self, partition: usize, read: impl FnOnce(&Self) -> Option<T>) -> Option<T> {
        assert!(!self.is_leaf(partition));
        // SAFETY: The partition is locked, and its descriptor lasts while it is open.
        self.if_unlocked(partition, || unsafe {
            let relation = sys::try_table_open(self.oids()[partition], sys::NoLock as LOCKMODE);
            if relation.is_null() {
                return None;
            }
            let partitions = sys::RelationGetPartitionDesc(relation, true);
            let steps = List::from_raw(null_mut());
            let result = read(&Self { relation, partitions, steps, is_topmost: false, ..*self });
            sys::table_close(relation, sys::NoLock as LOCKMODE);
            result
        })?
    }

    /// The note that the planner will lock this partition, though it is pruned.
    pub fn lock_note(&self, partition: usize) -> Note<'a> {
        Note::Locked { relation: self.oids()[partition], mode: self.mode }
    }
}

/// A copy of the step in which each value is a constant, if it has a result for all.
///
/// # Safety
///
/// `step` lasts for `'a`.
unsafe fn with_constants<'a>(
    step: *mut sys::PartitionPruneStepOp,
    compute: &mut impl FnMut(Expression<'a>, Comparer) -> Option<Constant<'a>>,
) -> Option<*mut sys::PartitionPruneStep> {
    // SAFETY: The caller's promise. The one list is of expressions, and the other of functions.
    unsafe {
        let mut constants = null_mut();
        let functions = List::from_raw((*step).cmpfns).cells();
        for (node, function) in List::from_raw((*step).exprs).items().zip(functions) {
            let (value, comparer) = (Expression::from_raw(node), Comparer::of(function.oid_value));
            let constant =
                compute(value, comparer).filter(|it| it.0.consttype == value.result_type())?;
            constants = sys::lappend(constants, constant.as_node().cast());
        }
        let copy =
            sys::palloc(size_of::<sys::PartitionPruneStepOp>()).cast::<sys::PartitionPruneStepOp>();
        copy.write(sys::PartitionPruneStepOp { exprs: constants, ..step.read() });
        Some(copy.cast())
    }
}

/// A step that combines no others, which to the server means that it prunes nothing.
fn matching_all(step_id: i32) -> *mut sys::PartitionPruneStep {
    // SAFETY: The new memory has room for it.
    unsafe {
        let step = sys::palloc0(size_of::<sys::PartitionPruneStepCombine>());
        let step = step.cast::<sys::PartitionPruneStep>();
        step.write(sys::PartitionPruneStep { type_: sys::T_PartitionPruneStepCombine, step_id });
        step
    }
}
