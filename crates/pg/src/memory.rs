//! Memory contexts.

use crate::sys::{self, MemoryContext};

/// `CurrentMemoryContext`.
#[inline]
pub fn current() -> MemoryContext {
    // SAFETY: One thread.
    unsafe { sys::CurrentMemoryContext }
}

/// `TopMemoryContext`.
#[inline]
pub fn top() -> MemoryContext {
    // SAFETY: One thread.
    unsafe { sys::TopMemoryContext }
}
