//! Values that one atomic load reads whole.

use core::ptr;

/// A value that fits in a pointer.
pub trait Word: Copy + Send + Sync {
    /// Packs the value.
    fn into_word(self) -> *mut ();

    /// Unpacks it.
    ///
    /// # Safety
    ///
    /// `word` came from [`Word::into_word`] of this type.
    unsafe fn from_word(word: *mut ()) -> Self;
}

impl Word for u32 {
    #[inline]
    fn into_word(self) -> *mut () {
        ptr::without_provenance_mut(self as usize)
    }

    #[inline]
    unsafe fn from_word(word: *mut ()) -> Self {
        word.addr() as u32
    }
}

impl<T: Sync> Word for &'static T {
    fn into_word(self) -> *mut () {
        ptr::from_ref(self).cast_mut().cast()
    }

    unsafe fn from_word(word: *mut ()) -> Self {
        // SAFETY: The caller promises that `word` was a `&'static T`.
        unsafe { &*word.cast() }
    }
}
