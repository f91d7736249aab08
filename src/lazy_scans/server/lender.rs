//! A scan that the server has started, and starting its twins without compiling.

use core::cell::OnceCell;
use core::ffi::c_int;
use core::ptr::null_mut;

use super::borrower::{Borrower, Extended, Run};
use super::columns::Columns;
use super::compare::{Comparison, require};
use super::expression::{Functions, function_obstacle};
use super::index::IndexNode;
use super::keys::Shared;
use super::memo::Memo;
use super::plan::{Kind, ScanPlan};
use super::query::{Node, Query};
use crate::lazy_scans::reason::Reason;
use pg::list::List;
use pg::relation::Relation;
use pg::sys::{self, PlanState, ScanState};

/// What a scan compiles, in the server's order.
#[derive(Clone, Copy)]
pub enum Part {
    /// What it returns.
    TargetList,
    /// Its filter, and then its recheck.
    Quals,
    /// The values that an index scan computes for its keys.
    Keys,
}

/// A scan that the server has started.
///
/// # Invariants
///
/// `node` was started from `plan`, and has not run for as long as there is a [`Query`] to pass.
pub struct Lender<'q> {
    plan: ScanPlan<'q>,
    node: *mut ScanState,
    memo: OnceCell<Option<&'q Memo>>,
    terms: OnceCell<Terms>,
}

/// What is the same for all of a lender's borrowers.
struct Terms {
    stand_in: *mut sys::TupleTableSlot,
    keys: Shared,
    plain_columns: bool,
}

impl<'q> Lender<'q> {
    /// Has the server start `plan`.
    #[inline]
    pub fn start(query: &Query<'q>, plan: ScanPlan<'q>) -> Self {
        Self {
            plan,
            node: query.start(plan.plan).0.cast(),
            memo: OnceCell::new(),
            terms: OnceCell::new(),
        }
    }

    /// Why it cannot lend, if a function that it calls forbids that. This reads the catalogs.
    pub fn function_obstacle(&self) -> Option<Reason> {
        let plan = self.plan;
        [plan.qual(), plan.target_list(), plan.recheck()].into_iter().find_map(function_obstacle)
    }

    /// Its node.
    #[inline]
    pub fn node(&self) -> Node<'q> {
        // SAFETY: The invariant.
        unsafe { Node::from_raw(self.node.cast()) }
    }

    /// The functions in one part of it. This reads the catalogs.
    pub fn functions(&self, _starting: &Query<'q>, part: Part) -> Functions<'q> {
        let plan = self.plan;
        // SAFETY: The invariant.
        unsafe {
            match part {
                Part::TargetList => Functions::of([plan.target_list().as_ptr().cast()]),
                Part::Quals => {
                    Functions::of([plan.qual().as_ptr().cast(), plan.recheck().as_ptr().cast()])
                }
                Part::Keys => {
                    let keys = IndexNode::of(self.node).map_or(&[][..], |it| it.computed_keys());
                    Functions::of(keys.iter().map(|key| (*key.key_expr).expr.cast()))
                }
            }
        }
    }

    /// Why an earlier run of a cached plan has [turned `plan` down](Twin::turn_down), if one has.
    #[inline]
    pub fn turned_down(&self, query: &Query<'q>, plan: ScanPlan<'q>) -> Option<Reason> {
        let (position, reason) = self.memo(query)?.turned_down.get()?;
        (position == plan.position()).then_some(reason)
    }

    /// Checks that the server would compile for `plan` just what it did for the lender.
    #[inline]
    pub fn twin<'s>(
        &'q self,
        query: &'s Query<'q>,
        plan: ScanPlan<'q>,
    ) -> Result<Twin<'s, 'q>, Reason> {
        require(plan.kind == self.plan.kind)?;
        // Such a query's nodes lack their indexes, or must not read them.
        assert!(!query.is_only_explained() && !query.is_recheck());
        let table = query.open_table(plan);
        // SAFETY: The invariant.
        both(check_table, table, unsafe { Relation::from_raw((*self.node).ss_currentRelation) })?;
        let is_known = self.memo(query).is_some_and(|memo| memo.are_twins(self.plan, plan));
        let keys = if is_known { Keys::Known } else { self.compare(query, plan, table)? };
        Ok(Twin { lender: self, query, plan, table, keys })
    }

    #[inline(never)]
    fn compare(&self, query: &Query, plan: ScanPlan, table: Relation) -> Result<Keys, Reason> {
        both(check_plan, plan, self.plan)?;

        // SAFETY: The lender's slot pins the first, and comparing processes no invalidation.
        let comparison = unsafe {
            let columns = [(*self.node).ps.scandesc, (*table.as_ptr()).rd_att];
            Comparison(Columns::from_raw(columns[0]), Columns::from_raw(columns[1]))
        };
        comparison.lists(self.plan.qual(), plan.qual())?;
        comparison.lists(self.plan.recheck(), plan.recheck())?;
        comparison.lists(self.plan.target_list(), plan.target_list())?;
        if plan.kind == Kind::IndexOnly {
            require(self.plan.index_types().eq(plan.index_types()))?;
        } else {
            // The layout matters to JIT's deforming, and to whether a row is returned as it is read.
            let Comparison(ours, theirs) = comparison;
            let targets = plan.target_list().cells().len();
            // SAFETY: The query's invariant.
            let jit = unsafe { (*query.estate).es_jit_flags } != 0;
            let matters = jit || targets == ours.count() || targets == theirs.count();
            require(!matters || ours.is_stored_as(theirs))?;
        }
        let keys = self.plan.index().zip(plan.index());
        let same =
            keys.is_none_or(|(ours, theirs)| comparison.lists(ours.keys, theirs.keys).is_ok());
        Ok(if same { Keys::Same } else { Keys::Other })
    }

    #[inline]
    fn memo(&self, query: &Query<'q>) -> Option<&'q Memo> {
        // SAFETY: The invariant.
        *self.memo.get_or_init(|| unsafe { Memo::of(self.plan, query.estate) })
    }

    #[inline]
    fn terms(&self) -> &Terms {
        // SAFETY: The invariant.
        self.terms.get_or_init(|| unsafe {
            let (estate, index) = ((*self.node).ps.state, IndexNode::of(self.node));
            Terms {
                stand_in: sys::ExecInitExtraTupleSlot(
                    estate,
                    null_mut(),
                    &raw const sys::TTSOpsVirtual,
                ),
                keys: index.map_or(Shared::Nothing, |index| index.shared_keys()),
                plain_columns: self.plan.returns_plain_columns(),
            }
        })
    }
}

