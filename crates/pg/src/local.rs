//! State that belongs to one server process.

use core::cell::{Cell, UnsafeCell};

/// A static that is read and written whole. It is never borrowed, so neither an error nor a
/// callback can catch it half-way.
#[repr(transparent)]
pub struct Local<T>(Cell<T>);

// SAFETY: The crate's rule of one thread.
unsafe impl<T> Sync for Local<T> {}

impl<T: Copy> Local<T> {
    /// A cell that starts as `value`, in the postmaster. Its children inherit what that leaves.
    pub const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }

    /// The value.
    #[inline]
    pub fn get(&self) -> T {
        self.0.get()
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: T) {
        self.0.set(value);
    }

    /// For C to read and write.
    pub const fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}

/// A static that is changed in place, by one caller at a time.
///
/// # Invariants
///
/// A reference to `value` exists only while `taken` is set.
pub struct Exclusive<T> {
    taken: Cell<bool>,
    value: UnsafeCell<T>,
}

// SAFETY: The crate's rule of one thread.
unsafe impl<T> Sync for Exclusive<T> {}

impl<T> Exclusive<T> {
    /// A cell that starts as `value`.
    pub const fn new(value: T) -> Self {
        Self { taken: Cell::new(false), value: UnsafeCell::new(value) }
    }

    /// Runs `change` on the value, unless that is in use further up the stack.
    ///
    /// If an error jumps out of `change`, the value may be half-updated, and it stays taken for
    /// good. There is no guard object, since the jump would skip its destructor.
    #[inline]
    pub fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.taken.replace(true) {
            return None;
        }
        // SAFETY: `taken` was clear, so by the invariant this is the only reference.
        let result = change(unsafe { &mut *self.value.get() });
        self.taken.set(false);
        Some(result)
    }
}

#[test]
fn a_call_that_comes_back_is_turned_away() {
    let cell = Exclusive::new(1);
    assert_eq!(cell.with(|outer| (cell.with(|inner| *inner = 2), *outer)), Some((None, 1)));
    assert_eq!(cell.with(|value| *value), Some(1));
}
