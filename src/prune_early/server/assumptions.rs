//! What travels with a plan: what its pruning has assumed, and what came of that.
//!
//! It is an `ExtensibleNode` among the plan's dependencies, and so is copied and freed with the plan.

use core::cell::Cell;
use core::ffi::CStr;
use core::marker::PhantomData;
use core::mem::offset_of;
use core::ptr::{self, null_mut};

use pg::bitmapset::Bitmapset;
use pg::expression::{Const, Expr};
use pg::extensible::{Extensible, Fields};
use pg::memory::Context;
use pg::node::{self, List};
use pg::sys::{self, LOCKMODE, Node, Oid};

use crate::prune_early::mode::PruneMode;
use crate::prune_early::reason::{Means, Refusal, RefusalReason};

/// A column of a partitioned table. It has no padding, and so can be a hash table's key.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Column {
    pub table: Oid,
    pub number: i32,
    /// What it is compared as, which for a domain is its base type.
    pub type_: Oid,
}

/// A qual that compares a column with a value, or with any element of an array.
#[derive(Clone, Copy)]
pub struct Condition<'a> {
    /// That of its table.
    pub rt_index: sys::Index,
    pub column: Column,
    /// A btree's, with the column on the left.
    pub strategy: u32,
    pub value: Expr<'a>,
}

/// These partitions were pruned because no key of theirs in a column could compare so with a constant.
pub struct RangeAssumption<'a> {
    pub column: Column,
    /// That of the `PartitionIndexCache` in which the partitions have these indexes.
    pub generation: u32,
    pub strategy: u32,
    pub constant: Const<'a>,
    pub pruned: Bitmapset<'a>,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct PlanFields {
    /// The owner of the locks that the planner takes.
    owner: sys::ResourceOwner,
    /// The time zone that a comparison has depended on, if any.
    time_zone: *mut sys::pg_tz,
    mode: PruneMode,
    num_pruned: [u32; Means::LABELS.len()],
    /// Whether the session has had another time zone since it was assumed.
    time_zone_has_changed: bool,
    /// Whether the table that the planner is expanding has lost partitions below its top level.
    has_pruned_below: bool,
    /// The first reason why something that might have pruned more was not used.
    refusal: Option<RefusalReason>,
    /// This leaves the struct no padding.
    unused: u8,
}

/// The children of a [`PlanNode`]: the expression that its refusal is about, and then lists.
const CULPRIT: usize = 0;
/// Expressions that can change, and in a second list the `Const` that each gave.
const EXPRESSIONS: usize = 1;
const RESULTS: usize = 2;
/// The OIDs of relations that the planner has locked though it has not planned them, and in a second list their modes.
const LOCKED: usize = 3;
const LOCK_MODES: usize = 4;
/// [`ComparisonNode`]s, for each [`RangeAssumption`] and each [`Condition`].
const RANGES: usize = 5;
const CONDITIONS: usize = 6;
const NUM_CHILDREN: usize = 7;

#[derive(Clone, Copy)]
#[repr(C)]
struct ComparisonFields {
    column: Column,
    strategy: u32,
    /// For an assumption.
    generation: u32,
    /// For a condition: its table's index in the plan's range table.
    rt_index: sys::Index,
}

const _: () = assert!(offset_of!(PlanFields, unused) + 1 == size_of::<PlanFields>());

// SAFETY: No field is more aligned than the one before it, and the last ends where the struct does.
unsafe impl Fields for PlanFields {
    const NAME: &CStr = c"pg_amapi PruneAssumptions";
}

// SAFETY: It has only integers of four bytes.
unsafe impl Fields for ComparisonFields {
    const NAME: &CStr = c"pg_amapi PruneComparison";
}

type PlanNode = Extensible<PlanFields, NUM_CHILDREN>;
/// Its children are the value, and for an assumption the set of partitions.
type ComparisonNode = Extensible<ComparisonFields, 2>;

pub fn register_nodes() {
    PlanNode::register();
    ComparisonNode::register();
}

/// Whether the table that the planner is expanding has lost partitions below its top level.
///
/// # Safety
///
/// The planner is at work on `root`.
pub unsafe fn has_pruned_below(root: *mut sys::PlannerInfo) -> bool {
    // SAFETY: The list is the plan's dependencies so far.
    let assumptions = unsafe { PruneAssumptions::among((*(*root).glob).invalItems) };
    assumptions.is_some_and(|it| it.fields().has_pruned_below)
}

/// Those of one plan, or of one run of a generic plan.
///
/// # Invariants
///
/// The node is a chunk whose context lasts for `'a`, and so do its children. Nothing keeps a reference into it.
#[derive(Clone, Copy)]
pub struct PruneAssumptions<'a>(*mut PlanNode, PhantomData<Cell<&'a ()>>);

