//! A scan that the server has started, and starting the scans that match it without compiling.

use core::cell::OnceCell;
use core::ffi::c_int;
use core::ptr::null_mut;

use super::compare::{Comparison, require};
use super::expression::{Functions, function_obstacle};
use super::index::IndexNode;
use super::keys::KeySharing;
use super::match_cache::MatchCache;
use super::plan::{ScanKind, ScanPlan};
use super::query::StartingQuery;
use super::shared_scan::{Extended, ScanDriver, SharedScan};
use crate::lazy_scans::reason::StockReason;
use pg::executor;
use pg::relation::Relation;
use pg::sys::{self, PlanState, ScanState};
use pg::tuple_desc::TupleDesc;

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
/// `node` was started from `plan`, and has not run for as long as there is a [`StartingQuery`] to pass.
pub struct TemplateScan<'q> {
    plan: ScanPlan<'q>,
    node: *mut ScanState,
    match_cache: OnceCell<Option<&'q MatchCache>>,
    common: OnceCell<CommonParts>,
}

/// What is the same for all of a template's shared scans.
struct CommonParts {
    stand_in: *mut sys::TupleTableSlot,
    keys: KeySharing,
    plain_columns: bool,
}

impl<'q> TemplateScan<'q> {
    /// Has the server start `plan`.
    pub fn start(query: &StartingQuery<'q>, plan: ScanPlan<'q>) -> Self {
        Self {
            plan,
            node: query.start(plan.plan).as_ptr().cast(),
            match_cache: OnceCell::new(),
            common: OnceCell::new(),
        }
    }

    /// Why it cannot be shared, if a function that it calls forbids that. This reads the catalogs.
    pub fn function_obstacle(&self) -> Option<StockReason> {
        let plan = self.plan;
        [plan.qual(), plan.target_list(), plan.recheck()].into_iter().find_map(function_obstacle)
    }

    /// Its node.
    pub fn node(&self) -> executor::PlanState<'q> {
        // SAFETY: The server has started the node, in this query.
        unsafe { executor::PlanState::from_raw(self.node.cast()) }
    }

    /// The functions in one part of it. This reads the catalogs.
    pub fn functions(&self, query: &StartingQuery<'q>, part: Part) -> Functions<'q> {
        let plan = self.plan;
        // SAFETY: The template has been started and has not run, and its plan's expressions stay as they are.
        unsafe {
            match part {
                Part::TargetList => {
                    Functions::of([plan.target_list().as_ptr().cast()], query.context())
                }
                Part::Quals => Functions::of(
                    [plan.qual().as_ptr().cast(), plan.recheck().as_ptr().cast()],
                    query.context(),
                ),
                Part::Keys => {
                    let keys = IndexNode::of(self.node).map_or(&[][..], |it| it.computed_keys());
                    Functions::of(
                        keys.iter().map(|key| (*key.key_expr).expr.cast()),
                        query.context(),
                    )
                }
            }
        }
    }

    /// Why an earlier run of a cached plan has [turned `plan` down](MatchedPlan::turn_down), if one has.
    pub fn turned_down(
        &self,
        query: &StartingQuery<'q>,
        plan: ScanPlan<'q>,
    ) -> Option<StockReason> {
        let (rt_index, reason) = self.match_cache(query)?.turned_down.get()?;
        (rt_index == plan.rt_index()).then_some(reason)
    }

    /// Checks that the server would compile for `plan` just what it did for the template.
    #[inline]
    pub fn match_plan<'s>(
        &'q self,
        query: &'s StartingQuery<'q>,
        plan: ScanPlan<'q>,
    ) -> Result<MatchedPlan<'s, 'q>, StockReason> {
        require(plan.kind == self.plan.kind)?;
        // Such a query's nodes lack their indexes, or must not read them.
        assert!(!query.is_only_explained() && !query.is_recheck());
        let table = query.open_table(plan);
        // SAFETY: The template keeps its table open until the query ends.
        both(check_table, table, unsafe { Relation::from_raw((*self.node).ss_currentRelation) })?;
        let is_known = self
            .match_cache(query)
            .is_some_and(|match_cache| match_cache.have_matched(self.plan, plan));
        let keys = if is_known { KeyMatch::Known } else { self.compare(query, plan, table)? };
        Ok(MatchedPlan { template: self, query, plan, table, keys })
    }

    #[inline(never)]
    fn compare(
        &self,
        query: &StartingQuery,
        plan: ScanPlan,
        table: Relation,
    ) -> Result<KeyMatch, StockReason> {
        both(check_plan, plan, self.plan)?;

        // SAFETY: The template's slot pins the first, and comparing processes no invalidation.
        let comparison = unsafe {
            let columns = [(*self.node).ps.scandesc, (*table.as_ptr()).rd_att];
            Comparison(TupleDesc::from_raw(columns[0]), TupleDesc::from_raw(columns[1]))
        };
        comparison.lists(self.plan.qual(), plan.qual())?;
        comparison.lists(self.plan.recheck(), plan.recheck())?;
        comparison.lists(self.plan.target_list(), plan.target_list())?;
        if plan.kind == ScanKind::IndexOnly {
            require(self.plan.index_types().eq(plan.index_types()))?;
        } else {
            // The layout matters to JIT's deforming, and to whether a row is returned as it is read.
            let Comparison(ours, theirs) = comparison;
            let targets = plan.target_list().len();
            // SAFETY: The executor's state lasts for `'q`.
            let jit = unsafe { (*query.estate).es_jit_flags } != 0;
            let matters = jit || targets == ours.num_columns() || targets == theirs.num_columns();
            require(!matters || ours.is_stored_as(theirs))?;
        }
        let keys = self.plan.index().zip(plan.index());
        let same =
            keys.is_none_or(|(ours, theirs)| comparison.lists(ours.keys, theirs.keys).is_ok());
        Ok(if same { KeyMatch::Same } else { KeyMatch::Other })
    }

    fn match_cache(&self, query: &StartingQuery<'q>) -> Option<&'q MatchCache> {
        *self.match_cache.get_or_init(|| MatchCache::of(self.plan, query))
    }

    #[inline]
    fn common(&self) -> &CommonParts {
        // SAFETY: The template has been started and has not run, and the query is still being started.
        self.common.get_or_init(|| unsafe {
            let (estate, index) = ((*self.node).ps.state, IndexNode::of(self.node));
            CommonParts {
                stand_in: sys::ExecInitExtraTupleSlot(
                    estate,
                    null_mut(),
                    &raw const sys::TTSOpsVirtual,
                ),
                keys: index.map_or(KeySharing::Nothing, |index| index.shared_keys()),
                plain_columns: self.plan.returns_plain_columns(),
            }
        })
    }
}

