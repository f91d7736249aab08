//! One lazy scan, from its start to its end.

use core::ptr::null_mut;
use core::slice;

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
#[repr(C)]
pub struct Lazy<K> {
    node: K,
    /// The server's function for this kind of node.
    stock: sys::ExecProcNodeMtd,
    returns_as_read: bool,
    rechecks: bool,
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
        rechecks: bool,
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
            (*this).rechecks = rechecks;
            (*this).returns_as_read = K::returns_as_read(scan);

            // The parent compiles its expressions for the kind of slot that we will return.
            (*state).resultops = match (*this).returns_as_read {
                true => &raw const sys::TTSOpsBufferHeapTuple,
                false => &raw const sys::TTSOpsVirtual,
            };
            ((*state).resultopsset, (*state).resultopsfixed) = (true, true);

            let fields = K::fields(this.cast());
            *fields.index = index;
            sys::ExecIndexBuildScanKeys(
                state,
                index,
                K::planned(plan).keys,
                false,
                fields.keys,
                fields.key_count,
                fields.runtime_keys,
                fields.runtime_key_count,
                null_mut(),
                null_mut(),
            );
            if *fields.runtime_key_count > 0 {
                let keys =
                    slice::from_raw_parts(*fields.runtime_keys, *fields.runtime_key_count as usize);
                *fields.runtime_context = key_context(keys, (*state).state, siblings);
            }
            DEFERRED.add(1);
            state
        }
    }

    unsafe extern "C" fn run(state: *mut PlanState) -> *mut TupleTableSlot {
        let this = state.cast::<Self>();
        // SAFETY: `start` made the node, and the server's function gets it only once it is built.
        unsafe {
            if !(*this).built {
                if !Self::find_entry(this) {
                    Self::end_once(this);
                    return null_mut();
                }
                Self::build(this);
                // The server takes it back in `take_begun_scan`.
                let begun = K::fields(this.cast()).scan.replace(null_mut());
                (*this.cast::<ScanState>()).ss_currentScanDesc = begun.cast();
            }
            let slot = (*this).stock.unwrap_unchecked()(state);
            (*this).rows = (*this).rows.saturating_add(1);
            if slot.is_null() || u32::from((*slot).tts_flags) & sys::TTS_FLAG_EMPTY != 0 {
                Self::end_once(this);
            }
            // An extension may have put itself in between, and must stay there.
            let direct = (*state).ExecProcNode.map(|run| run as usize)
                == Some(Self::run as *const () as usize);
            if direct && ((*this).ended || (*this).rows >= WATCHED_ROWS) {
                (*state).ExecProcNode = (*this).stock;
            }
            slot
        }
    }

    /// Moves the scan to its first entry, if it has one.
    unsafe fn find_entry(this: *mut Self) -> bool {
        let state = this.cast::<PlanState>();
        // SAFETY: The node is running. These are the calls that stock makes before its first row.
        unsafe {
            let (fields, estate) = (K::fields(this.cast()), (*state).state);
            if *fields.runtime_key_count > 0 && !*fields.runtime_keys_ready {
                sys::ExecReScan(state);
            }
            pg::check_for_interrupts();
            if (*fields.scan).is_null() {
                let (table, count) =
                    ((*this.cast::<ScanState>()).ss_currentRelation, *fields.key_count);
                let snapshot = (*estate).es_snapshot;
                *fields.scan = sys::index_beginscan(
                    table,
                    *fields.index,
                    snapshot,
                    fields.instrument,
                    count,
                    0,
                );
                (**fields.scan).xs_want_itup = K::INDEX_ONLY;
                sys::index_rescan(*fields.scan, *fields.keys, count, null_mut(), 0);
            }
            let direction = (*estate).es_direction * K::planned((*state).plan).direction;
            !sys::index_getnext_tid(*fields.scan, direction).is_null()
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
            if (*this).rechecks {
                *K::fields(this.cast()).recheck =
                    sys::ExecInitQual(K::planned((*state).plan).recheck, state);
            }

            sys::SetUserIdAndSecContext(user, security);
            (*this).built = true;
            BUILT.add(1);
        }
    }

    /// Frees the index's workspace, for the next sibling to use while it is in the cache.
    unsafe fn end_once(this: *mut Self) {
        // SAFETY: The scan is exhausted, and whoever runs the node next begins a new one.
        unsafe {
            if !core::mem::replace(&mut (*this).ended, true) {
                K::end(this.cast());
                sys::index_endscan(K::fields(this.cast()).scan.replace(null_mut()));
                ENDED_EARLY.add(1);
            }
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

/// The context in which to compute `keys`. A rescan empties it, so siblings can share one only if
/// nothing of theirs stays in it.
///
/// # Safety
///
/// The keys are compiled, and `estate` is being started.
unsafe fn key_context(
    keys: &[sys::IndexRuntimeKeyInfo],
    estate: *mut sys::EState,
    siblings: &mut Siblings,
) -> *mut sys::ExprContext {
    // SAFETY: The caller's promise.
    unsafe {
        for key in keys {
            let key_type = sys::exprType((*key.key_expr).expr.cast());
            if key_type != siblings.by_value && !sys::get_typbyval(key_type) {
                return sys::CreateExprContext(estate);
            }
            siblings.by_value = key_type;
        }
        if siblings.key_context.is_null() {
            siblings.key_context = sys::CreateExprContext(estate);
        }
        siblings.key_context
    }
}
