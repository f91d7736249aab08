//! The bindings to the server, and the safe wrappers that more than one feature uses.
//!
//! # Rules
//!
//! **One thread.** Like the rest of the backend, our exports are called only from a server
//! process's main thread, outside signal handlers, once its memory contexts exist. That is the
//! safety contract of every export, and what makes the safe wrappers in this crate sound. The one
//! handler of ours, in the module's `timer.rs`, says why it may be an exception. Safe code has no way to
//! break the rule: what goes into a server cannot link std, and so cannot start a thread. No handle
//! is `Send`, and the statics are atomic. A server with assertions also checks the rule.
//!
//! **Errors jump.** `ereport(ERROR)` is a `longjmp`, and almost any call into the server can raise
//! one. So no frame holds a value with a destructor across such a call, and no state is left
//! half-updated across one. `sigsetjmp` is called from C only.
//!
//! **Calls come back.** An error or an exit runs callbacks, which may be ours. So state lives in a
//! [`Local`] or an [`Exclusive`], never in a `static mut`.

#![no_std]

pub mod abi;
pub mod attachment;
mod counter;
pub mod error;
#[cfg(feature = "patched")]
pub mod executor;
#[cfg(feature = "patched")]
pub mod explain;
mod feature;
pub mod kernel;
#[cfg(feature = "patched")]
pub mod list;
mod local;
pub mod memory;
pub mod monitor;
#[cfg(feature = "patched")]
pub mod relation;
#[cfg(panic = "abort")]
mod runtime;
#[cfg(feature = "patched")]
pub mod set;
pub mod setting;
pub mod shared;
pub mod sys;
pub mod syscache;

pub use counter::Counter;
pub use feature::Feature;
pub use local::{Exclusive, Local, Word};

/// The release, which the library and the module share.
pub const VERSION: &core::ffi::CStr = error::c_str(concat!(env!("CARGO_PKG_VERSION"), "\0"));

/// `CHECK_FOR_INTERRUPTS`.
#[inline]
pub fn check_for_interrupts() {
    // SAFETY: A signal handler sets the flag, and the function may be called wherever errors may jump.
    unsafe {
        if (&raw const sys::InterruptPending).read_volatile() != 0 {
            sys::ProcessInterrupts();
        }
    }
}

/// Whether `object_access_hook` is set, as by pgaudit or sepgsql.
#[inline]
pub fn is_audited() -> bool {
    // SAFETY: One thread.
    unsafe { sys::object_access_hook }.is_some()
}

/// `INJECTION_POINT`, at which a test can stop a server that was built to allow that.
#[cfg(feature = "patched")]
#[inline]
pub fn injection_point(name: &'static core::ffi::CStr) {
    if sys::AMAPI_SHIM_INJECTION_POINTS {
        // SAFETY: The name is static.
        unsafe { sys::InjectionPointRun(name.as_ptr(), core::ptr::null_mut()) }
    }
}
