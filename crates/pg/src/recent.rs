//! What a backend has lately worked out for each of several lists of OIDs.

use core::cell::Cell;
use core::ffi::CStr;
use core::iter::successors;
use core::marker::PhantomData;
use core::ptr::{self, null};

use crate::Local;
use crate::memory::{Context, InContext};
use crate::sys::{self, Oid};

/// [`Recent::trim`] keeps no more lists than this.
const MAX_LISTS: usize = 128;
/// Nor more OIDs, unless they are those of the two lists that were used last.
const MAX_OIDS: usize = 16_384;

/// It lies in its own `context`, as does all that it points to apart from `next`.
struct Entry {
    context: sys::MemoryContext,
    oids: *const [Oid],
    tag: u32,
    next: Cell<*const Entry>,
    value: *const (),
}

/// Values that each have a memory context. A value's key is a list of OIDs and a number, its *tag*.
///
/// # Invariants
///
/// Each entry's value is a `T::For` that entry's context.
pub struct Recent<T> {
    /// The entry that was used last, or null.
    first: Local<*const Entry>,
    has_grown: Local<bool>,
    name: &'static CStr,
    _values: PhantomData<fn(T) -> T>,
}

impl<T: InContext> Recent<T> {
    /// An empty one, whose contexts will have this name.
    pub const fn new(name: &'static CStr) -> Self {
        Self { first: Local::new(null()), has_grown: Local::new(false), name, _values: PhantomData }
    }

    /// # Safety
    ///
    /// No entry is freed during `'a`.
    unsafe fn entries<'a>(&self) -> impl Iterator<Item = &'a Entry> + use<'a, T> {
        // SAFETY: Each pointer is null or to an entry, which lasts until it is freed.
        unsafe { successors(self.first.get().as_ref(), |it| it.next.get().as_ref()) }
    }

    /// The value that was used last.
    ///
    /// # Safety
    ///
    /// As for [`find`](Self::find).
    pub unsafe fn latest<'a>(&self) -> Option<&'a T::For<'a>> {
        // SAFETY: The entry, and so its value, is not freed during `'a`.
        unsafe { self.entries().next().map(|entry| &*entry.value.cast()) }
    }

    /// The value that was last added with this key, unless that has been freed.
    ///
    /// # Safety
    ///
    /// Neither [`trim`](Self::trim) nor [`clear`](Self::clear) is called during `'a`.
    pub unsafe fn find<'a>(&self, oids: &[Oid], tag: u32) -> Option<&'a T::For<'a>> {
        let mut before: Option<&Entry> = None;
        // SAFETY: No entry is freed during `'a`.
        for entry in unsafe { self.entries() } {
            // SAFETY: An entry has its OIDs.
            if entry.tag == tag && unsafe { &*entry.oids } == oids {
                if let Some(before) = before {
                    before.next.set(entry.next.replace(self.first.get()));
                    self.first.set(entry);
                }
                // SAFETY: The entry is now the first, and is not freed during `'a`.
                return unsafe { self.latest() };
            }
            before = Some(entry);
        }
        None
    }

    /// Adds what `make` returns, which is given the value's context and a copy of the OIDs there.
    ///
    /// # Safety
    ///
    /// As for [`find`](Self::find). Nothing that is in the context is used after `'a`.
    pub unsafe fn add<'a>(
        &self,
        oids: &[Oid],
        tag: u32,
        make: impl FnOnce(Context<'a>, &'a [Oid]) -> T::For<'a>,
    ) -> &'a T::For<'a> {
        // SAFETY: After an error the context goes with the caller's, so it moves only when nothing more can fail.
        unsafe {
            let context = Context::current().child(self.name, 1024, 8 << 10);
            let oids = &*context.copy_slice(oids);
            let value = &*context.alloc(make(context, oids));
            let entry = &*context.alloc(Entry {
                context: context.as_ptr(),
                oids,
                tag,
                next: Cell::new(self.first.get()),
                value: ptr::from_ref(value).cast(),
            });
            sys::MemoryContextSetParent(context.as_ptr(), Context::top().as_ptr());
            self.first.set(entry);
            self.has_grown.set(true);
            value
        }
    }

    /// Frees each value that has been replaced, and those that were used least lately if there are too many.
    ///
    /// # Safety
    ///
    /// No value is in use.
    #[inline]
    pub unsafe fn trim(&self) {
        if self.has_grown.get() {
            self.has_grown.set(false);
            let (mut num_lists, mut num_oids) = (0, 0);
            // SAFETY: No value is in use. The entries before the one that is asked about are those that are kept.
            unsafe {
                self.retain(|entry| {
                    let has_its_key = |it: &Entry| it.tag == entry.tag && *it.oids == *entry.oids;
                    if self.entries().take(num_lists).any(has_its_key) {
                        return false;
                    }
                    num_oids += entry.oids.len();
                    let is_kept = num_lists < 2 || (num_lists < MAX_LISTS && num_oids <= MAX_OIDS);
                    num_lists += usize::from(is_kept);
                    is_kept
                });
            }
        }
    }

    /// Frees every value.
    ///
    /// # Safety
    ///
    /// No value is in use.
    pub unsafe fn clear(&self) {
        // SAFETY: No value is in use.
        unsafe { self.retain(|_| false) }
    }

    /// # Safety
    ///
    /// No value is in use.
    #[cold]
    unsafe fn retain(&self, mut is_kept: impl FnMut(&Entry) -> bool) {
        let (mut last_kept, mut next) = (None::<&Entry>, self.first.get());
        // SAFETY: An entry is taken out of the list before its context is deleted, and is not read afterwards.
        unsafe {
            while let Some(entry) = next.as_ref() {
                next = entry.next.get();
                if is_kept(entry) {
                    last_kept = Some(entry);
                    continue;
                }
                match last_kept {
                    Some(before) => before.next.set(next),
                    None => self.first.set(next),
                }
                sys::MemoryContextDelete(entry.context);
            }
        }
    }
}
