//! The shared structs: leaked, on read-only pages, and dressed as palloc chunks so that `pfree`
//! and its relatives accept them.

use core::ffi::{c_int, c_void};
use core::ptr;

use pg::Local;
use pg::memory::Context;
use pg::sys::{self, Oid};
use pg_amapi_table::Interner;

use super::counters::{BYTES_LEAKED, REFUSED_STRUCTS};
use super::routine::{self, Routine};

/// How many different structs one handler may leak. Past that its callers get private copies.
pub const VARIANTS_PER_HANDLER: u32 = 16;
pub const CHUNK_SIZE: usize = size_of::<Chunk>();
/// A multiple of every page size that Linux uses. Only the pages that are written cost memory.
const BLOCK_SIZE: usize = 64 * 1024;

/// A struct that the server hands to our methods, in place of a memory context's.
#[repr(C)]
pub struct Chunk {
    /// `mcxt.c` picks a chunk's methods by the low bits of the word before it.
    method: u64,
    pub routine: Routine,
}

impl Chunk {
    pub fn new(routine: Routine) -> Self {
        Self { method: sys::MCTX_14_UNUSED_ID.into(), routine }
    }
}

static INTERNED: Interner<Routine> = Interner::new(VARIANTS_PER_HANDLER);
/// The newest block. `LEAKED` counts the chunks of all blocks, and all but this one are full.
static BLOCK: Local<*mut Chunk> = Local::new(ptr::null_mut());
static LEAKED: Local<usize> = Local::new(0);

/// The shared struct equal to `routine`, unless `handler` is at its cap or memory is short.
pub fn intern(handler: Oid, routine: &Routine) -> Option<&'static Routine> {
    let shared = INTERNED.intern(handler, routine, leak);
    if shared.is_none() {
        REFUSED_STRUCTS.add(1);
    }
    shared
}

/// How many structs were leaked because `handler` was the first to return them.
pub fn variants_of(handler: Oid) -> u32 {
    INTERNED.leaked_for(handler)
}

fn leak(routine: &Routine) -> Option<&'static Routine> {
    let index = LEAKED.get() % (BLOCK_SIZE / CHUNK_SIZE);
    let writable = libc::PROT_READ | libc::PROT_WRITE;
    let block = if index == 0 {
        // SAFETY: A new anonymous mapping overlaps nothing.
        let new = unsafe {
            libc::mmap(
                ptr::null_mut(),
                BLOCK_SIZE,
                writable,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                -1,
                0,
            )
        };
        (new != libc::MAP_FAILED).then_some(new.cast())?
    } else {
        let block = BLOCK.get();
        // SAFETY: `block` is our own mapping.
        (unsafe { libc::mprotect(block.cast(), BLOCK_SIZE, writable) } == 0).then_some(block)?
    };
    BLOCK.set(block);
    LEAKED.set(LEAKED.get() + 1);
    BYTES_LEAKED.add(CHUNK_SIZE as u64);

    // SAFETY: The chunk is inside the block, and nobody else has it yet. It is never written again and never unmapped,
    // which holds even if mprotect fails.
    unsafe {
        let chunk = block.add(index);
        chunk.write(Chunk::new(*routine));
        libc::mprotect(block.cast(), BLOCK_SIZE, libc::PROT_READ);
        Some(&(*chunk).routine)
    }
}

/// A private copy, resized. It stays in the context that shared structs claim to be in, as
/// `repalloc` promises, and so never dies before its owner expects.
///
/// # Safety
///
/// `shared` points to the struct in a [`Chunk`].
pub unsafe fn realloc(shared: *const c_void, size: usize, flags: c_int) -> *mut c_void {
    // SAFETY: No more is copied than either side holds.
    unsafe {
        let copy = sys::MemoryContextAllocExtended(Context::top().as_ptr(), size, flags);
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(shared, size.min(routine::SIZE));
        }
        copy
    }
}
