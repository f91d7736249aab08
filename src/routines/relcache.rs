//! The struct that an index's `rd_indam` points to, which is that index's own, and writable.
//!
//! It is in `CacheMemoryContext`, since in the index's own context it would need a second block. An
//! extension that puts another struct in its place may `pfree` it or may not. So it has the header of a
//! shared struct, for which that does nothing, and only [`free`] frees it.

use core::mem::offset_of;
use core::ptr;

use pg::memory::Context;
use pg::sys::{self, IndexAmRoutine};

use super::handler::Handler;
use super::lookup;
use super::shared::Chunk;

/// A new copy of what `handler` answers.
pub fn allocate(handler: Handler) -> *mut IndexAmRoutine {
    let chunk = Chunk::new(lookup::for_relcache(handler));
    // SAFETY: The relcache makes that context before any entry, and never resets it.
    let context = unsafe { Context::from_raw(sys::CacheMemoryContext) };
    ptr::from_mut(context.alloc(chunk)).wrapping_byte_add(offset_of!(Chunk, routine)).cast()
}

/// # Safety
///
/// `routine` is from [`allocate`], and is not used again.
pub unsafe fn free(routine: *mut IndexAmRoutine) {
    // SAFETY: The struct lies at that offset in a chunk from `allocate`.
    unsafe { sys::pfree(routine.byte_sub(offset_of!(Chunk, routine)).cast()) }
}
