//! Lists, which the server offers only through macros.

use core::marker::PhantomData;

use crate::sys::{self, Node, NodeTag};

/// `nodeTag`.
///
/// # Safety
///
/// `node` is a node.
#[inline]
pub unsafe fn tag<T>(node: *const T) -> NodeTag {
    // SAFETY: Every node begins with its tag.
    unsafe { (*node.cast::<Node>()).type_ }
}

/// A list, such as a qual or a target list.
///
/// # Invariants
///
/// It is null for the empty list, or a list that stays as it is for `'q`.
#[derive(Clone, Copy)]
pub struct List<'q>(*mut sys::List, PhantomData<&'q ()>);

impl<'q> List<'q> {
    /// Wraps a list.
    ///
    /// # Safety
    ///
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(list: *mut sys::List) -> Self {
        Self(list, PhantomData)
    }

    /// Whether it is `NIL`.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_null()
    }

    /// For C.
    #[inline]
    pub fn as_ptr(self) -> *mut sys::List {
        self.0
    }

    /// The elements of a list of any kind.
    #[inline]
    pub fn cells(self) -> &'q [sys::ListCell] {
        // SAFETY: The invariant.
        match unsafe { self.0.as_ref() } {
            // SAFETY: A list has so many elements.
            Some(list) => unsafe { core::slice::from_raw_parts(list.elements, list.length as _) },
            None => &[],
        }
    }

    /// The elements of a list of pointers.
    #[inline]
    pub fn items<T>(self) -> impl ExactSizeIterator<Item = *mut T> + use<'q, T> {
        // SAFETY: The invariant.
        debug_assert!(self.is_empty() || unsafe { tag(self.0) } == sys::T_List);
        // SAFETY: The result is a raw pointer, so it is for the caller to know what it points to.
        self.cells().iter().map(|cell| unsafe { cell.ptr_value.cast() })
    }
}