/// A scan and its template share their state, so both must pass `check`. If only the template fails, the scan counts as
/// merely different, so that it can become a template itself.
#[inline]
fn both<T>(
    check: impl Fn(T) -> Result<(), StockReason>,
    scan: T,
    template: T,
) -> Result<(), StockReason> {
    check(scan)?;
    require(check(template).is_ok())
}

fn check_table(table: Relation) -> Result<(), StockReason> {
    if table.is_heap() { Ok(()) } else { Err(StockReason::TableAm) }
}

#[inline]
fn check_plan(plan: ScanPlan) -> Result<(), StockReason> {
    if !plan.plan.get().initPlan.is_null() {
        Err(StockReason::Subquery)
    } else if plan.index().is_some_and(|it| !it.order_by.is_empty()) {
        Err(StockReason::Ordering)
    } else {
        Ok(())
    }
}

/// An index-only scan keeps each `name` of its row in its context, which any sibling's call empties.
///
/// # Safety
///
/// The node has its index.
unsafe fn check_index(node: IndexNode) -> Result<(), StockReason> {
    // SAFETY: An index-only scan that has its index keeps that open until the query ends.
    let converts =
        node.index_only && unsafe { node.relation().key_types() }.contains(&sys::NAMEOID);
    if converts { Err(StockReason::NameColumn) } else { Ok(()) }
}

/// How a matched plan's scan keys, if it has any, compare with the template's.
#[derive(Clone, Copy, PartialEq)]
enum KeyMatch {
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
/// Both tables are heaps. The server would compile the template's qual, recheck and projection for
/// `plan`, and would give it the same kinds of slot. Neither has an InitPlan or an ordering operator.
#[derive(Clone, Copy)]
pub struct MatchedPlan<'s, 'q> {
    template: &'q TemplateScan<'q>,
    query: &'s StartingQuery<'q>,
    plan: ScanPlan<'q>,
    table: Relation<'q>,
    keys: KeyMatch,
}

impl<'q> MatchedPlan<'_, 'q> {
    /// Records that it is not to be shared, if it is the first such in a cached plan.
    pub fn turn_down(self, reason: StockReason) {
        if let Some(match_cache) =
            self.template.match_cache(self.query).filter(|it| it.turned_down.get().is_none())
        {
            match_cache.turned_down.set(Some((self.plan.rt_index(), reason)));
        }
    }

