//! One lazy scan, from its start to its end.

use core::ptr::null_mut;

use pg::sys::{self, IndexScanDesc, Plan, PlanState, Relation, ScanState, TupleTableSlot};

use super::feature::{BUILT, DEFERRED, ENDED_EARLY};
use super::kind::Kind;
use super::siblings::Siblings;

/// After this many rows, ending early saves too little to pay for our part in each row.
const WATCHED_ROWS: u8 = 64;

/// The server's node, and what we know besides.
///
/// # Invariants
///
/// Until `built`, the node has no expression context, projection or filter, and its slot is the
/// siblings' empty one. That is enough for the server to rescan, explain, walk and end it.
///
/// # Safety
///
/// The private functions take a node that `start` has made, while its query is running.
#[repr(C)]
pub struct Lazy<K> {
    node: K,
    /// The server's function for this kind of node.
    stock: sys::ExecProcNodeMtd,
    /// The next lazy sibling of this kind, or null.
    next: *mut Self,
    returns_as_read: bool,
    /// A btree never asks for a recheck, and its scan can move on to another btree.
    btree: bool,
    /// Whether the node's scan, if it has one, has been given the node's keys.
    has_keys: bool,
    built: bool,
    /// A scan that runs a second time will probably run again, so it is ended only once.
    ended: bool,
    rows: u8,
}

impl<K: Kind> Lazy<K> {
    /// # Safety
    ///
    /// `plan` and `model` are of kind `K`, and `table` and `index` are open for that plan.
    pub unsafe fn start(
        plan: *mut Plan,
        model: *mut PlanState,
        table: Relation,
        index: Relation,
        siblings: &mut Siblings,
    ) -> *mut PlanState {
        // SAFETY: The caller's promise. A node starts as zeros, and begins with its `ScanState`.
        unsafe {
            let this = sys::palloc0(size_of::<Self>()).cast::<Self>();
            let (scan, state) = (this.cast::<ScanState>(), this.cast::<PlanState>());
            (*state).type_ = K::TAG;
            (*state).plan = plan;
            (*state).state = (*model).state;
            (*state).ps_ResultTupleDesc = (*model).ps_ResultTupleDesc;
            sys::ExecSetExecProcNode(state, Some(Self::run));
            (*scan).ss_currentRelation = table;
            (*scan).ss_ScanTupleSlot = siblings.empty_slot;
            (*this).stock = (*model).ExecProcNodeReal;
            (*this).btree = (*(*index).rd_rel).relam == sys::BTREE_AM_OID;
            (*this).returns_as_read = K::returns_as_read(scan);

            // The parent compiles its expressions for the kind of slot that we will return.
            (*state).resultops = match (*this).returns_as_read {
                true => &raw const sys::TTSOpsBufferHeapTuple,
                false => &raw const sys::TTSOpsVirtual,
            };
            ((*state).resultopsset, (*state).resultopsfixed) = (true, true);

            *K::fields(this.cast()).index = index;
            let elder = siblings.youngest[usize::from(K::INDEX_ONLY)].cast::<Self>();
            super::keys::make::<K>(this.cast(), elder.cast(), siblings);
            if !elder.is_null() {
                (*elder).next = this;
            }
            siblings.youngest[usize::from(K::INDEX_ONLY)] = state;
            DEFERRED.add(1);
            state
        }
    }

    unsafe extern "C" fn run(state: *mut PlanState) -> *mut TupleTableSlot {
        let this = state.cast::<Self>();
        // SAFETY: `start` made the node, and the server's function gets it only once it is built.
        unsafe {
            if !(*this).built {
                let direction =
                    (*(*state).state).es_direction * K::planned((*state).plan).direction;
                if sys::index_getnext_tid(Self::begin(this), direction).is_null() {
                    Self::end_once(this);
                    return null_mut();
                }
                Self::build(this);
                // The server takes it back in `take_begun_scan`.
                let begun = K::fields(this.cast()).scan.replace(null_mut());
                (*this.cast::<ScanState>()).ss_currentScanDesc = begun.cast();
            } else if (*this).ended {
                // The server could begin the scan too, but would forget its pin on the visibility map.
                Self::begin(this);
            }
            (*this).rows = (*this).rows.saturating_add(1);
            if (*this).ended || (*this).rows == WATCHED_ROWS {
                super::hand_over(state, Self::run, (*this).stock);
            }
            let slot = (*this).stock.unwrap_unchecked()(state);
            if super::is_empty(slot) && (*this).rows < WATCHED_ROWS {
                Self::end_once(this);
            }
            slot
        }
    }

