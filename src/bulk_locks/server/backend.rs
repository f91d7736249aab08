//! A backend's array, and the lock manager as the protocol needs it.

use core::cell::UnsafeCell;

use pg::relation;
use pg::shared::{Shareable, Shared};
use pg::sys::{self, Oid, PGPROC};
use pg_amapi_table::bulk::{self, ArrayOwner, Lock, LockArray, LockManager, Owner, Span};

const _: () = assert!(bulk::MAX_HOLDS == sys::MAX_BULK_LOCK_OWNERS as usize);

struct SharedSpan(Span);
struct SharedArray(UnsafeCell<LockArray>);

// SAFETY: A span is one atomic, and zero is the empty span.
unsafe impl Shareable for SharedSpan {}
// SAFETY: All zeros is an empty array.
unsafe impl Shareable for SharedArray {}
// SAFETY: An array is only reached under its backend's `fpInfoLock`.
unsafe impl Sync for SharedArray {}

/// Both are by `ProcNumber`. The spans lie apart so that a strong locker touches few pages.
static SPANS: Shared<SharedSpan> = Shared::new(max_backends);
static ARRAYS: Shared<SharedArray> = Shared::new(max_backends);

fn max_backends() -> usize {
    // SAFETY: The postmaster sets it once, before it asks for shared memory.
    unsafe { sys::MaxBackends as usize }
}

pub fn reserve() {
    SPANS.reserve(c"pg_amapi bulk lock spans");
    ARRAYS.reserve(c"pg_amapi bulk locks");
}

/// `CurrentResourceOwner`.
pub fn current_owner() -> Owner {
    // SAFETY: Only this thread writes it.
    let owner = unsafe { sys::CurrentResourceOwner };
    assert!(!owner.is_null());
    owner.expose_provenance()
}

/// A process that can run queries.
///
/// # Invariants
///
/// `number` is its `ProcNumber`, and `span` is that element of [`SPANS`].
#[derive(Clone, Copy)]
pub struct Backend {
    number: usize,
    span: &'static Span,
}

impl Backend {
    /// An auxiliary process is none, and nor is any process while the system catalogs are bootstrapped.
    pub fn new(number: sys::ProcNumber) -> Option<Self> {
        Some(Self { number: number as usize, span: &SPANS.get().get(number as usize)?.0 })
    }

    /// This process.
    pub fn me() -> Option<Self> {
        // SAFETY: Only this thread writes it.
        Self::new(unsafe { sys::MyProcNumber })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        SPANS.get().iter().enumerate().map(|(number, span)| Self { number, span: &span.0 })
    }

    pub(super) fn proc(self) -> *mut PGPROC {
        // SAFETY: `allProcs` has an element for every `ProcNumber`, and never moves.
        unsafe { (*sys::ProcGlobal).allProcs.add(self.number) }
    }

    /// The modes in which it holds a relation in bulk.
    ///
    /// # Safety
    ///
    /// The caller holds its `fpInfoLock`.
    pub unsafe fn modes(self, database: Oid, relation: Oid) -> sys::LOCKMASK {
        if !self.span.contains(relation) {
            return 0;
        }
        // SAFETY: Nobody changes the array while the caller holds the lock.
        unsafe { &*ARRAYS.get()[self.number].0.get() }.modes(database, relation) as sys::LOCKMASK
    }

    /// Transfers its locks on a relation to the main lock table. False means that this is full.
    pub fn transfer(self, database: Oid, relation: Oid) -> bool {
        bulk::transfer(&self, database, relation, |lock| {
            // SAFETY: `transfer` calls this under the backend's `fpInfoLock`, for a lock that it holds.
            unsafe { sys::TransferBulkLock(self.proc(), lock.relation, lock.mode.into()) }
        })
    }
}

impl ArrayOwner for Backend {
    fn span(&self) -> &Span {
        self.span
    }

    fn with_array<R>(&self, change: impl FnOnce(&mut LockArray) -> R) -> R {
        // SAFETY: The exclusive lock makes this the only reference: a nested call would wait forever. If an error
        // jumps out of `change`, the server releases the lock.
        unsafe {
            let lock = &raw mut (*self.proc()).fpInfoLock;
            sys::LWLockAcquire(lock, sys::LW_EXCLUSIVE);
            let result = change(&mut *ARRAYS.get()[self.number].0.get());
            sys::LWLockRelease(lock);
            result
        }
    }
}

/// This process, as the holder of bulk locks.
///
/// # Invariants
///
/// `strong_counts` is the server's array of `NUM_STRONG_LOCK_COUNTS` counts, in shared memory.
pub struct Holder {
    backend: Backend,
    strong_counts: *const u32,
}

impl Holder {
    pub fn new(me: Backend) -> Self {
        // SAFETY: The lock manager's shared memory exists before ours.
        Self { backend: me, strong_counts: unsafe { sys::GetStrongLockCounts() } }
    }

    fn local_lock(&self, lock: Lock) -> Option<&sys::LOCALLOCK> {
        // SAFETY: It takes any lock. The callers read the entry at once.
        unsafe { sys::FindLocalRelationLock(lock.relation, lock.mode.into()).as_ref() }
    }
}

impl ArrayOwner for Holder {
    fn span(&self) -> &Span {
        self.backend.span
    }

    fn with_array<R>(&self, change: impl FnOnce(&mut LockArray) -> R) -> R {
        self.backend.with_array(change)
    }
}

impl LockManager for Holder {
    fn database(&self) -> Oid {
        // SAFETY: Only this thread writes it.
        unsafe { sys::MyDatabaseId }
    }

    fn has_strong_lockers(&self, counter: u16) -> bool {
        let index = usize::from(counter) % sys::NUM_STRONG_LOCK_COUNTS as usize;
        // SAFETY: The index is within the array. The server too reads a count without its spinlock.
        unsafe { self.strong_counts.add(index).read_volatile() != 0 }
    }

    fn holds_ordinary(&self, lock: Lock) -> bool {
        self.local_lock(lock).is_some()
    }

    fn has_cleared_ordinary(&self, lock: Lock) -> bool {
        self.local_lock(lock).is_some_and(|local| local.lockCleared)
    }

    fn lock(&self, lock: Lock, may_wait: bool) -> bool {
        relation::lock_or_try(lock.relation, lock.mode.into(), may_wait)
    }

    fn accept_invalidations(&self) {
        pg::injection_point(c"pg-amapi-bulk-locks-granted");
        relation::accept_invalidations();
    }

    fn regrant(&self, lock: Lock) -> bool {
        // SAFETY: The protocol calls this under our `fpInfoLock`, for a lock that only the array has.
        unsafe { sys::RegrantBulkLock(lock.relation, lock.mode.into()) }
    }

    fn release_transferred(&self, lock: Lock) {
        // SAFETY: The protocol calls this once for a lock of ours that is in the main lock table.
        unsafe { sys::ReleaseTransferredBulkLock(lock.relation, lock.mode.into()) }
    }
}
