//! The output of `EXPLAIN`, to which features add their lines.

use core::ffi::CStr;
use core::marker::PhantomData;
use core::ptr;

use crate::sys;

/// The output of `EXPLAIN`, in any format.
///
/// # Invariants
///
/// It is within a node's or a plan's properties for `'a`.
#[derive(Clone, Copy)]
pub struct Explain<'a>(*mut sys::ExplainState, PhantomData<&'a ()>);

impl Explain<'_> {
    /// Wraps the output.
    ///
    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn from_raw(output: *mut sys::ExplainState) -> Self {
        Self(output, PhantomData)
    }

    /// Adds a property that is text.
    pub fn text(self, label: &CStr, value: &CStr) {
        // SAFETY: The invariant.
        unsafe { sys::ExplainPropertyText(label.as_ptr(), value.as_ptr(), self.0) }
    }

    /// Adds a property that is a number.
    pub fn count(self, label: &CStr, value: u32) {
        // SAFETY: The invariant.
        unsafe { sys::ExplainPropertyUInteger(label.as_ptr(), ptr::null(), value.into(), self.0) }
    }
}
