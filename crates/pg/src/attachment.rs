//! Values that belong to a memory context, such as a cached plan's, and that are found through it.
//!
//! The executor is not told which `CachedPlan` it runs. No struct on the way can get a field for that,
//! since extensions allocate `QueryDesc` and `PlannedStmt` too. But a plan's nodes lead to its memory
//! context, and a value can hang among that context's reset callbacks.

use core::ffi::c_void;
use core::iter::successors;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use crate::memory::{Context, InContext};
use crate::sys;

/// A static that names one kind of value, of which a memory context has at most one.
///
/// # Invariants
///
/// A callback whose argument is this static's address begins an `Attached<T::For>` for the context that lists it.
pub struct Attachment<T> {
    /// Gives each static an address of its own.
    _byte: u8,
    _values: PhantomData<fn(T) -> T>,
}

#[repr(C)]
struct Attached<T> {
    callback: sys::MemoryContextCallback,
    value: T,
}

impl<T: InContext> Attachment<T> {
    /// For a static.
    #[expect(clippy::new_without_default, reason = "only a static is of use")]
    pub const fn new() -> Self {
        Self { _byte: 0, _values: PhantomData }
    }

    fn name(&'static self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// Gives `context` its value.
    pub fn add<'m>(&'static self, context: Context<'m>, value: T::For<'m>) -> &'m T::For<'m> {
        extern "C" fn nothing(_: *mut c_void) {}
        let callback = sys::MemoryContextCallback {
            func: Some(nothing),
            arg: self.name(),
            next: ptr::null_mut(),
        };
        let attached = ptr::from_mut(context.alloc(Attached { callback, value }));
        // SAFETY: The callback lasts as long as the context that lists it, and the server writes only to that field.
        unsafe {
            sys::MemoryContextRegisterResetCallback(context.as_ptr(), attached.cast());
            &(*attached).value
        }
    }

    /// The value of `context`, if it has one.
    pub fn find<'m>(&'static self, context: Context<'m>) -> Option<&'m T::For<'m>> {
        // SAFETY: A context's callbacks last until it is reset, and one with our name begins that context's value.
        unsafe {
            let first = NonNull::new((*context.as_ptr()).reset_cbs);
            let mut all = successors(first, |it| NonNull::new(it.as_ref().next));
            let ours = all.find(|callback| callback.as_ref().arg == self.name())?;
            Some(&(*ours.cast::<Attached<T::For<'m>>>().as_ptr()).value)
        }
    }
}
