//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::time::Duration;

use super::waits;

/// For the patches: the minContextSize for the "index info" of an index with this many columns.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_index_block(columns: c_int) -> usize {
    // A one-column btree outgrows PostgreSQL's 1 kB during its first scan. Its second block would
    // land among that query's memory, and split what a pin keeps into small holes for good.
    if columns == 1 && super::limit() > 0 { 1152 } else { 0 }
}

/// For the patches: a query is about to be planned or started.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_begin() {
    super::begin(if waits::has_pipe() { 0 } else { super::limit() });
}

/// For the patches: memory is about to be freed, of which `size` is known.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_peak(size: usize) {
    super::peak(size);
}

/// For the patches: gives back the memory that is due. Returns `timeout`, in milliseconds or -1
/// for none, or less if it must be called again sooner.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_poll(timeout: c_long) -> c_long {
    // As unsigned, -1 is the longest.
    super::tend().map_or(timeout, |due| due.min(timeout as u64) as c_long)
}

/// For the patches: a pipe to a program was opened, 1, or closed, -1.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_pipes(change: c_int) {
    waits::count_pipes(change);
}

/// For the patches: a file is about to be opened for stdio.
///
/// # Safety
///
/// The path is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_open(path: *const c_char) {
    // SAFETY: The caller's promise.
    waits::before_opening(unsafe { CStr::from_ptr(path) });
}

/// For the patches: any thread of this process is about to sleep.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_keep_sleep(microseconds: c_long) {
    waits::before_sleeping(Duration::from_micros(microseconds as u64));
}

/// For the patches: sem_wait, which gives kept memory back if the wait is long.
///
/// # Safety
///
/// The pointer is to a sem_t.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_keep_sem_wait(semaphore: *mut c_void) -> c_int {
    // SAFETY: The caller's promise.
    unsafe { waits::on_semaphore(semaphore.cast()) }
}
