//! What this session's other statements must see of a scan that has not ended, as under a cursor or around a function.
//!
//! Stock has a node for each partition, which has that open. So DDL on one fails, and `WHERE CURRENT OF` finds each one's node.

use core::cell::Cell;
use core::ffi::{c_char, c_int, c_void};
use core::iter::successors;
use core::ptr::{self, null, null_mut};

use pg::Local;
use pg::node;
use pg::sys::{self, PlanState, TupleTableSlot};

use super::Scan;

/// # Invariants
///
/// An entry is in the list only while its scan's memory and `owner` exist.
struct Entry {
    on_reset: sys::MemoryContextCallback,
    scan: *const Scan<'static>,
    /// What the scan has opened belongs to this.
    owner: sys::ResourceOwner,
    is_all_open: Cell<bool>,
    next: Cell<*const Entry>,
}

static FIRST: Local<*const Entry> = Local::new(null());
static IS_HOOKED: Local<bool> = Local::new(false);
static NEXT_UTILITY: Local<sys::ProcessUtility_hook_type> = Local::new(None);
static NEXT_START: Local<sys::ExecutorStart_hook_type> = Local::new(None);
static TID_SCAN: Local<sys::ExecProcNodeMtd> = Local::new(None);

/// # Safety
///
/// No scan ends, and no error is caught, while the entries are in use.
unsafe fn entries<'a>() -> impl Iterator<Item = &'a Entry> {
    // SAFETY: An entry lasts as long as it is in the list.
    unsafe { successors(FIRST.get().as_ref(), |it| it.next.get().as_ref()) }
}

/// # Safety
///
/// The scan's node is being started.
pub unsafe fn add(scan: &Scan) {
    extern "C" fn memory_reset(scan: *mut c_void) {
        remove_if(|entry| ptr::addr_eq(entry.scan, scan));
    }
    extern "C" fn owner_released(_: sys::ResourceReleasePhase, _: bool, _: bool, _: *mut c_void) {
        // SAFETY: Only this thread writes the variable, which is now the owner that is being released.
        remove_if(|entry| entry.owner == unsafe { sys::CurrentResourceOwner });
    }
    // SAFETY: Only this thread uses these variables. The two callbacks take the entry out before its memory or its owner goes.
    unsafe {
        if !IS_HOOKED.get() {
            sys::RegisterResourceReleaseCallback(Some(owner_released), null_mut());
            NEXT_UTILITY.set((&raw mut sys::ProcessUtility_hook).replace(Some(utility)));
            NEXT_START.set((&raw mut sys::ExecutorStart_hook).replace(Some(executor_start)));
            IS_HOOKED.set(true);
        }
        let address = ptr::from_ref(scan);
        let entry = ptr::from_mut(scan.context.alloc(Entry {
            on_reset: sys::MemoryContextCallback {
                func: Some(memory_reset),
                arg: address.cast_mut().cast(),
                next: null_mut(),
            },
            scan: address.cast(),
            owner: sys::CurrentResourceOwner,
            is_all_open: Cell::new(false),
            next: Cell::new(FIRST.get()),
        }));
        sys::MemoryContextRegisterResetCallback(scan.context.as_ptr(), &raw mut (*entry).on_reset);
        FIRST.set(entry);
    }
}

pub fn remove(scan: &Scan) {
    remove_if(|entry| ptr::addr_eq(entry.scan, scan));
}

fn remove_if(is_gone: impl Fn(&Entry) -> bool) {
    let mut last_kept: Option<&Entry> = None;
    // SAFETY: The server is not called meanwhile.
    for entry in unsafe { entries() } {
        match last_kept {
            _ if !is_gone(entry) => last_kept = Some(entry),
            Some(before) => before.next.set(entry.next.get()),
            None => FIRST.set(entry.next.get()),
        }
    }
}

/// Whether a utility statement is one of those that often run beside a cursor, and that change no table.
fn is_harmless(tag: sys::NodeTag) -> bool {
    matches!(
        tag,
        sys::T_FetchStmt
            | sys::T_ClosePortalStmt
            | sys::T_TransactionStmt
            | sys::T_VariableSetStmt
            | sys::T_CallStmt
    )
}

