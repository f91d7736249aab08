//! Catching an error without a subtransaction.

use pg::sys;

/// What `compute` returns, or nothing if it raises an error about a value, a name or a privilege.
///
/// # Safety
///
/// There is no subtransaction, so `compute` must hold nothing but memory where it can raise those. That
/// is true of the server's own functions on simple types, and of no user's function.
pub unsafe fn attempt<T: Copy, F: Fn() -> T + Copy>(compute: F) -> Option<T> {
    /// # Safety
    ///
    /// `call` points to such a pair.
    unsafe extern "C" fn run<T, F: Fn() -> T>(call: *mut core::ffi::c_void) {
        // SAFETY: The caller's promise.
        let (compute, result) = unsafe { &mut *call.cast::<(F, Option<T>)>() };
        *result = Some(compute());
    }
    let mut call = (compute, None);
    // SAFETY: The pair outlasts the call, and has no destructor for an error to skip. The caller
    // vouches for the rest.
    unsafe { sys::amapi_shim_attempt(Some(run::<T, F>), (&raw mut call).cast()) };
    call.1
}
