//! Node tags and lists, which the server offers only as macros.

use crate::sys::{List, Node, NodeTag};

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

/// The elements of a list of pointers. Null is the empty list.
///
/// # Safety
///
/// The list stays as it is while the iterator is used.
#[inline]
pub unsafe fn items<T>(list: *mut List) -> impl ExactSizeIterator<Item = *mut T> {
    // SAFETY: The caller's promise, and the positions are within the length.
    unsafe {
        let length = if list.is_null() { 0 } else { (*list).length as usize };
        (0..length).map(move |position| nth(list, position))
    }
}

/// `list_nth`.
///
/// # Safety
///
/// The list is of pointers, and longer than `position`.
#[inline]
pub unsafe fn nth<T>(list: *mut List, position: usize) -> *mut T {
    // SAFETY: The caller's promise.
    unsafe { (*(*list).elements.add(position)).ptr_value.cast() }
}
