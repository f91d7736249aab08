//! A scan that runs on what was compiled for its template.

use core::ffi::c_void;
use core::marker::PhantomData;
use core::ptr::{self, NonNull, null_mut};

use super::bitmap::BitmapNode;
use super::index::IndexNode;
use super::spare::SpareScan;
use pg::memory::Context;
use pg::node::tag;
use pg::sys::{self, PlanState, ScanState, TupleTableSlot};

/// A slot with a row in it, of the node that is being called for `'c`.
#[derive(Clone, Copy)]
pub struct RowSlot<'c>(NonNull<TupleTableSlot>, PhantomData<&'c ()>);

/// A shared scan's own state, and what it does when it is asked for a row.
pub trait ScanDriver<'q>: Sized + 'q {
    /// `ExecProcNode`, until the shared scan is [handed over](SharedScan::hand_over).
    ///
    /// This must work for any `'c`, so it cannot keep the node, or return another's slot.
    fn run<'c>(node: SharedScan<'c, 'q, Self>) -> Option<RowSlot<'c>>;
}

/// Room for the server's struct of any kind of scan.
#[repr(C)]
union Stock {
    index: sys::IndexScanState,
    index_only: sys::IndexOnlyScanState,
    bitmap: sys::BitmapHeapScanState,
    sequential: sys::SeqScanState,
}

#[repr(C)]
pub(super) struct Extended<T> {
    stock: Stock,
    /// The server's function for this node.
    pub run: sys::ExecProcNodeMtd,
    /// Its argument is the table's descriptor, as that was at the start.
    pin: sys::MemoryContextCallback,
    /// Whether the projection is still the template's, and must be copied before it is used.
    pub copies_projection: bool,
    handed_over: bool,
    state: T,
}

/// An ordinary scan node, whose compiled expressions are its template's.
///
/// # Invariants
///
/// It is a started node of the query `'q` that is being called for `'c`, and its table is a heap.
/// Until it is built, its scan slot
/// is a stand-in that has no descriptor and is always empty. That is enough for the server to rescan,
/// explain, walk and end it, but not to run it.
pub struct SharedScan<'c, 'q, T>(*mut Extended<T>, PhantomData<(&'c (), &'q (), *mut T)>);

impl<T> Clone for SharedScan<'_, '_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SharedScan<'_, '_, T> {}