/// What keeps a scan from borrowing keeps it from lending too, since the two then share their state. A
/// fit scan whose lender is not is merely different, so that it can become a lender itself.
#[inline]
fn both<T>(check: impl Fn(T) -> Result<(), Reason>, borrower: T, lender: T) -> Result<(), Reason> {
    check(borrower)?;
    require(check(lender).is_ok())
}

#[inline]
fn check_table(table: Relation) -> Result<(), Reason> {
    if table.is_heap() { Ok(()) } else { Err(Reason::TableAm) }
}

#[inline]
fn check_plan(plan: ScanPlan) -> Result<(), Reason> {
    if !plan.plan.get().initPlan.is_null() {
        Err(Reason::Subquery)
    } else if plan.index().is_some_and(|it| !it.order_by.is_empty()) {
        Err(Reason::Ordering)
    } else {
        Ok(())
    }
}

/// An index-only scan keeps each `name` of its row in its context, which any sibling's call empties.
///
/// # Safety
///
/// The node has its index.
#[inline]
unsafe fn check_index(node: IndexNode) -> Result<(), Reason> {
    // SAFETY: The caller's promise.
    let converts =
        node.index_only && unsafe { node.relation().key_types() }.contains(&sys::NAMEOID);
    if converts { Err(Reason::NameColumn) } else { Ok(()) }
}

/// How a twin's scan keys, if it has any, compare with the lender's.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Other,
    /// They have the same expressions.
    Same,
    /// An earlier run of the plan found them the same, and the indexes alike too.
    Known,
}

/// A scan that is yet to be started.
///
/// # Invariants
///
/// Both tables are heaps. The server would compile the lender's qual, recheck and projection for
/// `plan`, and would give it the same kinds of slot. Neither has an InitPlan or an ordering operator.
#[derive(Clone, Copy)]
pub struct Twin<'s, 'q> {
    lender: &'q Lender<'q>,
    query: &'s Query<'q>,
    plan: ScanPlan<'q>,
    table: Relation<'q>,
    keys: Keys,
}

