//! Arrays in the server's shared memory.

use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::AtomicU64;
use core::{ptr, slice};

use crate::{Local, sys};

/// What processes can share.
///
/// # Safety
///
/// All zeros is a valid value, and processes synchronize their use of it by atomics or by the server's locks.
pub unsafe trait Shareable: Sync {}

// SAFETY: It is atomic, and zero is a valid value.
unsafe impl Shareable for AtomicU64 {}

/// An array that is all zeros when the server starts, also after a crash.
pub struct Shared<T> {
    area: Area,
    _items: core::marker::PhantomData<T>,
}

/// # Invariants
///
/// `start` dangles and `length` is 0, or they describe the array in shared memory.
struct Area {
    name: Local<*const c_char>,
    item_size: usize,
    wanted: fn() -> usize,
    start: Local<*mut c_void>,
    length: Local<usize>,
    next: Local<Option<&'static Area>>,
}

// SAFETY: Every field is `Sync`, which the compiler cannot work out through `next`.
unsafe impl Sync for Area {}

static FIRST: Local<Option<&'static Area>> = Local::new(None);
static REQUESTED: Local<bool> = Local::new(false);
static MADE_AT: Local<sys::TimestampTz> = Local::new(0);
static NEXT_REQUEST: Local<sys::shmem_request_hook_type> = Local::new(None);
static NEXT_STARTUP: Local<sys::shmem_startup_hook_type> = Local::new(None);

impl<T: Shareable> Shared<T> {
    /// `length` may depend on the server's settings.
    pub const fn new(length: fn() -> usize) -> Self {
        let area = Area {
            name: Local::new(ptr::null()),
            item_size: size_of::<T>(),
            wanted: length,
            start: Local::new(ptr::dangling_mut::<T>().cast()),
            length: Local::new(0),
            next: Local::new(None),
        };
        Self { area, _items: core::marker::PhantomData }
    }

    /// Has the server make the array. `name` is its row in `pg_shmem_allocations`. Call this once, while libraries are preloaded.
    pub fn reserve(&'static self, name: &'static CStr) {
        self.area.name.set(name.as_ptr());
        if FIRST.get().is_none() {
            // SAFETY: Only this thread uses the hooks' variables.
            unsafe {
                NEXT_REQUEST.set((&raw mut sys::shmem_request_hook).replace(Some(request)));
                NEXT_STARTUP.set((&raw mut sys::shmem_startup_hook).replace(Some(startup)));
            }
        }
        self.area.next.set(FIRST.get());
        FIRST.set(Some(&self.area));
    }

    /// The array, which is empty until the server has made it.
    pub fn get(&self) -> &[T] {
        // SAFETY: The array is empty, or is `length` items in shared memory. The server aligns those to a cache line,
        // and zeros are valid.
        unsafe { slice::from_raw_parts(self.area.start.get().cast(), self.area.length.get()) }
    }
}

/// When the server last made the arrays, if it has.
pub fn made_at() -> Option<sys::TimestampTz> {
    Some(MADE_AT.get()).filter(|&time| time != 0)
}

/// The reason for `pg_amapi_features`, if a server that has started has not made the arrays.
pub fn obstacle() -> Option<&'static CStr> {
    let reason = c"another extension's shared memory hook does not call the previous hook";
    made_at().is_none().then_some(reason)
}

fn areas() -> impl Iterator<Item = &'static Area> {
    core::iter::successors(FIRST.get(), |area| area.next.get())
}

/// # Safety
///
/// As for `shmem_request_hook`.
unsafe extern "C" fn request() {
    // SAFETY: The server calls this hook at the right time for both.
    unsafe {
        if let Some(next) = NEXT_REQUEST.get() {
            next();
        }
        areas().for_each(|area| sys::RequestAddinShmemSpace(area.item_size * (area.wanted)()));
    }
    REQUESTED.set(true);
}

/// The first call is the postmaster's, before it has children.
///
/// # Safety
///
/// As for `shmem_startup_hook`.
unsafe extern "C" fn startup() {
    // SAFETY: The space was requested. It is part of a new segment, which the kernel fills with zeros as
    // each page is first used, so an array costs memory only where it is written.
    unsafe {
        // Without the request, the arrays would take what the server has set aside for its locks.
        for area in areas().filter(|_| REQUESTED.get()) {
            let (length, mut found) = ((area.wanted)(), false);
            let start = sys::ShmemInitStruct(area.name.get(), area.item_size * length, &mut found);
            area.start.set(start);
            area.length.set(length);
            MADE_AT.set(sys::GetCurrentTimestamp());
        }
        if let Some(next) = NEXT_STARTUP.get() {
            next();
        }
    }
}