impl<'c, 'q, T: ScanDriver<'q>> SharedScan<'c, 'q, T> {
    /// A node that is all zeros but for its function and its table, whose descriptor it pins.
    ///
    /// # Safety
    ///
    /// The query's memory context is the current one, and `table` is open. The caller fills the
    /// node in as a started scan before the server gets it.
    #[inline]
    pub(super) unsafe fn allocate(table: sys::Relation, state: T) -> *mut Extended<T> {
        const { assert!(!core::mem::needs_drop::<T>() && align_of::<T>() <= 8) };
        // SAFETY: The chunk and the callback last as long as the query. Zeros are valid for all but `state`, and the
        // table's descriptor is counted.
        unsafe {
            let this = sys::palloc0(size_of::<Extended<T>>()).cast::<Extended<T>>();
            (&raw mut (*this).state).write(state);
            sys::ExecSetExecProcNode(this.cast(), Some(Self::called));
            (*this.cast::<ScanState>()).ss_currentRelation = table;

            // The resource owner's hash table costs ten times as much as a callback.
            let columns = (*table).rd_att;
            debug_assert!((*columns).tdrefcount > 0);
            (*this).pin.func = Some(unpin);
            (*this).pin.arg = columns.cast();
            sys::MemoryContextRegisterResetCallback(
                sys::CurrentMemoryContext,
                &raw mut (*this).pin,
            );
            (*columns).tdrefcount += 1;
            this
        }
    }

    /// # Safety
    ///
    /// The server calls this for a node from [`Self::allocate`], while its query runs.
    unsafe extern "C" fn called(node: *mut PlanState) -> *mut TupleTableSlot {
        let this = Self(node.cast(), PhantomData);
        // SAFETY: Only a node from `allocate` has this function, and that is an `Extended<T>`.
        let row = if unsafe { (*this.0).handed_over } { this.next_row() } else { T::run(this) };
        row.map_or(null_mut(), |slot| slot.0.as_ptr())
    }

    /// What it was started with.
    pub fn state(self) -> &'q T {
        // SAFETY: The node lasts for `'q`, and nothing writes that field once it is started.
        unsafe { &(*self.0).state }
    }

    fn scan(self) -> *mut ScanState {
        self.0.cast()
    }

    fn index(self) -> Option<IndexNode> {
        // SAFETY: The node is a started scan of a heap.
        unsafe { IndexNode::of(self.scan()) }
    }

    fn bitmap(self) -> Option<BitmapNode> {
        // SAFETY: The node is a started scan of a heap.
        unsafe { BitmapNode::of(self.scan()) }
    }

    /// Whether it reads an index that the built-in btree's own functions scan.
    pub fn reads_btree(self) -> bool {
        // SAFETY: A started index scan has its index.
        self.index().is_some_and(|it| unsafe { it.relation() }.is_btree())
    }

    /// Asks the index whether there is anything to return, and if not, does as [`end`](Self::end) with
    /// `ends`. Without an index there may always be something.
    pub fn probe(self, spare: &SpareScan<'q>, ends: bool) -> bool {
        // SAFETY: The node is being called, and `can_end` vouches that none of its rows is in use.
        unsafe {
            match self.index() {
                Some(index) => index.probe(spare, self.reads_btree(), ends && self.can_end()),
                None => self.bitmap().is_none_or(|bitmap| bitmap.probe()),
            }
        }
    }

    /// Has the server's own code find the next row.
    #[inline]
    pub fn next_row(self) -> Option<RowSlot<'c>> {
        if self.bitmap().is_some_and(BitmapNode::is_finished) {
            return None;
        }
        // SAFETY: The node is being called, and is built before the server's code runs it.
        unsafe {
            if (*(*self.scan()).ss_ScanTupleSlot).tts_tupleDescriptor.is_null() {
                self.build();
            }
            let slot = NonNull::new((*self.0).run.unwrap_unchecked()(self.0.cast()))?;
            (!is_empty(slot.as_ptr())).then_some(RowSlot(slot, PhantomData))
        }
    }

    /// Makes the node's own slots. This only allocates: it compiles nothing and reads no catalog.
    #[inline(never)]
    fn build(self) {
        // SAFETY: The node is being called in its query's memory context, and the table's descriptor is pinned.
        unsafe {
            let (scan, state) = (self.scan(), self.0.cast::<PlanState>());
            let slots = &raw mut (*(*state).state).es_tupleTable;
            debug_assert!((*(*state).state).es_query_cxt == sys::CurrentMemoryContext);
            if tag(scan) == sys::T_IndexOnlyScanState {
                let (columns, heap) =
                    ((*self.0).pin.arg.cast(), &raw const sys::TTSOpsBufferHeapTuple);
                (*self.0).stock.index_only.ioss_TableSlot =
                    sys::ExecAllocTableSlot(slots, columns, heap);
            }
            if (*self.0).copies_projection {
                let copy = ptr::from_mut(Context::current().copy(&*(*state).ps_ProjInfo));
                sys::ExecInitResultSlot(state, &raw const sys::TTSOpsVirtual);
                (*copy).pi_state.resultslot = (*state).ps_ResultTupleSlot;
                (*state).ps_ProjInfo = copy;
            }
            (*scan).ss_ScanTupleSlot =
                sys::ExecAllocTableSlot(slots, (*state).scandesc, (*state).scanops);
        }
    }

    /// Returns the next row, and has the server call its own code from now on. An extension that has
    /// put itself in front of the node stays there.
    #[inline(never)]
    pub fn hand_over(self) -> Option<RowSlot<'c>> {
        let row = self.next_row();
        if !self.bitmap().is_some_and(BitmapNode::is_finished) {
            let (state, ours) =
                (self.0.cast::<PlanState>(), Self::called as unsafe extern "C" fn(_) -> _);
            // SAFETY: The node is built, and `can_end` keeps it fit to run.
            unsafe {
                (*self.0).handed_over = true;
                for function in [&raw mut (*state).ExecProcNode, &raw mut (*state).ExecProcNodeReal]
                {
                    if (*function).is_some_and(|it| ptr::fn_addr_eq(it, ours)) {
                        *function = (*self.0).run;
                    }
                }
            }
        }
        row
    }

    /// Whether it has no row in use, and a scan that is neither the server's nor shared with workers.
    pub fn can_end(self) -> bool {
        // SAFETY: A started node has its plan and a scan slot.
        unsafe {
            !(*self.0).handed_over
                && !(*(*self.scan()).ps.plan).parallel_aware
                && is_empty((*self.scan()).ss_ScanTupleSlot)
        }
    }

    /// Ends its index scan or bitmap scan now if it [can](Self::can_end), where stock does at the
    /// query's end.
    pub fn end(self, spare: &SpareScan<'q>) {
        // SAFETY: `can_end` vouches that no row is in use and that the scan is not a parallel one. A scan that is not
        // exhausted has left a row in the slot.
        unsafe {
            match (self.index(), self.bitmap()) {
                _ if !self.can_end() => {}
                (Some(index), _) => index.end(spare, self.reads_btree()),
                (_, Some(bitmap)) => bitmap.end(),
                (None, None) => {}
            }
        }
    }
}

/// `TTS_EMPTY`.
///
/// # Safety
///
/// `slot` is a slot.
unsafe fn is_empty(slot: *mut TupleTableSlot) -> bool {
    // SAFETY: Every slot has flags.
    u32::from(unsafe { (*slot).tts_flags }) & sys::TTS_FLAG_EMPTY != 0
}

/// `DecrTupleDescRefCount`, without the resource owner.
///
/// # Safety
///
/// `columns` is a descriptor whose count the caller has raised.
unsafe extern "C" fn unpin(columns: *mut c_void) {
    let columns = columns.cast::<sys::TupleDescData>();
    // SAFETY: `allocate` has raised the count, so the descriptor has not been freed.
    unsafe {
        debug_assert!((*columns).tdrefcount > 0);
        (*columns).tdrefcount -= 1;
        if (*columns).tdrefcount == 0 {
            sys::FreeTupleDesc(columns);
        }
    }
}
