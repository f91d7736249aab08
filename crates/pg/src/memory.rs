//! Memory contexts. What is allocated in one borrows it, so the compiler knows how long that lasts.

use core::cell::Cell;
use core::ffi::CStr;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::slice;

use crate::sys::{self, MemoryContext};

/// A memory context that is neither reset nor deleted during `'m`.
#[derive(Clone, Copy)]
pub struct Context<'m>(MemoryContext, PhantomData<&'m ()>);

impl Context<'static> {
    /// `TopMemoryContext`.
    pub fn top() -> Self {
        // SAFETY: The server makes it before it calls us, and never resets it.
        unsafe { Self::from_raw(sys::TopMemoryContext) }
    }
}

/// Calls `work` with `CurrentMemoryContext`.
pub fn with_current<R>(work: impl FnOnce(Context<'_>) -> R) -> R {
    // SAFETY: A context belongs to whoever made it current, who is further up the stack until `work` returns.
    work(unsafe { Context::current() })
}

/// Calls `work` with a new context as the current one, and deletes that afterwards.
pub fn with_scratch(name: &'static CStr, work: impl FnOnce(Context<'_>)) {
    with_current(|parent| {
        let scratch = parent.child(name, 8 << 10, 8 << 20);
        scratch.make_current(|| work(scratch));
        // SAFETY: `work` takes a context of any lifetime, so it cannot have kept what it has allocated.
        unsafe { sys::MemoryContextDelete(scratch.0) }
    });
}

impl<'m> Context<'m> {
    /// Wraps a context.
    ///
    /// # Safety
    ///
    /// It is neither reset nor deleted during `'m`.
    pub unsafe fn from_raw(context: MemoryContext) -> Self {
        Self(context, PhantomData)
    }

    /// `CurrentMemoryContext`, for what must outlast the call from the server.
    ///
    /// # Safety
    ///
    /// That context is neither reset nor deleted during `'m`.
    pub unsafe fn current() -> Self {
        // SAFETY: Only this thread writes the variable.
        Self(unsafe { sys::CurrentMemoryContext }, PhantomData)
    }

    /// `GetMemoryChunkContext`.
    ///
    /// # Safety
    ///
    /// `chunk` is from `palloc`, and its context is neither reset nor deleted during `'m`.
    pub unsafe fn of_chunk<T>(chunk: *const T) -> Self {
        // SAFETY: A chunk from `palloc` has a header that leads to its context.
        Self(unsafe { sys::amapi_shim_chunk_context(chunk.cast_mut().cast()) }, PhantomData)
    }

    /// For C.
    pub fn as_ptr(self) -> MemoryContext {
        self.0
    }

    /// `AllocSetContextCreate`, with the sizes of the first block and of the largest.
    pub fn child(self, name: &'static CStr, first_block: usize, largest_block: usize) -> Self {
        assert!(
            first_block >= 1024 && first_block.is_power_of_two() && largest_block >= first_block
        );
        // SAFETY: The sizes are valid, and the child goes only with its parent.
        unsafe {
            let name = name.as_ptr();
            Self::from_raw(sys::AllocSetContextCreateInternal(
                self.0,
                name,
                0,
                first_block,
                largest_block,
            ))
        }
    }

    /// Calls `work` with this as `CurrentMemoryContext`. After an error, whoever catches it switches back.
    pub fn make_current<R>(self, work: impl FnOnce() -> R) -> R {
        let current = &raw mut sys::CurrentMemoryContext;
        // SAFETY: Only this thread uses the variable, and the context outlasts the call.
        let previous = unsafe { current.replace(self.0) };
        let result = work();
        // SAFETY: The previous context belongs to a caller, and so still exists.
        unsafe { current.write(previous) };
        result
    }

    /// Uninitialized room for so many values.
    fn room<T>(self, count: usize) -> *mut T {
        // No destructor is ever run, and a chunk is aligned to 8 bytes.
        const { assert!(!core::mem::needs_drop::<T>() && align_of::<T>() <= 8) };
        // SAFETY: The context exists, and a size that is too large raises an error.
        unsafe { sys::MemoryContextAlloc(self.0, count.saturating_mul(size_of::<T>())).cast() }
    }

