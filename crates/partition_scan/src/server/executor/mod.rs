//! The node. It prunes, gives each stream of the leaves that are left to a [`Cursor`], and merges their rows.

mod cursor;
mod explain;
mod keys;
mod merge;
mod open_scans;
mod partitions;
mod pruning;
mod ranges;

use core::cell::Cell;
use core::ffi::{CStr, c_int};
use core::ptr::{self, null_mut};

use cursor::Cursor;
pub use explain::many_scans;
use keys::Keys;
use merge::Merge;
use partitions::Partitions;
pub use partitions::open_index;
use pg::executor::Executor;
use pg::memory::{Context, Growing};
use pg::node;
use pg::sys::{self, CustomScanState, ExprState, TupleTableSlot};
use pruning::Pruning;

use super::patches::KeyRanges;
use super::scan_plan::ScanPlan;

pub const NAME: &CStr = c"PartitionScan";

pub const PLAN_METHODS: &sys::CustomScanMethods =
    &sys::CustomScanMethods { CustomName: NAME.as_ptr(), CreateCustomScanState: Some(create) };

const METHODS: &sys::CustomExecMethods = &sys::CustomExecMethods {
    CustomName: NAME.as_ptr(),
    BeginCustomScan: Some(begin),
    ExecCustomScan: Some(next),
    EndCustomScan: Some(end),
    ReScanCustomScan: Some(rescan),
    ExplainCustomScan: Some(explain::explain),
    // SAFETY: The other fields are optional functions.
    ..unsafe { core::mem::zeroed() }
};

/// The node's state. `begin` sets the two pointers.
#[repr(C)]
struct Node<'q> {
    base: CustomScanState,
    scan: *const Scan<'q>,
    run: *mut Run<'q>,
}

/// What does not change from one scan to the next, and what a statement that runs in the middle of a scan may look at.
///
/// # Invariants
///
/// `node` is this scan's, and has been started. It and all that is here lie in `context`, which is the query's.
struct Scan<'q> {
    node: *mut CustomScanState,
    context: Context<'q>,
    plan: ScanPlan<'q>,
    /// The partitioned table's.
    descriptor: sys::TupleDesc,
    /// The node's own scan slot, which never has a row.
    empty_slot: *mut TupleTableSlot,
    once: *mut ExprState,
    conditions: *mut ExprState,
    keys: Keys<'q>,
    /// This is there if they may pass over a leaf.
    key_ranges: Option<&'static KeyRanges>,
    /// That of the leaves' ranges, once those have been read.
    ranges_id: Cell<Option<usize>>,
    pruning: Option<Pruning<'q>>,
    /// The leaves that pruning has left as the executor started.
    survivors: &'q [u32],
    partitions: Partitions<'q>,
    /// The row that was last returned, before it was projected, or null.
    current: Cell<*mut TupleTableSlot>,
}

/// Where a scan is. Only the node's own methods use this, and the server calls none of them from within another.
struct Run<'q> {
    is_started: bool,
    /// The leaves of this scan, stream by stream.
    leaves: Growing<'q, u32>,
    streams: Growing<'q, Stream>,
    /// The first `num_begun` are in use, each for the stream of its number.
    cursors: Growing<'q, Cursor<'q>>,
    num_begun: usize,
    merge: Option<Merge<'q>>,
}

/// A part of a run's leaves.
#[derive(Clone, Copy)]
struct Stream {
    start: u32,
    end: u32,
    /// None of its rows has a lower one, by [`ranges`].
    least_rank: u64,
}

/// # Safety
///
/// As for `CreateCustomScanState`.
unsafe extern "C" fn create(_: *mut sys::CustomScan) -> *mut sys::Node {
    let base = CustomScanState { methods: METHODS, ..node::blank() };
    // SAFETY: The current context is the query's.
    ptr::from_mut(unsafe { Context::current() }.alloc(Node {
        base,
        scan: ptr::null(),
        run: null_mut(),
    }))
    .cast()
}

