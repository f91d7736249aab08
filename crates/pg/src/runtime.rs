//! What Rust needs in the absence of std.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::CStr;
use core::panic::PanicInfo;

use crate::sys;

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

/// A panic ends the session, unless the server's shared memory may be half written.
///
/// An ERROR would not do, since our own state in this process may be half written too.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
    let mut buffer = [0; 256];
    buffer.iter_mut().take(255).zip(file.bytes()).for_each(|(to, from)| *to = from);
    let file = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    let level = if can_exit_cleanly() { sys::FATAL } else { sys::PANIC };
    crate::error!(c"panic").level(level).raise(c"pg_amapi panicked at %s:%u", (file, line))
}

/// Interrupts are held off under a lightweight lock, and while a transaction or the process ends. Without a lock, we
/// change shared memory only in steps that each leave it valid. In a critical section, the server makes any error a PANIC.
fn can_exit_cleanly() -> bool {
    // SAFETY: Each variable is one word. Another thread must not run the exit callbacks, and reads only the process ID.
    unsafe {
        libc::syscall(libc::SYS_gettid) == sys::MyProcPid.into()
            && (&raw const sys::InterruptHoldoffCount).read_volatile() == 0
    }
}