/// Has each scan open all its partitions before any DDL.
///
/// # Safety
///
/// As for `ProcessUtility_hook`.
unsafe extern "C" fn utility(
    statement: *mut sys::PlannedStmt,
    text: *const c_char,
    read_only: bool,
    context: sys::ProcessUtilityContext,
    parameters: sys::ParamListInfo,
    environment: *mut sys::QueryEnvironment,
    receiver: *mut sys::DestReceiver,
    completion: *mut sys::QueryCompletion,
) {
    // SAFETY: Opening a relation ends no scan. After an error, whoever catches it restores the resource owner.
    unsafe {
        let is_harmless = || is_harmless(node::tag((*statement).utilityStmt));
        for entry in entries().filter(|it| !it.is_all_open.get() && !is_harmless()) {
            let (scan, owner) =
                (&*entry.scan, (&raw mut sys::CurrentResourceOwner).replace(entry.owner));
            scan.partitions.keep_open();
            for &leaf in scan.survivors {
                scan.partitions.open_indexes(scan.partitions.open(leaf as usize));
            }
            sys::CurrentResourceOwner = owner;
            entry.is_all_open.set(true);
        }
        let next = NEXT_UTILITY.get().unwrap_or(sys::standard_ProcessUtility);
        next(statement, text, read_only, context, parameters, environment, receiver, completion);
    }
}

/// # Safety
///
/// As for `ExecutorStart_hook`.
unsafe extern "C" fn executor_start(query: *mut sys::QueryDesc, flags: c_int) {
    // SAFETY: The next hook takes the arguments that ours was given, and starts the query's nodes.
    unsafe {
        NEXT_START.get().unwrap_or(sys::standard_ExecutorStart)(query, flags);
        if !FIRST.get().is_null()
            && ((*query).operation != sys::CMD_SELECT || (*(*query).plannedstmt).hasModifyingCTE)
        {
            wrap_tid_scans((*query).planstate, null_mut());
        }
    }
}

/// # Safety
///
/// `node` has been started, and has not run.
unsafe extern "C" fn wrap_tid_scans(node: *mut PlanState, _: *mut c_void) -> bool {
    // SAFETY: The server calls `ExecProcNodeReal` when the node first runs, which is the same function for every TID scan.
    unsafe {
        let ours: unsafe extern "C" fn(_) -> _ = current_of;
        let is_wrapped = (*node).ExecProcNodeReal.is_some_and(|it| ptr::fn_addr_eq(it, ours));
        if !is_wrapped && node::cast::<sys::TidScanState>(node).is_some_and(|it| it.tss_isCurrentOf)
        {
            TID_SCAN.set((*node).ExecProcNodeReal.replace(ours));
        }
        sys::amapi_shim_walk_states(node, Some(wrap_tid_scans))
    }
}

/// Has each of our nodes look like a scan of the one partition that this TID scan will ask its cursor about.
///
/// # Safety
///
/// `node` is a TID scan that `wrap_tid_scans` has wrapped.
unsafe extern "C" fn current_of(node: *mut PlanState) -> *mut TupleTableSlot {
    // SAFETY: Only `execCurrentOf` reads the relation of a node of ours once that has started, and only after this has set it. Both
    // slots last as long as the node, whose slot 15 and 16 clear as it ends.
    unsafe {
        let partition = (*node.cast::<sys::ScanState>()).ss_currentRelation;
        let oid = (*partition).rd_id;
        for scan in entries().map(|it| &*it.scan) {
            let (is_ours, row) = (scan.plan.leaves.contains(&oid), scan.current.get());
            let is_there = row.as_ref().is_some_and(|it| it.tts_tableOid == oid);
            (*scan.node).ss.ss_currentRelation = if is_ours { partition } else { null_mut() };
            (*scan.node).ss.ss_ScanTupleSlot = if is_there { row } else { scan.empty_slot };
        }
        TID_SCAN.get().expect("the scan has been wrapped")(node)
    }
}