/// # Safety
///
/// As for `BeginCustomScan`.
unsafe extern "C" fn begin(node: *mut CustomScanState, estate: *mut sys::EState, flags: c_int) {
    // SAFETY: `create` has made the node for a plan of ours, and the server has given it its slot and its expression context.
    unsafe {
        let (context, state) =
            (Executor::from_raw(estate).context(), node.cast::<sys::PlanState>());
        let custom_scan = &*(*state).plan.cast::<sys::CustomScan>();
        let plan = ScanPlan::load(custom_scan);
        // An Append does not keep the table open, which would forbid this session to add a partition. The slot pins its descriptor.
        sys::table_close(
            (&raw mut (*node).ss.ss_currentRelation).replace(null_mut()),
            sys::NoLock as c_int,
        );
        *(*estate).es_relations.add(custom_scan.scan.scanrelid as usize - 1) = null_mut();

        #[allow(clippy::bad_bit_mask, reason = "PostgreSQL 15 has no such flag")]
        let has_values = flags & sys::AMAPI_SHIM_EXPLAIN_GENERIC == 0;
        let mut survivors = Growing::new(context, plan.leaves.len());
        let pruning = Pruning::begin(&plan, state, has_values, &mut survivors, context);
        let scan = &*context.alloc(Scan {
            node,
            context,
            plan,
            descriptor: (*(*node).ss.ss_ScanTupleSlot).tts_tupleDescriptor,
            empty_slot: (*node).ss.ss_ScanTupleSlot,
            once: sys::ExecInitQual(plan.once.as_ptr(), state),
            conditions: sys::ExecInitQual(plan.conditions.as_ptr(), state),
            keys: Keys::new(&plan, context),
            key_ranges: ranges::usable(&plan, (*estate).es_snapshot),
            ranges_id: Cell::new(None),
            pruning,
            survivors: survivors.into_slice(),
            partitions: Partitions::new(&plan, context),
            current: Cell::new(null_mut()),
        });
        (*node.cast::<Node>()).scan = scan;
        (*node.cast::<Node>()).run = context.alloc(Run {
            is_started: false,
            leaves: Growing::new(context, scan.survivors.len()),
            streams: Growing::new(context, 1),
            cursors: Growing::new(context, 1),
            num_begun: 0,
            merge: None,
        });
        if flags as u32 & sys::EXEC_FLAG_EXPLAIN_ONLY == 0 {
            partitions::lock_indexes(&plan, scan.survivors, context);
            open_scans::add(scan);
        }
    }
}

/// # Safety
///
/// `node` is ours, and the server has called one of its methods, which has not returned during `'q`.
unsafe fn parts<'q>(node: *mut CustomScanState) -> (&'q Scan<'q>, &'q mut Run<'q>) {
    // SAFETY: `begin` has set both, and no other method of this node is running.
    unsafe { (&*(*node.cast::<Node>()).scan, &mut *(*node.cast::<Node>()).run) }
}

/// # Safety
///
/// As for `ExecCustomScan`.
unsafe extern "C" fn next(node: *mut CustomScanState) -> *mut TupleTableSlot {
    // SAFETY: The server is calling the node's method. A row has each column that the projection reads.
    unsafe {
        let (scan, run) = parts(node);
        let row = scan.context.make_current(|| run.next(scan));
        scan.current.set(row);
        let projection = (*node).ss.ps.ps_ProjInfo;
        if row.is_null() || projection.is_null() {
            return row;
        }
        (*scan.expressions()).ecxt_scantuple = row;
        sys::amapi_shim_project(projection)
    }
}

/// # Safety
///
/// As for `ReScanCustomScan`.
unsafe extern "C" fn rescan(node: *mut CustomScanState) {
    // SAFETY: The server is calling the node's method.
    let (scan, run) = unsafe { parts(node) };
    if run.is_started {
        scan.partitions.keep_open();
        run.stop(scan);
        scan.keys.forget_values();
    }
}

/// # Safety
///
/// As for `EndCustomScan`.
unsafe extern "C" fn end(node: *mut CustomScanState) {
    // SAFETY: The server is calling the node's method.
    let (scan, run) = unsafe { parts(node) };
    open_scans::remove(scan);
    run.stop(scan);
    scan.partitions.close_all();
}

impl<'q> Run<'q> {
    /// The next row that passes the filter, or null.
    fn next(&mut self, scan: &'q Scan<'q>) -> *mut TupleTableSlot {
        if !self.is_started {
            self.start(scan);
        }
        match self.streams.len() {
            0 => null_mut(),
            1 if self.num_begun == 0 => self.begin_stream(scan),
            1 => self.cursors[0].next(scan, &self.leaves),
            _ => self.next_merged(scan),
        }
    }

    /// A stream is begun only once its first row might be the next.
    fn next_merged(&mut self, scan: &'q Scan<'q>) -> *mut TupleTableSlot {
        let mut merge = self.merge.unwrap_or_else(|| Merge::new(scan));
        self.merge = Some(merge);
        // SAFETY: Only the first cursor is moved on, and one is added only when it is at a row.
        unsafe {
            if let Some(first) = merge.first() {
                merge.update_first(!self.cursors[first].next(scan, &self.leaves).is_null());
            }
            loop {
                let least = merge.first().map_or(null_mut(), |first| self.cursors[first].row());
                let is_due = |&it: &Stream| least.is_null() || ranges::may_precede(scan, it, least);
                if !self.streams.get(self.num_begun).is_some_and(is_due) {
                    return least;
                }
                let row = self.begin_stream(scan);
                if !row.is_null() {
                    merge.add(self.num_begun - 1, row);
                }
            }
        }
    }

