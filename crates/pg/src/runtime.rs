//! What Rust needs in the absence of std.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::CStr;
use core::panic::PanicInfo;

/// The tables use malloc, because palloc's errors would jump out of a half-done insert.
#[global_allocator]
static MALLOC: Malloc = Malloc;

struct Malloc;

// SAFETY: malloc aligns for `max_align_t`, and anything stricter is refused.
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() > align_of::<libc::max_align_t>() {
            return core::ptr::null_mut();
        }
        // SAFETY: malloc takes any size.
        unsafe { libc::malloc(layout.size()).cast() }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, _: Layout) {
        // SAFETY: `alloc` got the pointer from malloc.
        unsafe { libc::free(pointer.cast()) }
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
    let mut buffer = [0; 256];
    buffer.iter_mut().take(255).zip(file.bytes()).for_each(|(to, from)| *to = from);
    let file = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    crate::error!(c"panic").panic().raise(c"pg_amapi panicked at %s:%u", (file, line))
}
