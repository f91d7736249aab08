//! Catching an error without a subtransaction.

use pg::sys;

/// What `compute` returns, or nothing if it raises an error about a value, a name or a privilege.
///
/// # Safety
///
/// There is no subtransaction, so `compute` must hold nothing but memory where it can raise those. That
/// is true of the server's own functions on simple types, and of no user's function.
pub unsafe fn attempt<T: Copy>(compute: impl Fn() -> T + Copy) -> Option<T> {
    // SAFETY: Memory needs no cleaning up.
    unsafe {
        pg::error::catching(compute, |function, argument| {
            sys::amapi_shim_attempt(function, argument)
        })
    }
}
