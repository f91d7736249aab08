//! Waits that do not go through `WaitEventSetWait`, and so cannot wake up when a lease ends.

use core::ffi::{CStr, c_int};
use core::mem;
use core::time::Duration;

use pg::{Local, sys};

use keep_memory::{is_keeping, release, release_if_due};

/// A process that waits so long is not reusing its memory.
const LONG: Duration = Duration::from_secs(1);

static OPEN_PIPES: Local<c_int> = Local::new(0);

/// Any read or write of a pipe may block for good, so nothing is kept while one is open.
pub fn has_pipe() -> bool {
    OPEN_PIPES.get() > 0
}

pub fn count_pipes(change: c_int) {
    OPEN_PIPES.set(OPEN_PIPES.get() + change);
    if has_pipe() {
        release();
    }
}

/// Even opening a named pipe or a device may block.
pub fn before_opening(path: &CStr) {
    // SAFETY: Zero is valid for the struct, which is all that the call writes.
    let is_special = || unsafe {
        let mut file: libc::stat = mem::zeroed();
        libc::stat(path.as_ptr(), &mut file) == 0 && file.st_mode & libc::S_IFMT != libc::S_IFREG
    };
    if is_keeping() && is_special() {
        release();
    }
}

pub fn before_sleeping(time: Duration) {
    // An extension's own thread may sleep too. glibc has had a wrapper for this call only since 2.30.
    // SAFETY: The call has no preconditions, and the variable is set before there can be a thread.
    if unsafe { libc::syscall(libc::SYS_gettid) != sys::MyProcPid.into() } {
        return;
    }
    if time >= LONG {
        release();
    } else {
        release_if_due();
    }
}

/// `sem_wait`. A short wait gives nothing back, since others may be queueing behind this process.
///
/// # Safety
///
/// As for `sem_wait`.
pub unsafe fn on_semaphore(semaphore: *mut libc::sem_t) -> c_int {
    // SAFETY: The semaphore is valid, and zero is valid for the struct.
    unsafe {
        if is_keeping() {
            let mut end: libc::timespec = mem::zeroed();
            libc::clock_gettime(libc::CLOCK_REALTIME, &mut end);
            end.tv_sec += LONG.as_secs() as i64;
            let result = libc::sem_timedwait(semaphore, &end);
            if result == 0 || *libc::__errno_location() != libc::ETIMEDOUT {
                return result;
            }
            release();
        }
        libc::sem_wait(semaphore)
    }
}