    /// Opens and locks what `ExecInitNode` would, and borrows in place of compiling. Where it does
    /// so, it calls `borrowed` at the point where the server would have compiled that part.
    #[inline]
    pub fn start<T: ScanDriver<'q>>(
        self,
        state: T,
        borrowed: impl Fn(Part),
    ) -> Result<executor::PlanState<'q>, StockReason> {
        let (template, estate) = (self.template.node, self.query.estate);
        // SAFETY: The server would compile the template's expressions for this plan, and give it the same kinds of
        // slot. Between them, the steps below set all that the server's do.
        unsafe {
            let extended = SharedScan::allocate(self.table.as_ptr(), state);
            let (scan, node) = (extended.cast::<ScanState>(), extended.cast::<PlanState>());
            let (theirs, columns) = (&raw const (*template).ps, (*self.table.as_ptr()).rd_att);
            ((*node).type_, (*node).plan, (*node).state) =
                ((*theirs).type_, self.plan.plan.0, estate);
            let index = IndexNode::of(scan).zip(IndexNode::of(template));
            if let Some((index, of_template)) = index {
                self.open_index(index, of_template)?;
                *index.recheck() = *of_template.recheck();
            } else if self.plan.kind == ScanKind::Bitmap {
                (*node).lefttree =
                    sys::ExecInitNode((*(*node).plan).lefttree, estate, self.query.eflags);
                let [ours, theirs] =
                    [scan, template].map(|it| it.cast::<sys::BitmapHeapScanState>());
                ((*ours).bitmapqualorig, (*ours).recheck) = ((*theirs).bitmapqualorig, true);
            }

            let common = self.template.common();
            (*extended).run = (*theirs).ExecProcNodeReal;
            (*scan).ss_ScanTupleSlot = common.stand_in;
            (*node).scandesc =
                if self.plan.kind == ScanKind::IndexOnly { (*theirs).scandesc } else { columns };
            ((*node).scanops, (*node).resultops) = ((*theirs).scanops, (*theirs).resultops);
            ((*node).scanopsset, (*node).scanopsfixed) = (true, true);
            ((*node).resultopsset, (*node).resultopsfixed) = (true, true);
            (*node).ps_ResultTupleDesc = (*theirs).ps_ResultTupleDesc;
            let shares_projection = self.share_projection(extended, common);
            if shares_projection {
                borrowed(Part::TargetList);
            }
            (*node).qual = (*theirs).qual;
            borrowed(Part::Quals);
            let shares_keys = match index {
                Some((index, of_template)) => self.share_keys(index, of_template, common.keys),
                None => true,
            };
            if shares_keys {
                borrowed(Part::Keys);
                if let Some(cache) =
                    self.template.match_cache(self.query).filter(|_| self.keys != KeyMatch::Known)
                {
                    cache.add(self.template.plan, self.plan);
                }
            }
            if (*estate).es_instrument != 0 {
                (*node).instrument = sys::InstrAlloc(1, (*estate).es_instrument, false);
            }
            Ok(executor::PlanState::from_raw(node))
        }
    }

    /// # Safety
    ///
    /// `index` is the node that is being started, and `of_template` is the template's.
    #[inline]
    unsafe fn open_index(
        self,
        index: IndexNode,
        of_template: IndexNode,
    ) -> Result<(), StockReason> {
        // SAFETY: Both nodes have their plans, and the template has its index.
        unsafe {
            let entry = self.query.executor().range_table().fetch(self.plan.rt_index());
            let oid = self.plan.index().map_or(0, |plan| plan.index);
            let mode = if self.query.has_locked_indexes() {
                sys::NoLock as c_int
            } else {
                entry.rellockmode
            };
            *index.index() = sys::index_open(oid, mode);
            let outcome = both(|node| check_index(node), index, of_template);
            if outcome.is_err() {
                sys::index_close(*index.index(), sys::NoLock as c_int);
            }
            outcome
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
    unsafe fn share_projection<T>(self, extended: *mut Extended<T>, common: &CommonParts) -> bool {
        // SAFETY: The node has its descriptors, and the template's projection is the one that the server would compile
        // for it.
        unsafe {
            let (node, theirs) =
                (extended.cast::<PlanState>(), &raw const (*self.template.node).ps);
            let own_row = self.query.merged && !(*theirs).ps_ProjInfo.is_null();
            if own_row && !common.plain_columns {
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
    /// `index` is the node that is being started and has its index, and `of_template` is the template's.
    #[inline]
    unsafe fn share_keys(
        self,
        index: IndexNode,
        of_template: IndexNode,
        shared: KeySharing,
    ) -> bool {
        // SAFETY: Both nodes have their indexes, and the template has not run. Keys are copied only if they are the
        // same on the same operator families.
        unsafe {
            let same_families =
                || index.relation().families().iter().eq(of_template.relation().families());
            let alike = shared != KeySharing::Nothing
                && (self.keys == KeyMatch::Known
                    || (self.keys == KeyMatch::Same && same_families()));
            if alike {
                index.copy_keys(of_template, shared, self.query.context());
            } else if let Some(plan) = self.plan.index() {
                index.compile_keys(plan.keys);
            }
            alike
        }
    }
}
