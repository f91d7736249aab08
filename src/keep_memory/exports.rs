//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::time::Duration;

use super::waits;

/// For the patches: the minContextSize for the "index info" of an index with this many columns.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_memory_index_block(columns: c_int) -> usize {
    // A one-column btree outgrows PostgreSQL's 1 kB during its first scan. Its second block would
    // land among that query's memory, and split what a pin keeps into small holes for good.
    if columns == 1 && keep_memory::limit() > 0 { 1152 } else { 0 }
}

/// For the patches: a query is about to be planned or started.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_memory_begin() {
    keep_memory::begin(if waits::has_pipe() { 0 } else { keep_memory::limit() });
}

/// For the patches: memory is about to be freed, of which `size` is known.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_memory_peak(size: usize) {
    keep_memory::peak(size);
}

/// For the patches: gives back the memory that is due.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_memory_release_if_due() {
    keep_memory::release_if_due();
}

/// For the patches: the same before a wait. Returns `timeout`, in milliseconds or -1 for none, or
/// less if it must be called again sooner.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_memory_wait(timeout: c_long) -> c_long {
    // As unsigned, -1 is the longest.
    keep_memory::release_if_due().map_or(timeout, |due| due.min(timeout as u64) as c_long)
}

/// For the patches: a pipe to a program was opened.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_memory_pipe_opened() {
    waits::count_pipes(1);
}

/// For the patches: one was closed.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_memory_pipe_closed() {
    waits::count_pipes(-1);
}

/// For the patches: a file is about to be opened for stdio.
///
/// # Safety
///
/// The path is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_memory_open(path: *const c_char) {
    // SAFETY: `path` ends in NUL, and outlasts this call.
    waits::before_opening(unsafe { CStr::from_ptr(path) });
}

/// For the patches: any thread of this process is about to sleep.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_memory_sleep(microseconds: c_long) {
    waits::before_sleeping(Duration::from_micros(microseconds as u64));
}

/// For the patches: sem_wait, which gives kept memory back if the wait is long.
///
/// # Safety
///
/// The pointer is to a sem_t.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_memory_sem_wait(semaphore: *mut c_void) -> c_int {
    // SAFETY: The pointer is to a `sem_t`.
    unsafe { waits::on_semaphore(semaphore.cast()) }
}