    /// Moves `value` into a chunk of its own.
    pub fn alloc<T>(self, value: T) -> &'m mut T {
        let place = self.room::<T>(1);
        // SAFETY: The chunk is new, has room for a `T`, and lasts for `'m`.
        unsafe {
            place.write(value);
            &mut *place
        }
    }

    /// A chunk with a copy of `value`, which shares whatever that points to.
    pub fn copy<T: Copy>(self, value: &T) -> &'m mut T {
        &mut self.copy_slice(slice::from_ref(value))[0]
    }

    /// A chunk with a copy of `items`.
    pub fn copy_slice<T: Copy>(self, items: &[T]) -> &'m mut [T] {
        let start = self.room::<T>(items.len());
        // SAFETY: The chunk is new, has room for the items, and lasts for `'m`.
        unsafe {
            start.copy_from_nonoverlapping(items.as_ptr(), items.len());
            slice::from_raw_parts_mut(start, items.len())
        }
    }

    /// A chunk with these items.
    pub fn collect<T>(self, items: impl ExactSizeIterator<Item = T>) -> &'m mut [T] {
        self.collect_up_to(items.len(), items)
    }

    /// A chunk with the first `limit` of these items, or with all if there are fewer.
    pub fn collect_up_to<T>(self, limit: usize, items: impl Iterator<Item = T>) -> &'m mut [T] {
        let (start, mut len) = (self.room::<T>(limit), 0);
        for item in items.take(limit) {
            // SAFETY: `len` is less than `limit`, for which the chunk has room.
            unsafe { start.add(len).write(item) };
            len += 1;
        }
        // SAFETY: So many items have been written, and the chunk lasts for `'m`.
        unsafe { slice::from_raw_parts_mut(start, len) }
    }
}

/// An array that grows in a context.
///
/// # Invariants
///
/// `start` has room for `capacity` items, of which the first `len` are written. Nobody else points to them.
pub struct Growing<'m, T> {
    context: PhantomData<Context<'m>>,
    start: *mut T,
    len: usize,
    capacity: usize,
}

impl<'m, T: 'm> Growing<'m, T> {
    /// An empty one, with room for so many items.
    pub fn new(context: Context<'m>, capacity: usize) -> Self {
        Self { context: PhantomData, start: context.room(capacity), len: 0, capacity }
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: T) {
        if self.len == self.capacity {
            self.grow(1);
        }
        // SAFETY: `len` is less than `capacity`.
        unsafe { self.start.add(self.len).write(item) };
        self.len += 1;
    }

    /// Adds these items at the end.
    pub fn extend(&mut self, items: impl ExactSizeIterator<Item = T>) {
        let count = items.len();
        if count > self.capacity - self.len {
            self.grow(count);
        }
        let (start, mut len) = (self.start, self.len);
        items.take(count).for_each(|item| {
            // SAFETY: There is room for `count` more.
            unsafe { start.add(len).write(item) };
            len += 1;
        });
        self.len = len;
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        let capacity = (2 * self.capacity + 4).max(self.len.saturating_add(count));
        // SAFETY: `start` is a chunk, and a size that is too large raises an error.
        self.start = unsafe {
            sys::repalloc(self.start.cast(), capacity.saturating_mul(size_of::<T>())).cast()
        };
        self.capacity = capacity;
    }

    /// Keeps only the items that `is_kept` likes.
    pub fn retain(&mut self, mut is_kept: impl FnMut(T) -> bool)
    where
        T: Copy,
    {
        let items = Cell::from_mut(&mut **self).as_slice_of_cells();
        let mut len = 0;
        for item in items.iter().map(Cell::get).filter(|&it| is_kept(it)) {
            items[len].set(item);
            len += 1;
        }
        self.len = len;
    }

    /// Forgets the items, and keeps the room.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// The items, for as long as the context lasts.
    pub fn into_slice(self) -> &'m mut [T] {
        // SAFETY: So many items are written, and nobody else points to them.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl<T> Deref for Growing<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        // SAFETY: So many items are written.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

impl<T> DerefMut for Growing<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: So many items are written, and nobody else points to them.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

/// A C array as a slice.
///
/// # Safety
///
/// `start` has `len` elements, which nobody changes during `'a`. It may be null if `len` is 0.
pub unsafe fn array<'a, T>(start: *const T, len: core::ffi::c_int) -> &'a [T] {
    // SAFETY: An array that has elements is not null.
    if len <= 0 { &[] } else { unsafe { slice::from_raw_parts(start, len as usize) } }
}

/// A type that may borrow a memory context. A static, which cannot name that context's lifetime, names the type with `'static`.
pub trait InContext: 'static {
    /// The type for a context that lasts for `'m`.
    type For<'m>: 'm;
}