    fn start(&mut self, scan: &'q Scan<'q>) {
        self.is_started = true;
        self.leaves.clear();
        if !scan.is_true(scan.once) {
            return;
        }
        match &scan.pruning {
            Some(pruning) => pruning.prune(&mut self.leaves),
            None => self.leaves.extend(scan.survivors.iter().copied()),
        }
        ranges::narrow(scan, &mut self.leaves);
        let is_descending = scan.plan.sort_keys.first().is_some_and(|it| it.is_descending);
        if is_descending {
            self.leaves.reverse();
        }
        if scan.plan.scalars.num_streams <= 1 {
            return self.streams.push(Stream {
                start: 0,
                end: self.leaves.len() as u32,
                least_rank: 0,
            });
        }
        let stream = |leaf: u32| scan.plan.streams[leaf as usize];
        if (scan.plan.scalars.num_streams as usize) < scan.plan.leaves.len() {
            let position = |leaf: u32| if is_descending { !leaf } else { leaf };
            self.leaves.sort_unstable_by_key(|&leaf| (stream(leaf), position(leaf)));
        }
        let mut start = 0;
        for leaves in self.leaves.chunk_by(|&a, &b| stream(a) == stream(b)) {
            let end = start + leaves.len() as u32;
            self.streams.push(Stream { start, end, least_rank: 0 });
            start = end;
        }
        ranges::sort(scan, &mut self.streams, &self.leaves);
    }

    /// Gives the next stream a cursor, and returns its first row or null.
    fn begin_stream(&mut self, scan: &'q Scan<'q>) -> *mut TupleTableSlot {
        if self.num_begun == self.cursors.len() {
            // A resource owner takes long to find one of many pins of one descriptor, and a copy needs none.
            let descriptor = match &self.cursors[..] {
                [] => scan.descriptor,
                // SAFETY: The copy is in the query's context, which is the current one.
                [_] => unsafe { sys::CreateTupleDescCopy(scan.descriptor) },
                // SAFETY: A cursor has its slot.
                [.., last] => unsafe { (*last.row()).tts_tupleDescriptor },
            };
            // SAFETY: It is the table's descriptor, or a copy of that.
            self.cursors.push(unsafe { Cursor::new(scan, descriptor) });
        }
        let Stream { start, end, .. } = self.streams[self.num_begun];
        let cursor = &mut self.cursors[self.num_begun];
        self.num_begun += 1;
        cursor.aim(start as usize..end as usize);
        cursor.next(scan, &self.leaves)
    }

    fn stop(&mut self, scan: &Scan<'q>) {
        self.cursors[..self.num_begun].iter_mut().for_each(|cursor| cursor.leave_partition(scan));
        if let Some(merge) = &mut self.merge {
            merge.reset();
        }
        self.streams.clear();
        (self.is_started, self.num_begun) = (false, 0);
        scan.current.set(null_mut());
    }
}

impl Scan<'_> {
    fn estate(&self) -> *mut sys::EState {
        // SAFETY: The node has been started.
        unsafe { (*self.node).ss.ps.state }
    }

    fn snapshot(&self) -> sys::Snapshot {
        // SAFETY: The executor's state lasts as long as its nodes.
        unsafe { (*self.estate()).es_snapshot }
    }

    fn expressions(&self) -> *mut sys::ExprContext {
        // SAFETY: The node has been started.
        unsafe { (*self.node).ss.ps.ps_ExprContext }
    }

    /// `ExecQual` for one of the node's quals that has no column.
    fn is_true(&self, qual: *mut ExprState) -> bool {
        // SAFETY: The qual does not look at the slot.
        unsafe { self.passes(qual, null_mut()) }
    }

    /// `ExecQual`. It first frees what was computed for the last row.
    ///
    /// # Safety
    ///
    /// `qual` is null or was compiled for this node, and `row` is a virtual slot of the table's with each column that it reads.
    #[inline]
    unsafe fn passes(&self, qual: *mut ExprState, row: *mut TupleTableSlot) -> bool {
        // SAFETY: The node has its expression context, and a compiled expression has a function.
        unsafe {
            let expressions = self.expressions();
            let memory = (*expressions).ecxt_per_tuple_memory;
            if !(*memory).isReset {
                sys::MemoryContextReset(memory);
            }
            let Some(run) = qual.as_ref().and_then(|it| it.evalfunc) else { return true };
            (*expressions).ecxt_scantuple = row;
            Context::from_raw(memory).make_current(|| run(qual, expressions, &mut false)) != 0
        }
    }

    /// Counts for `EXPLAIN ANALYZE`.
    fn count(&self, counter: fn(&mut sys::Instrumentation) -> &mut f64) {
        // SAFETY: The pointer is null or to the node's own counts.
        if let Some(counts) = unsafe { (*self.node).ss.ps.instrument.as_mut() } {
            *counter(counts) += 1.0;
        }
    }
}
