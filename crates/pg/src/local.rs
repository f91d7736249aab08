//! State that belongs to one server process.
//!
//! Only the main thread may call the server, but a static is `Sync` and so within any thread's
//! reach. Both cells are therefore atomic, which costs a load or a store nothing.

use core::cell::UnsafeCell;
use core::ffi::c_int;
use core::mem::transmute_copy;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32};

/// What a [`Local`] can hold.
///
/// # Safety
///
/// Its size is 1, 4 or 8 and is also its alignment, it has no padding, and any thread may hold it.
pub unsafe trait Word: Copy {}

macro_rules! words {
    ($([$($generics:tt)*] $type:ty),* $(,)?) => {
        // SAFETY: Each is an integer or one pointer, through which safe code cannot write.
        $(unsafe impl<$($generics)*> Word for $type {})*
    };
}
words! {
    [] bool,
    [] c_int,
    [] usize,
    [] i64,
    [T] *const T,
    [T] *mut T,
    [T: Sync] Option<&'static T>,
    [A, R] fn(A) -> R,
    [R] Option<unsafe extern "C" fn() -> R>,
    [A, R] Option<unsafe extern "C" fn(A) -> R>,
    [A, B, R] Option<unsafe extern "C" fn(A, B) -> R>,
    [A, B, C, D, R] Option<unsafe extern "C" fn(A, B, C, D) -> R>,
    [A, B, C, D, E] Option<unsafe extern "C" fn(A, B, C, D, E)>,
    [A, B, C, D, E, F] Option<unsafe extern "C" fn(A, B, C, D, E, F)>,
    [A, B, C, D, E, F, G, H] Option<unsafe extern "C" fn(A, B, C, D, E, F, G, H)>,
}

/// A static that is read and written whole. It is never borrowed, so neither an error nor a
/// callback can catch it half-way.
#[repr(transparent)]
pub struct Local<T>(UnsafeCell<T>);

// SAFETY: Every access is atomic, and a `Word` may go to another thread.
unsafe impl<T: Word> Sync for Local<T> {}

impl<T: Word> Local<T> {
    /// A cell that starts as `value`, in the postmaster. Its children inherit what that leaves.
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// The value.
    #[inline]
    pub fn get(&self) -> T {
        assert_main_thread();
        let cell = self.0.get();
        // SAFETY: A `Word` is laid out as the atomic of its size.
        unsafe {
            match size_of::<T>() {
                1 => transmute_copy(&AtomicU8::from_ptr(cell.cast()).load(Relaxed)),
                4 => transmute_copy(&AtomicU32::from_ptr(cell.cast()).load(Relaxed)),
                _ => transmute_copy(&AtomicPtr::<()>::from_ptr(cell.cast()).load(Relaxed)),
            }
        }
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: T) {
        assert_main_thread();
        let cell = self.0.get();
        // SAFETY: A `Word` is laid out as the atomic of its size.
        unsafe {
            match size_of::<T>() {
                1 => AtomicU8::from_ptr(cell.cast()).store(transmute_copy(&value), Relaxed),
                4 => AtomicU32::from_ptr(cell.cast()).store(transmute_copy(&value), Relaxed),
                _ => AtomicPtr::<()>::from_ptr(cell.cast()).store(transmute_copy(&value), Relaxed),
            }
        }
    }

    /// For C to read and write, on the main thread.
    pub const fn as_ptr(&self) -> *mut T {
        self.0.get()
    }
}

/// A static that is changed in place, by one caller at a time.
///
/// # Invariants
///
/// A reference to `value` exists only while `taken` is set.
pub struct Exclusive<T> {
    taken: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: `taken` is a lock.
unsafe impl<T: Send> Sync for Exclusive<T> {}

impl<T> Exclusive<T> {
    /// A cell that starts as `value`.
    pub const fn new(value: T) -> Self {
        Self { taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    /// Runs `change` on the value, unless that is in use further up the stack.
    ///
    /// If an error jumps out of `change`, the value may be half-updated, and it stays taken for
    /// good. There is no guard object, since the jump would skip its destructor.
    #[inline]
    pub fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        assert_main_thread();
        if self.taken.swap(true, Acquire) {
            return None;
        }
        // SAFETY: `taken` was clear, and a reference to the value exists only while it is set.
        let result = change(unsafe { &mut *self.value.get() });
        self.taken.store(false, Release);
        Some(result)
    }
}

/// In a server with assertions, fails on any thread but the first to come here. A forked process
/// has its parent's thread ID.
#[inline]
fn assert_main_thread() {
    static MAIN: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());
    // Unit tests unwind, and run on threads of their own.
    if cfg!(all(debug_assertions, panic = "abort")) {
        // SAFETY: It has no preconditions.
        let this = unsafe { libc::pthread_self() } as *mut ();
        let main = MAIN.load(Relaxed);
        MAIN.store(this, Relaxed);
        assert!(main.is_null() || main == this, "called on a second thread");
    }
}

#[test]
fn a_call_that_comes_back_is_turned_away() {
    let cell = Exclusive::new(1);
    assert_eq!(cell.with(|outer| (cell.with(|inner| *inner = 2), *outer)), Some((None, 1)));
    assert_eq!(cell.with(|value| *value), Some(1));
}

#[test]
fn a_local_of_each_size_keeps_its_value() {
    let (flag, number, reference) = (Local::new(false), Local::new(0), Local::new(None));
    flag.set(true);
    number.set(c_int::MIN);
    reference.set(Some(&7));
    assert_eq!((flag.get(), number.get(), reference.get()), (true, c_int::MIN, Some(&7)));
}
