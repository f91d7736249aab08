//! A POSIX timer on a real-time signal that nobody else uses. It takes none of the server's timeouts.

use core::ffi::c_int;
use core::{mem, ptr};

use pg::{Local, sys};
use pg_amapi_keep as keep;

/// The milliseconds after which a signal that came just before the wait is repeated.
const RETRY: u64 = 100;

/// Null is a timer too, so `CREATED` says whether there is one.
static TIMER: Local<libc::timer_t> = Local::new(ptr::null_mut());
static CREATED: Local<bool> = Local::new(false);
static RUNNING: Local<bool> = Local::new(false);

/// Has kept memory tended to in so many milliseconds.
pub fn start(delay: u64) {
    if !CREATED.get() {
        let Some(timer) = create() else {
            return keep::disable(c"this process could not make a timer");
        };
        TIMER.set(timer);
        CREATED.set(true);
    }
    RUNNING.set(true);
    set(delay);
}

#[inline]
pub fn stop() {
    if RUNNING.get() {
        // In this order, the handler cannot start it again.
        RUNNING.set(false);
        set(0);
    }
}

fn set(delay: u64) {
    debug_assert!(CREATED.get());
    // SAFETY: Zero is valid for the struct, and the timer is ours.
    unsafe {
        let mut time: libc::itimerspec = mem::zeroed();
        time.it_value.tv_sec = (delay / 1000) as _;
        time.it_value.tv_nsec = (delay % 1000 * 1_000_000) as _;
        libc::timer_settime(TIMER.get(), 0, &time, ptr::null_mut());
    }
}

fn create() -> Option<libc::timer_t> {
    // SAFETY: Zero is valid for the structs, and the handler says why it is fit to be one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        let signal = (libc::SIGRTMIN()..libc::SIGRTMAX()).rev().find(|&signal| {
            libc::sigaction(signal, ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_DFL
        })?;
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_RESTART;
        libc::sigaction(signal, &action, ptr::null_mut());

        // An extension's threads must not get the signal.
        let mut event: libc::sigevent = mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_notify_thread_id = sys::MyProcPid;
        event.sigev_signo = signal;
        let mut timer = ptr::null_mut();
        (libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0).then_some(timer)
    }
}

/// This calls malloc, which a handler may do only if it cannot have interrupted malloc. The wait
/// event proves that: it is set just around the loop that blocks on the client's socket, and that
/// loop neither allocates nor calls us. `tend` makes no call into the server.
extern "C" fn on_signal(_: c_int) {
    // SAFETY: The signal runs on the main thread, and each read is of one word.
    unsafe {
        let errno = *libc::__errno_location();
        if sys::my_wait_event_info.read_volatile() == sys::AMAPI_SHIM_CLIENT_READ {
            keep::tend().into_iter().for_each(set);
        } else if RUNNING.get() && (&raw const sys::debug_query_string).read_volatile().is_null() {
            set(RETRY);
        }
        *libc::__errno_location() = errno;
    }
}
