//! The bindings to PostgreSQL 15 to 18, and the safe wrappers that more than one feature uses.
//!
//! What differs between those versions is in `versions.c`. What only 18 has is behind `cfg(postgres_18)`.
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
//!
//! **Memory has an owner.** Whatever is allocated with `palloc` borrows its [`memory::Context`]. Only an export,
//! which knows why the server has called it, may say how long a context lasts.

#![no_std]

pub mod attachment;
pub mod bitmapset;
pub mod call;
mod counter;
pub mod error;
pub mod executor;
pub mod explain;
pub mod expression;
pub mod extensible;
#[cfg(postgres_18)]
mod initial_pruning;
pub mod kernel;
mod local;
pub mod memory;
pub mod monitor;
pub mod node;
pub mod partition;
pub mod pg_index;
pub mod recent;
pub mod relation;
#[cfg(panic = "abort")]
mod runtime;
pub mod setting;
pub mod shared;
pub mod snapshot;
pub mod sys;
pub mod syscache;
pub mod tuple_desc;

pub use counter::Counter;
pub use local::{Exclusive, Local, Word};

/// The release, which the library and the module share.
pub const VERSION: &core::ffi::CStr = error::c_str(concat!(env!("CARGO_PKG_VERSION"), "\0"));

/// `CHECK_FOR_INTERRUPTS`.
pub fn check_for_interrupts() {
    // SAFETY: A signal handler sets the flag, and the function may be called wherever errors may jump.
    unsafe {
        if (&raw const sys::InterruptPending).read_volatile() != 0 {
            sys::ProcessInterrupts();
        }
    }
}

/// Whether `object_access_hook` is set, as by pgaudit or sepgsql.
pub fn is_audited() -> bool {
    // SAFETY: Only this thread writes the variable.
    unsafe { sys::object_access_hook }.is_some()
}

/// `IsParallelWorker`.
pub fn is_parallel_worker() -> bool {
    // SAFETY: The variable is set once, as the process starts.
    unsafe { sys::ParallelWorkerNumber >= 0 }
}

/// `INJECTION_POINT`, at which a test can stop a server that was built to allow that.
#[cfg(feature = "patched")]
pub fn injection_point(name: &'static core::ffi::CStr) {
    if sys::AMAPI_SHIM_INJECTION_POINTS {
        // SAFETY: The name is static.
        unsafe { sys::InjectionPointRun(name.as_ptr(), core::ptr::null_mut()) }
    }
}
