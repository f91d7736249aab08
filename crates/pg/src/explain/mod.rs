//! The output of `EXPLAIN`, to which features add their lines.

#[cfg(postgres_18)]
mod option;

use core::ffi::CStr;
use core::marker::PhantomData;
use core::ptr;

#[cfg(postgres_18)]
pub use option::{add_option, has_option};

use crate::executor::{Executor, PlanState};
use crate::node::List;
use crate::sys;

/// What `EXPLAIN (PG_AMAPI)` adds.
#[derive(Clone, Copy)]
pub struct Lines {
    /// To each node. The list has the plans above it, from the nearest on.
    pub for_node: fn(PlanState, List, Explain),
    /// Below the plan.
    pub for_plan: fn(Executor, Explain),
}

impl Lines {
    /// Nothing.
    pub const NONE: Self = Self { for_node: |_, _, _| (), for_plan: |_, _| () };
}

/// Does nothing, since `EXPLAIN` takes no option of an extension's before PostgreSQL 18.
#[cfg(not(postgres_18))]
pub fn add_option(_: &'static Lines) {}

/// Before PostgreSQL 18, sends a line that the option would have added as a `NOTICE`, if the statement is an `EXPLAIN`.
pub fn notice_in_place_of_option(label: &CStr, value: &CStr) {
    // SAFETY: Only this thread writes the variable, which is null or the portal that is running.
    let portal = unsafe { sys::ActivePortal.as_ref() };
    if cfg!(not(postgres_18)) && portal.is_some_and(|it| it.commandTag == sys::CMDTAG_EXPLAIN) {
        crate::error!(c"pg_amapi").notice(c"%s: %s", (label, value));
    }
}

/// An `ExplainState` that is within a node's or a plan's properties during `'a`.
#[derive(Clone, Copy)]
pub struct Explain<'a>(*mut sys::ExplainState, PhantomData<&'a ()>);

impl Explain<'_> {
    /// Wraps the output.
    ///
    /// # Safety
    ///
    /// The server is printing a node's or a plan's properties for as long as the result lasts.
    pub unsafe fn from_raw(output: *mut sys::ExplainState) -> Self {
        Self(output, PhantomData)
    }

    /// `ExplainPropertyText`.
    pub fn text(self, label: &CStr, value: &CStr) {
        // SAFETY: A property may be added now, and the server copies the strings.
        unsafe { sys::ExplainPropertyText(label.as_ptr(), value.as_ptr(), self.0) }
    }

    /// `ExplainPropertyUInteger`.
    pub fn count(self, label: &CStr, value: u32) {
        // SAFETY: A property may be added now, and the server copies the label.
        unsafe { sys::ExplainPropertyUInteger(label.as_ptr(), ptr::null(), value.into(), self.0) }
    }
}