impl<'q> Twin<'_, 'q> {
    /// Notes that it is not to borrow, if it is the first such in a cached plan.
    pub fn turn_down(self, reason: Reason) {
        if let Some(memo) = self.lender.memo(self.query).filter(|it| it.turned_down.get().is_none())
        {
            memo.turned_down.set(Some((self.plan.position(), reason)));
        }
    }

    /// Opens and locks what `ExecInitNode` would, and borrows in place of compiling. Where it does
    /// so, it calls `borrowed` at the point where the server would have compiled that part.
    #[inline]
    pub fn start<T: Run<'q>>(self, state: T, borrowed: impl Fn(Part)) -> Result<Node<'q>, Reason> {
        let (lender, estate) = (self.lender.node, self.query.estate);
        // SAFETY: The invariants. Between them, the steps below set all that the server's do.
        unsafe {
            let extended = Borrower::allocate(self.table.as_ptr(), state);
            let (scan, node) = (extended.cast::<ScanState>(), extended.cast::<PlanState>());
            let (theirs, columns) = (&raw const (*lender).ps, (*self.table.as_ptr()).rd_att);
            ((*node).type_, (*node).plan, (*node).state) =
                ((*theirs).type_, self.plan.plan.0, estate);
            let index = IndexNode::of(scan).zip(IndexNode::of(lender));
            if let Some((index, lenders)) = index {
                self.open_index(index, lenders)?;
                *index.recheck() = *lenders.recheck();
            } else if self.plan.kind == Kind::Bitmap {
                (*node).lefttree =
                    sys::ExecInitNode((*(*node).plan).lefttree, estate, self.query.eflags);
                let [ours, theirs] = [scan, lender].map(|it| it.cast::<sys::BitmapHeapScanState>());
                ((*ours).bitmapqualorig, (*ours).recheck) = ((*theirs).bitmapqualorig, true);
            }

            let terms = self.lender.terms();
            (*extended).run = (*theirs).ExecProcNodeReal;
            (*scan).ss_ScanTupleSlot = terms.stand_in;
            (*node).scandesc =
                if self.plan.kind == Kind::IndexOnly { (*theirs).scandesc } else { columns };
            ((*node).scanops, (*node).resultops) = ((*theirs).scanops, (*theirs).resultops);
            ((*node).scanopsset, (*node).scanopsfixed) = (true, true);
            ((*node).resultopsset, (*node).resultopsfixed) = (true, true);
            (*node).ps_ResultTupleDesc = (*theirs).ps_ResultTupleDesc;
            if self.share_projection(extended, terms) {
                borrowed(Part::TargetList);
            }
            (*node).qual = (*theirs).qual;
            borrowed(Part::Quals);
            if index.is_none_or(|(index, lenders)| self.share_keys(index, lenders, terms.keys)) {
                borrowed(Part::Keys);
                if self.keys != Keys::Known {
                    self.lender
                        .memo(self.query)
                        .inspect(|memo| memo.add(self.lender.plan, self.plan));
                }
            }
            if (*estate).es_instrument != 0 {
                (*node).instrument = sys::InstrAlloc(1, (*estate).es_instrument, false);
            }
            Ok(Node::from_raw(node))
        }
    }

    /// # Safety
    ///
    /// `index` is the node that is being started, and `lenders` is the lender's.
    #[inline]
    unsafe fn open_index(self, index: IndexNode, lenders: IndexNode) -> Result<(), Reason> {
        // SAFETY: The caller's promise, and a scan's position is within the range table.
        unsafe {
            let tables = List::from_raw((*self.query.estate).es_range_table).cells();
            let entry =
                tables[self.plan.position() as usize - 1].ptr_value.cast::<sys::RangeTblEntry>();
            let oid = self.plan.index().map_or(0, |plan| plan.index);
            let mode = if self.query.has_locked_indexes() {
                sys::NoLock as c_int
            } else {
                (*entry).rellockmode
            };
            *index.index() = sys::index_open(oid, mode);
            both(|node| check_index(node), index, lenders)
                .inspect_err(|_| sys::index_close(*index.index(), sys::NoLock as c_int))
        }
    }

    /// Gives the node its context and any projection, and says whether that is borrowed.
    ///
    /// A MergeAppend holds a row of every child, so there each needs its own result slot. The steps
    /// for plain columns find that slot through the state which runs them, so a copy of the state
    /// will do. Other steps point into their state, and leave their results in its context.
    ///
    /// # Safety
    ///
    /// `extended` is the node that is being started, and has its descriptors.
    #[inline]
    unsafe fn share_projection<T>(self, extended: *mut Extended<T>, terms: &Terms) -> bool {
        // SAFETY: The caller's promise, and the invariants.
        unsafe {
            let (node, theirs) = (extended.cast::<PlanState>(), &raw const (*self.lender.node).ps);
            let own_row = self.query.merged && !(*theirs).ps_ProjInfo.is_null();
            if own_row && !terms.plain_columns {
                sys::ExecAssignExprContext(self.query.estate, node);
                sys::ExecInitResultSlot(node, &raw const sys::TTSOpsVirtual);
                sys::ExecAssignProjectionInfo(node, (*node).scandesc);
                return false;
            }
            (*node).ps_ExprContext = (*theirs).ps_ExprContext;
            (*node).ps_ProjInfo = (*theirs).ps_ProjInfo;
            (*node).ps_ResultTupleSlot = (*theirs).ps_ResultTupleSlot;
            (*extended).copies_projection = own_row;
            true
        }
    }

    /// Gives the node its keys, and says whether they are borrowed.
    ///
    /// # Safety
    ///
    /// `index` is the node that is being started and has its index, and `lenders` is the lender's.
    #[inline]
    unsafe fn share_keys(self, index: IndexNode, lenders: IndexNode, shared: Shared) -> bool {
        // SAFETY: The caller's promise, and the invariants.
        unsafe {
            let same_families =
                || index.relation().families().iter().eq(lenders.relation().families());
            let alike = shared != Shared::Nothing
                && (self.keys == Keys::Known || (self.keys == Keys::Same && same_families()));
            if alike {
                index.copy_keys(lenders, shared);
            } else if let Some(plan) = self.plan.index() {
                index.compile_keys(plan.keys);
            }
            alike
        }
    }
}
