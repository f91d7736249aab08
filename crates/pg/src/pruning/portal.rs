//! A portal that has its plan, but has not started it.

use core::ffi::c_void;
use core::marker::PhantomData;
use core::ptr::null_mut;

use super::cached::Plan;
use crate::{Local, sys};

/// A portal of the extended protocol.
///
/// # Invariants
///
/// It is not dropped during `'a`.
#[derive(Clone, Copy, PartialEq)]
pub struct Portal<'a>(sys::Portal, PhantomData<&'a ()>);

impl<'a> Portal<'a> {
    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn from_raw(portal: sys::Portal) -> Self {
        Self(portal, PhantomData)
    }

    /// Its plan, if that is yet to be started.
    pub fn waiting_plan(self) -> Option<Plan<'a>> {
        // SAFETY: The invariant. A portal that is ready holds a reference to its plan.
        unsafe {
            let it = &*self.0;
            let waits = it.status == sys::PORTAL_READY && it.queryDesc.is_null() && it.atStart;
            (waits && !it.cplan.is_null()).then(|| Plan::from_raw(it.cplan))
        }
    }
}

/// The one portal that is [remembered](Bound::remember), or null. It is in that portal's memory.
static LAST: Local<*mut Bound> = Local::new(null_mut());

/// A portal, and the prepared statement that it was bound from.
///
/// # Invariants
///
/// Neither has been dropped.
#[derive(Clone, Copy)]
pub struct Bound {
    portal: sys::Portal,
    source: *mut sys::CachedPlanSource,
    is_generic: bool,
    loaded: sys::TimestampTz,
    callback: sys::MemoryContextCallback,
}

impl Bound {
    /// Keeps the two for [`take`](Self::take), unless the portal is dropped first.
    ///
    /// # Safety
    ///
    /// `portal` has just been bound from `source`. `take` is called before anything that could drop the
    /// latter, and its result is used at once.
    pub unsafe fn remember(portal: Portal, source: *mut sys::CachedPlanSource) {
        extern "C" fn dropped(bound: *mut c_void) {
            if LAST.get() == bound.cast() {
                LAST.set(null_mut());
            }
        }
        // SAFETY: The caller's promise. The callback lasts as long as the context that lists it.
        unsafe {
            let context = (*portal.0).portalContext;
            let this = sys::MemoryContextAlloc(context, size_of::<Self>()).cast::<Self>();
            let callback = sys::MemoryContextCallback {
                func: Some(dropped),
                arg: this.cast(),
                next: null_mut(),
            };
            let is_generic = (*portal.0).cplan == (*source).gplan;
            this.write(Self {
                portal: portal.0,
                source,
                is_generic,
                loaded: sys::PgReloadTime,
                callback,
            });
            sys::MemoryContextRegisterResetCallback(context, &raw mut (*this).callback);
            LAST.set(this);
        }
    }

    /// Calls `use_it` with what was remembered, if anything, and forgets it.
    #[inline]
    pub fn take(use_it: impl FnOnce(&Self)) {
        // SAFETY: It is cleared when its memory goes.
        if let Some(&this) = unsafe { LAST.get().as_ref() } {
            LAST.set(null_mut());
            use_it(&this);
        }
    }

    /// The portal.
    pub fn portal(&self) -> Portal<'_> {
        Portal(self.portal, PhantomData)
    }

    /// Whether the configuration has been read again since the portal was bound.
    pub fn was_reloaded(&self) -> bool {
        // SAFETY: One thread.
        self.loaded != unsafe { sys::PgReloadTime }
    }

    /// Has the server choose the portal's plan again, right after `announce`, if that is still waiting.
    /// The statement's counts and costs are as if it had done so only once.
    pub fn bind_again(&self, announce: impl FnOnce()) {
        let Some(old) = self.portal().waiting_plan() else { return };
        // SAFETY: The invariants. A portal that is ready is in a transaction that has not failed, and
        // one that has not been started runs whichever statements it then has.
        unsafe {
            let (portal, source) = (self.portal, self.source);
            if self.is_generic {
                (*source).num_generic_plans -= 1;
            } else {
                let count = (*source).num_custom_plans;
                (*source).total_custom_cost *= (count - 1) as f64 / count as f64;
                (*source).num_custom_plans -= 1;
            }
            sys::PushActiveSnapshot(sys::GetTransactionSnapshot());
            announce();
            let new = sys::GetCachedPlan(source, (*portal).portalParams, null_mut(), null_mut());
            ((*portal).cplan, (*portal).stmts) = (new, (*new).stmt_list);
            sys::ReleaseCachedPlan(old.0, null_mut());
            sys::PopActiveSnapshot();
        }
    }
}