impl<'a> PruneAssumptions<'a> {
    pub fn new(context: Context<'a>, mode: PruneMode) -> Self {
        let fields = PlanFields {
            mode,
            // SAFETY: Only this thread writes the variable.
            owner: unsafe { sys::CurrentResourceOwner },
            time_zone: null_mut(),
            time_zone_has_changed: false,
            num_pruned: Default::default(),
            has_pruned_below: false,
            refusal: None,
            unused: 0,
        };
        Self(PlanNode::new(context, fields, [null_mut(); NUM_CHILDREN]), PhantomData)
    }

    /// Gives the plan that is being made new assumptions.
    ///
    /// # Safety
    ///
    /// The planner is at work on `glob` during `'a`, in its own memory context.
    pub unsafe fn add_to_plan(glob: *mut sys::PlannerGlobal, mode: PruneMode) -> Self {
        // SAFETY: The planner's context lasts as long as the plan, whose dependencies are a list of nodes.
        unsafe {
            let assumptions = Self::new(Context::current(), mode);
            (*glob).invalItems = sys::lappend((*glob).invalItems, assumptions.0.cast());
            assumptions
        }
    }

    /// # Safety
    ///
    /// `dependencies` is a plan's list of those, and the plan lasts for `'a`.
    pub unsafe fn among(dependencies: *mut sys::List) -> Option<Self> {
        // SAFETY: The dependencies are a list of nodes.
        let found =
            unsafe { List::from_raw(dependencies).items::<Node>().find(|&it| PlanNode::is(it)) };
        found.map(|node| Self(node.cast(), PhantomData))
    }

