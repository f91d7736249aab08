//! Values that belong to a cached plan, and that the executor must find.
//!
//! The executor is not told which `CachedPlan` it runs. No struct on the way can get a field for that,
//! since extensions allocate `QueryDesc` and `PlannedStmt` too. But a plan's nodes lead to its memory
//! context, and a value can hang among that context's reset callbacks.

use core::ffi::c_void;
use core::iter::successors;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use crate::sys::{self, MemoryContext};

/// A static that names one kind of value, of which a memory context has at most one.
///
/// # Invariants
///
/// A callback whose argument is this static's address begins an `Attached<T>`.
pub struct Attachment<T> {
    /// Gives each static an address of its own.
    _byte: u8,
    _values: PhantomData<fn() -> T>,
}

#[repr(C)]
struct Attached<T> {
    callback: sys::MemoryContextCallback,
    value: T,
}

impl<T> Attachment<T> {
    /// For a static.
    #[expect(clippy::new_without_default, reason = "only a static is of use")]
    pub const fn new() -> Self {
        Self { _byte: 0, _values: PhantomData }
    }

    fn name(&'static self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// Gives `context` its value.
    ///
    /// # Safety
    ///
    /// `context` is not reset during `'a`.
    pub unsafe fn add<'a>(&'static self, context: MemoryContext, value: T) -> &'a T {
        const { assert!(!core::mem::needs_drop::<T>() && align_of::<T>() <= 8) };
        extern "C" fn nothing(_: *mut c_void) {}
        let callback = sys::MemoryContextCallback {
            func: Some(nothing),
            arg: self.name(),
            next: ptr::null_mut(),
        };
        // SAFETY: The caller's promise, and the value lasts as long as the context that lists it.
        unsafe {
            let attached =
                sys::MemoryContextAlloc(context, size_of::<Attached<T>>()).cast::<Attached<T>>();
            attached.write(Attached { callback, value });
            sys::MemoryContextRegisterResetCallback(context, attached.cast());
            &(*attached).value
        }
    }

    /// The value of `context`, if it has one.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add).
    #[inline]
    pub unsafe fn find<'a>(&'static self, context: MemoryContext) -> Option<&'a T> {
        // SAFETY: The caller's promise, and the invariant.
        unsafe {
            let mut all =
                successors(NonNull::new((*context).reset_cbs), |it| NonNull::new(it.as_ref().next));
            let ours = all.find(|callback| callback.as_ref().arg == self.name())?;
            Some(&(*ours.cast::<Attached<T>>().as_ptr()).value)
        }
    }
}