    /// The node's scan, ready to be read.
    unsafe fn begin(this: *mut Self) -> IndexScanDesc {
        let state = this.cast::<PlanState>();
        // SAFETY: The node is running. These are the calls that stock makes before its first row.
        unsafe {
            let fields = K::fields(this.cast());
            if *fields.runtime_key_count > 0 && !*fields.runtime_keys_ready {
                sys::ExecReScan(state);
                (*this).has_keys = true;
            }
            pg::check_for_interrupts();
            if (*fields.scan).is_null() {
                let (table, count) =
                    ((*this.cast::<ScanState>()).ss_currentRelation, *fields.key_count);
                let snapshot = (*(*state).state).es_snapshot;
                *fields.scan = sys::index_beginscan(
                    table,
                    *fields.index,
                    snapshot,
                    fields.instrument,
                    count,
                    0,
                );
                (**fields.scan).xs_want_itup = K::INDEX_ONLY;
                (*this).has_keys = false;
            }
            if !core::mem::replace(&mut (*this).has_keys, true) {
                sys::index_rescan(*fields.scan, *fields.keys, *fields.key_count, null_mut(), 0);
            }
            *fields.scan
        }
    }

    unsafe fn build(this: *mut Self) {
        let (scan, state) = (this.cast::<ScanState>(), this.cast::<PlanState>());
        // SAFETY: The node is running, in its query's memory context. An error restores the user.
        unsafe {
            // Privileges were checked at the start, and the user or the grants may have changed
            // since. Compiling the expressions that were accepted then runs nobody's code.
            let (mut user, mut security) = (0, 0);
            sys::GetUserIdAndSecContext(&mut user, &mut security);
            sys::SetUserIdAndSecContext(sys::BOOTSTRAP_SUPERUSERID, security);

            sys::ExecAssignExprContext((*state).state, state);
            K::make_slots(this.cast());
            sys::ExecInitResultTypeTL(state);
            if K::INDEX_ONLY {
                sys::ExecAssignScanProjectionInfoWithVarno(scan, sys::INDEX_VAR);
            } else if !(*this).returns_as_read {
                sys::ExecInitResultSlot(state, &raw const sys::TTSOpsVirtual);
                sys::ExecAssignProjectionInfo(state, (*state).scandesc);
            }
            (*state).qual = sys::ExecInitQual((*(*state).plan).qual, state);
            if !(*this).btree {
                *K::fields(this.cast()).recheck =
                    sys::ExecInitQual(K::planned((*state).plan).recheck, state);
            }

            sys::SetUserIdAndSecContext(user, security);
            (*this).built = true;
            BUILT.add(1);
        }
    }

    /// Gives the index's workspace up, for the next sibling to use while it is in the cache.
    unsafe fn end_once(this: *mut Self) {
        // SAFETY: The scan is exhausted, and whoever runs the node next begins a new one.
        unsafe {
            if !core::mem::replace(&mut (*this).ended, true) {
                let scan = K::fields(this.cast()).scan.replace(null_mut());
                if !((*this).btree && Self::inherit((*this).next, scan)) {
                    sys::index_endscan(scan);
                }
                ENDED_EARLY.add(1);
            }
        }
    }

    /// Aims an exhausted btree scan at `heir`'s index, which is less work than ending it and
    /// beginning another. It holds no buffer, and the rescan that follows resets the rest.
    unsafe fn inherit(heir: *mut Self, scan: IndexScanDesc) -> bool {
        // SAFETY: `heir` is null or a lazy sibling, so both tables are heaps.
        unsafe {
            if heir.is_null() || !(*heir).btree || (*heir).built || (*heir).ended {
                return false;
            }
            let fields = K::fields(heir.cast());
            let (index, table) = (*fields.index, (*heir.cast::<ScanState>()).ss_currentRelation);
            // Beginning a scan refuses an index that is being rebuilt.
            if !(*fields.scan).is_null()
                || *fields.key_count != (*scan).numberOfKeys
                || sys::ReindexIsProcessingIndex((*index).rd_id)
            {
                return false;
            }
            sys::RelationIncrementReferenceCount(index);
            sys::RelationDecrementReferenceCount((*scan).indexRelation);
            ((*scan).indexRelation, (*scan).xs_itupdesc) = (index, (*index).rd_att);
            ((*scan).heapRelation, (*(*scan).xs_heapfetch).rel) = (table, table);
            (*scan).instrument = fields.instrument;
            (*fields.scan, (*heir).has_keys) = (scan, false);
            true
        }
    }
}

/// An index scan has no table scan, so `run` borrows that field to pass its own scan on.
///
/// # Safety
///
/// `node` is an index scan or an index-only scan.
#[inline]
pub unsafe fn take_begun_scan(node: *mut ScanState) -> IndexScanDesc {
    // SAFETY: The caller's promise.
    unsafe { (&raw mut (*node).ss_currentScanDesc).replace(null_mut()).cast() }
}
