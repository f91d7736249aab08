//! A POSIX timer on a real-time signal that nobody else uses. It takes none of the server's timeouts.

use core::ffi::c_int;
use core::{mem, ptr};

use pg::{Local, sys};

/// The milliseconds after which a signal that came just before the wait is repeated.
const RETRY: u64 = 100;

static TIMER: Local<libc::timer_t> = Local::new(ptr::null_mut());
/// The timer's signal, or 0 while there is no timer.
static SIGNAL: Local<c_int> = Local::new(0);
static RUNNING: Local<bool> = Local::new(false);

/// Has `release_if_due` called in so many milliseconds.
pub fn start(delay: u64) {
    if SIGNAL.get() == 0 {
        let free = |&signal: &c_int| handler_of(signal) == Some(libc::SIG_DFL);
        let Some(signal) = (libc::SIGRTMIN()..libc::SIGRTMAX()).rev().find(free) else {
            return crate::disable(c"every real-time signal is taken or blocked in this process");
        };
        let Some(timer) = create(signal) else {
            return crate::disable(c"this process could not make a timer");
        };
        TIMER.set(timer);
        SIGNAL.set(signal);
    } else if handler_of(SIGNAL.get()) != Some(our_handler()) {
        // The timer would now call another's handler, end the process, or go unheard.
        stop();
        return crate::disable(c"another extension has taken or blocked the module's signal");
    }
    RUNNING.set(true);
    set(delay);
}

pub fn stop() {
    if RUNNING.get() {
        // In this order, the handler cannot start it again.
        RUNNING.set(false);
        set(0);
    }
}

fn set(delay: u64) {
    debug_assert!(SIGNAL.get() != 0);
    // SAFETY: Zero is valid for the struct, and the timer is ours.
    unsafe {
        let mut time: libc::itimerspec = mem::zeroed();
        time.it_value.tv_sec = (delay / 1000) as _;
        time.it_value.tv_nsec = (delay % 1000 * 1_000_000) as _;
        libc::timer_settime(TIMER.get(), 0, &time, ptr::null_mut());
    }
}

fn our_handler() -> libc::sighandler_t {
    on_signal as extern "C" fn(c_int) as usize
}

/// What the signal would do now, or nothing if it is blocked.
fn handler_of(signal: c_int) -> Option<libc::sighandler_t> {
    // SAFETY: Zero is valid for the structs, and the calls only fill them in.
    unsafe {
        let (mut action, mut blocked): (libc::sigaction, libc::sigset_t) = mem::zeroed();
        let is_heard = libc::sigprocmask(libc::SIG_BLOCK, ptr::null(), &mut blocked) == 0
            && libc::sigismember(&blocked, signal) == 0
            && libc::sigaction(signal, ptr::null(), &mut action) == 0;
        is_heard.then_some(action.sa_sigaction)
    }
}

fn create(signal: c_int) -> Option<libc::timer_t> {
    // SAFETY: Zero is valid for the structs, and the handler says why it is fit to be one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = our_handler();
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
/// loop neither allocates nor calls us. `release_if_due` makes no call into the server.
extern "C" fn on_signal(_: c_int) {
    // SAFETY: The signal runs on the main thread, and each read is of one word.
    unsafe {
        let errno = *libc::__errno_location();
        if sys::my_wait_event_info.read_volatile() == sys::AMAPI_SHIM_CLIENT_READ {
            if let Some(delay) = crate::release_if_due() {
                set(delay);
            }
        } else if RUNNING.get() && (&raw const sys::debug_query_string).read_volatile().is_null() {
            set(RETRY);
        }
        *libc::__errno_location() = errno;
    }
}
