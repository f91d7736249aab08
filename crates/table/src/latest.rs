//! A place for one leaked value.

use core::marker::PhantomData;
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};

/// An atomic `Option<&'static T>`.
///
/// # Invariants
///
/// The pointer is null or was made from a `&'static T`.
pub struct Latest<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> Latest<T> {
    /// `None`.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// What was set last.
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: The pointer is null, or `set` has made it of a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Replaces it.
    pub fn set(&self, value: Option<&'static T>) {
        self.0
            .store(value.map_or(ptr::null_mut(), |value| ptr::from_ref(value).cast_mut()), Release);
    }
}

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self::new()
    }
}
