//! A portal that has its plan, but has not started it.

use core::ffi::c_void;
use core::ptr::null_mut;

use super::cached::Plan;
use pg::{Local, sys};

/// Tells portals apart, and gives no access to one.
#[derive(Clone, Copy, PartialEq)]
pub struct PortalId(pub usize);

/// Its plan, if that is yet to be started.
///
/// # Safety
///
/// The portal is not dropped, and keeps its plan, during `'a`.
unsafe fn waiting_plan<'a>(portal: sys::Portal) -> Option<Plan<'a>> {
    // SAFETY: The caller's promise. A portal that is ready holds a reference to its plan.
    unsafe {
        let it = &*portal;
        let waits = it.status == sys::PORTAL_READY && it.queryDesc.is_null() && it.atStart;
        (waits && !it.cplan.is_null()).then(|| Plan::from_raw(it.cplan))
    }
}

/// The one portal that is [remembered](Bound::remember), or null. It is in that portal's memory.
static LAST: Local<*mut Record> = Local::new(null_mut());

#[derive(Clone, Copy)]
struct Record {
    portal: sys::Portal,
    source: *mut sys::CachedPlanSource,
    is_generic: bool,
    loaded: sys::TimestampTz,
    callback: sys::MemoryContextCallback,
}

/// A portal, and the prepared statement that it was bound from.
///
/// # Invariants
///
/// Neither is dropped during `'a`.
pub struct Bound<'a>(&'a Record);

impl Bound<'_> {
    /// Keeps the two for [`take`](Self::take) if the portal's plan waits and is `wanted`, until the portal
    /// is dropped.
    ///
    /// # Safety
    ///
    /// `portal` has just been bound from `source`. `take` is called before anything that could drop the
    /// latter.
    pub unsafe fn remember(
        portal: sys::Portal,
        source: *mut sys::CachedPlanSource,
        wanted: impl FnOnce(Plan) -> bool,
    ) {
        extern "C" fn dropped(bound: *mut c_void) {
            if LAST.get() == bound.cast() {
                LAST.set(null_mut());
            }
        }
        // SAFETY: The caller's promise. The callback lasts as long as the context that lists it.
        unsafe {
            if !waiting_plan(portal).is_some_and(wanted) {
                return;
            }
            let context = (*portal).portalContext;
            let this = sys::MemoryContextAlloc(context, size_of::<Record>()).cast::<Record>();
            let callback = sys::MemoryContextCallback {
                func: Some(dropped),
                arg: this.cast(),
                next: null_mut(),
            };
            let is_generic = (*portal).cplan == (*source).gplan;
            this.write(Record { portal, source, is_generic, loaded: sys::PgReloadTime, callback });
            sys::MemoryContextRegisterResetCallback(context, &raw mut (*this).callback);
            LAST.set(this);
        }
    }

    /// Calls `use_it` with what was remembered, if anything, and forgets it.
    #[inline]
    pub fn take(use_it: impl FnOnce(Bound)) {
        // SAFETY: It is cleared when its memory goes.
        if let Some(&this) = unsafe { LAST.get().as_ref() } {
            LAST.set(null_mut());
            use_it(Bound(&this));
        }
    }

    pub fn portal(&self) -> PortalId {
        PortalId(self.0.portal.addr())
    }

    /// The portal's plan, if that is yet to be started.
    pub fn waiting_plan(&self) -> Option<Plan<'_>> {
        // SAFETY: The invariant. Only `bind_again` replaces the plan, and that takes `self`.
        unsafe { waiting_plan(self.0.portal) }
    }

    /// Whether the configuration has been read again since the portal was bound.
    pub fn was_reloaded(&self) -> bool {
        // SAFETY: One thread.
        self.0.loaded != unsafe { sys::PgReloadTime }
    }

    /// Has the server choose the portal's plan again if that is still waiting, to run `at_once` or not.
    /// The statement's counts and costs are as if it had done so only once.
    pub fn bind_again(self, at_once: bool) {
        let Some(old) = self.waiting_plan() else { return };
        let use_ = if at_once { sys::CACHED_PLAN_RUN_AT_ONCE } else { sys::CACHED_PLAN_ANY_USE };
        // SAFETY: The invariants. A portal that is ready is in a transaction that has not failed, and
        // one that has not been started runs whichever statements it then has.
        unsafe {
            let (portal, source) = (self.0.portal, self.0.source);
            if self.0.is_generic {
                (*source).num_generic_plans -= 1;
            } else {
                let count = (*source).num_custom_plans;
                (*source).total_custom_cost *= (count - 1) as f64 / count as f64;
                (*source).num_custom_plans -= 1;
            }
            sys::PushActiveSnapshot(sys::GetTransactionSnapshot());
            let new = sys::GetCachedPlanExtended(
                source,
                (*portal).portalParams,
                null_mut(),
                null_mut(),
                use_,
            );
            ((*portal).cplan, (*portal).stmts) = (new, (*new).stmt_list);
            sys::ReleaseCachedPlan(old.0, null_mut());
            sys::PopActiveSnapshot();
        }
    }
}
