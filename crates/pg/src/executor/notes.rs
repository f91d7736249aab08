//! Values that belong to a struct of the server's, which has no field for them.

use core::ffi::c_void;
use core::iter::successors;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use super::query::Node;
use crate::sys;

/// A static that names one kind of value.
///
/// A note hangs among the reset callbacks of its owner's memory context, so it is gone when the owner
/// is, also after an error.
///
/// # Invariants
///
/// A callback whose argument is this static's address begins a `Note<T>`.
pub struct Notes<T> {
    /// Gives each static an address of its own.
    _byte: u8,
    _values: PhantomData<fn() -> T>,
}

#[repr(C)]
struct Note<T> {
    callback: sys::MemoryContextCallback,
    owner: *mut c_void,
    value: T,
}

impl<T: Default> Notes<T> {
    /// For a static.
    #[expect(clippy::new_without_default, reason = "only a static is of use")]
    pub const fn new() -> Self {
        Self { _byte: 0, _values: PhantomData }
    }

    fn name(&'static self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// Gives `node` a note with the default value.
    pub fn add<'q>(&'static self, node: Node<'q>) -> &'q T {
        // SAFETY: The node's invariant.
        unsafe { self.add_in((*(*node.0).state).es_query_cxt, node.0.cast()) }
    }

    /// The node's note, if it has one. This takes time in proportion to the size of the query.
    pub fn find<'q>(&'static self, node: Node<'q>) -> Option<&'q T> {
        // SAFETY: The node's invariant.
        unsafe { self.find_in((*(*node.0).state).es_query_cxt, node.0.cast()) }
    }

    /// # Safety
    ///
    /// `context` is not reset during `'a`.
    pub(crate) unsafe fn add_in<'a>(
        &'static self,
        context: sys::MemoryContext,
        owner: *mut c_void,
    ) -> &'a T {
        const { assert!(!core::mem::needs_drop::<T>() && align_of::<T>() <= 8) };
        extern "C" fn nothing(_: *mut c_void) {}
        let callback = sys::MemoryContextCallback {
            func: Some(nothing),
            arg: self.name(),
            next: ptr::null_mut(),
        };
        // SAFETY: The caller's promise, and the note lasts as long as the context that lists it.
        unsafe {
            let note = sys::MemoryContextAlloc(context, size_of::<Note<T>>()).cast::<Note<T>>();
            note.write(Note { callback, owner, value: T::default() });
            sys::MemoryContextRegisterResetCallback(context, note.cast());
            &(*note).value
        }
    }

    /// # Safety
    ///
    /// As for [`add_in`](Self::add_in).
    pub(crate) unsafe fn find_in<'a>(
        &'static self,
        context: sys::MemoryContext,
        owner: *mut c_void,
    ) -> Option<&'a T> {
        // SAFETY: The caller's promise.
        unsafe { self.all_in(context) }.find(|it| it.0 == owner).map(|it| it.1)
    }

    /// Each note in `context`, after its owner.
    ///
    /// # Safety
    ///
    /// As for [`add_in`](Self::add_in).
    pub(crate) unsafe fn all_in<'a>(
        &'static self,
        context: sys::MemoryContext,
    ) -> impl Iterator<Item = (*mut c_void, &'a T)> + use<'a, T> {
        // SAFETY: The caller's promise, and the invariant.
        unsafe {
            let all =
                successors(NonNull::new((*context).reset_cbs), |it| NonNull::new(it.as_ref().next));
            let ours = all.filter(|callback| callback.as_ref().arg == self.name());
            ours.map(|it| it.cast::<Note<T>>().as_ptr()).map(|note| ((*note).owner, &(*note).value))
        }
    }
}
