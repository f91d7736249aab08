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

/// The first `count` of these, in the current memory context.
pub fn collect<'a, T: Copy>(count: usize, items: impl Iterator<Item = T>) -> &'a mut [T] {
    collect_in(current(), count, items)
}

/// The same in another context.
#[expect(clippy::not_unsafe_ptr_arg_deref, reason = "a context is an opaque handle")]
pub fn collect_in<'a, T: Copy>(
    context: MemoryContext,
    count: usize,
    items: impl Iterator<Item = T>,
) -> &'a mut [T] {
    const { assert!(align_of::<T>() <= 8) };
    // SAFETY: The new memory has room for so many, and is aligned. It outlasts the call from the server.
    unsafe {
        let start =
            sys::MemoryContextAlloc(context, count.saturating_mul(size_of::<T>())).cast::<T>();
        let written =
            items.take(count).enumerate().map(|(at, item)| start.add(at).write(item)).count();
        core::slice::from_raw_parts_mut(start, written)
    }
}