    /// Where the assumptions are, and what is added to them.
    pub fn context(self) -> Context<'a> {
        // SAFETY: The node is a chunk whose context lasts for `'a`.
        unsafe { Context::of_chunk(self.0) }
    }

    fn fields(self) -> PlanFields {
        // SAFETY: The node lasts for `'a`.
        unsafe { (*self.0).fields }
    }

    fn change<R>(self, change: impl FnOnce(&mut PlanNode) -> R) -> R {
        // SAFETY: Nothing keeps a reference into the node, and the callers' closures do not use `self`.
        change(unsafe { &mut *self.0 })
    }

    fn child(self, child: usize) -> *mut Node {
        self.change(|node| node.children[child])
    }

    /// Adds to the list of nodes that is this child.
    fn append(self, child: usize, item: *mut Node) {
        // SAFETY: Such a child is only ever given nodes.
        let append = || unsafe { sys::lappend(self.child(child).cast(), item.cast()) };
        let list = self.context().make_current(append);
        self.change(|node| node.children[child] = list.cast());
    }

    /// The elements of a list of nodes. The list is looked up for each, since adding to it may move its cells.
    fn nodes<T>(self, child: usize) -> impl ExactSizeIterator<Item = *mut T> + use<'a, T> {
        // SAFETY: The child is a list, which is not changed while the result is used.
        let list = move || unsafe { List::from_raw(self.child(child).cast()) };
        (0..list().len()).map(move |n| list().nth(n))
    }

    fn add_comparison(self, child: usize, fields: ComparisonFields, children: [*mut Node; 2]) {
        let node = ComparisonNode::new(self.context(), fields, children);
        self.append(child, ptr::from_mut(node).cast());
    }

    pub fn mode(self) -> PruneMode {
        self.fields().mode
    }

    pub(super) fn owner(self) -> sys::ResourceOwner {
        self.fields().owner
    }

    /// How many partitions each of the [`Means`] has pruned.
    pub fn num_pruned(self) -> [u32; Means::LABELS.len()] {
        self.fields().num_pruned
    }

    pub fn has_pruned(self) -> bool {
        self.num_pruned().iter().any(|&count| count > 0)
    }

    pub fn add_pruned(self, means: Means, count: u32) {
        self.change(|node| node.fields.num_pruned[means as usize] += count);
    }

    pub fn set_pruned_below(self, has_pruned_below: bool) {
        self.change(|node| node.fields.has_pruned_below = has_pruned_below);
    }

    /// Whether anything is assumed that can become false.
    pub fn can_fail(self) -> bool {
        !self.child(RANGES).is_null()
            || !self.child(EXPRESSIONS).is_null()
            || !self.fields().time_zone.is_null()
    }

    pub fn refusal(self) -> Option<Refusal<'a>> {
        let culprit = self.child(CULPRIT);
        // SAFETY: That child is null, or an expression that lasts for `'a`.
        let culprit = (!culprit.is_null()).then(|| unsafe { Expr::from_raw(culprit) });
        Some(Refusal { reason: self.fields().refusal?, culprit })
    }

    /// Only the first is kept.
    pub fn add_refusal(self, Refusal { reason, culprit }: Refusal<'a>) {
        if self.fields().refusal.is_none() {
            self.change(|node| node.fields.refusal = Some(reason));
            self.change(|node| node.children[CULPRIT] = culprit.map_or(null_mut(), Expr::as_ptr));
        }
    }

    /// Whether the session has any time zone that was assumed. The server keeps each zone that it has loaded.
    pub fn time_zone_holds(self) -> bool {
        let PlanFields { time_zone, time_zone_has_changed, .. } = self.fields();
        // SAFETY: Only this thread writes the variable.
        time_zone.is_null()
            || (!time_zone_has_changed && time_zone == unsafe { sys::session_timezone })
    }

    /// Assumes the session's time zone.
    pub fn add_time_zone(self) {
        // SAFETY: Only this thread writes the variable.
        let (zone, has_changed) = (unsafe { sys::session_timezone }, !self.time_zone_holds());
        self.change(|node| {
            (node.fields.time_zone, node.fields.time_zone_has_changed) = (zone, has_changed)
        });
    }

    /// Each expression that can change, with the result that was assumed.
    pub fn values(self) -> impl Iterator<Item = (Expr<'a>, Const<'a>)> {
        // SAFETY: Both lists are of expressions that last for `'a`.
        let [expressions, results] = [EXPRESSIONS, RESULTS]
            .map(|it| self.nodes::<Node>(it).map(|it| unsafe { Expr::from_raw(it) }));
        expressions.zip(results.map(|it| it.as_const().expect("a result is a constant")))
    }

    pub fn add_value(self, expression: Expr<'a>, result: Const<'a>) {
        self.append(EXPRESSIONS, expression.as_ptr());
        self.append(RESULTS, result.as_expr().as_ptr());
    }

    /// Calls `each` with the partitions that the planner has locked though the plan lacks them.
    pub(super) fn for_each_locked(self, each: fn(Oid, LOCKMODE)) {
        // SAFETY: These are lists, and `each` has no way to add to them.
        let [oids, modes] =
            [LOCKED, LOCK_MODES].map(|it| unsafe { List::from_raw(self.child(it).cast()) });
        oids.oids().zip(modes.ints()).for_each(|(oid, mode)| each(oid, mode));
    }

    pub fn add_locked(self, relations: &[Oid], mode: LOCKMODE) {
        let oids = relations.iter().map(|&oid_value| sys::ListCell { oid_value });
        let modes = relations.iter().map(|_| sys::ListCell { int_value: mode });
        let context = self.context();
        for (child, tag, cells) in [
            (LOCKED, sys::T_OidList, context.collect(oids)),
            (LOCK_MODES, sys::T_IntList, context.collect(modes)),
        ] {
            // SAFETY: Each child is only ever given one kind of element.
            let append = || unsafe { node::append_cells(self.child(child).cast(), tag, cells) };
            let list = context.make_current(append);
            self.change(|node| node.children[child] = list.cast());
        }
    }

    /// Each has a copy of its set, in `context`.
    pub fn ranges<'m>(
        self,
        context: Context<'m>,
    ) -> impl Iterator<Item = RangeAssumption<'m>> + use<'a, 'm>
    where
        'a: 'm,
    {
        // SAFETY: `add_ranges` has given each node a constant and a set, which last for `'a`.
        self.nodes::<ComparisonNode>(RANGES).map(move |node| unsafe {
            let ComparisonFields { column, strategy, generation, .. } = (*node).fields;
            let constant = Expr::from_raw((*node).children[0]).as_const().expect("it is a Const");
            let pruned = Bitmapset::copy_of(context, (*node).children[1].cast());
            RangeAssumption { column, generation, strategy, constant, pruned }
        })
    }

    pub fn add_ranges(self, assumption: RangeAssumption<'a>) {
        let RangeAssumption { column, generation, strategy, constant, pruned } = assumption;
        let fields = ComparisonFields { column, strategy, generation, rt_index: 0 };
        let children = [constant.as_expr().as_ptr(), pruned.into_raw().cast()];
        self.add_comparison(RANGES, fields, children);
    }

    /// The conditions by which each run of a generic plan may prune.
    pub(super) fn conditions(self) -> impl ExactSizeIterator<Item = Condition<'a>> {
        // SAFETY: `add_condition` has given each node an expression, which lasts for `'a`.
        self.nodes::<ComparisonNode>(CONDITIONS).map(|node| unsafe {
            let ComparisonFields { column, strategy, rt_index, .. } = (*node).fields;
            Condition { rt_index, column, strategy, value: Expr::from_raw((*node).children[0]) }
        })
    }

    pub fn add_condition(self, Condition { rt_index, column, strategy, value }: Condition<'a>) {
        let fields = ComparisonFields { column, strategy, generation: 0, rt_index };
        self.add_comparison(CONDITIONS, fields, [value.as_ptr(), null_mut()]);
    }
}
