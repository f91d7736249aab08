//! How the module's views ask for the features that the library has loaded, and for the module's own.
//!
//! The two may come from different compilers, so this is a C ABI. Both are of one release, so it may change freely.

use core::ffi::{CStr, c_char, c_int};
use core::ptr::{self, null};

use pg::call::Call;
use pg::monitor;
use pg::sys::{self, Datum, TimestampTz};

use crate::{LOADED, counter};

/// The server's rendezvous variable in which the library leaves its provider.
const VARIABLE: &CStr = c"pg_amapi";

/// Whose value of a counter is wanted.
#[derive(Clone, Copy)]
#[repr(C, u8)]
pub enum Scope {
    /// This process's.
    Own,
    /// That of the server's process with this ID. No privilege is checked.
    Process(c_int),
    /// The whole server's. The first total is of page faults.
    Total,
}

/// The functions of one copy of this crate. A feature goes by its index in [`crate::declared::ALL`].
#[repr(C)]
pub struct Provider {
    /// Returns whether the feature is loaded, and then sets the reason why it is not active, or null.
    obstacle: extern "C" fn(usize, &mut *const c_char) -> bool,
    /// Returns the name of the counter at an index and sets its value, or returns null past the last.
    counter: extern "C" fn(Scope, usize, &mut u64) -> *const c_char,
    /// Runs the function of a feature's view, which is loaded.
    pub view: extern "C" fn(usize, Call) -> Datum,
    /// Has its totals start again from 0.
    pub reset_totals: extern "C" fn(),
    /// When its totals last started from 0, or 0 if it has none.
    pub reset_time: extern "C" fn() -> TimestampTz,
}

/// That of this copy.
pub static OWN: Provider =
    Provider { obstacle, counter: read_counter, view, reset_totals, reset_time };

extern "C" fn obstacle(feature: usize, reason: &mut *const c_char) -> bool {
    let Some(feature) = LOADED[feature].get() else { return false };
    *reason = (feature.obstacle)().map_or(null(), CStr::as_ptr);
    true
}

extern "C" fn read_counter(scope: Scope, index: usize, value: &mut u64) -> *const c_char {
    let found = match scope {
        Scope::Own => counter(index).map(|counter| (counter.name, counter.get())),
        Scope::Process(pid) => monitor::of_process(index, pid),
        Scope::Total => monitor::total(index),
    };
    let Some((name, found)) = found else { return null() };
    *value = found;
    name.as_ptr()
}

extern "C" fn view(feature: usize, call: Call) -> Datum {
    LOADED[feature].get().and_then(|it| it.view).expect("the feature is loaded, and has a view")(
        call,
    )
}

extern "C" fn reset_totals() {
    monitor::reset();
}

extern "C" fn reset_time() -> TimestampTz {
    monitor::reset_time().unwrap_or(0)
}

pub(crate) fn publish() {
    // SAFETY: The server returns the address of a pointer that lasts as long as the process.
    unsafe {
        *sys::find_rendezvous_variable(VARIABLE.as_ptr()) = ptr::from_ref(&OWN).cast_mut().cast()
    }
}

impl Provider {
    /// The library's, if the server has one.
    ///
    /// # Safety
    ///
    /// Any library in this server is of our release.
    pub unsafe fn of_library() -> Option<&'static Self> {
        // SAFETY: The variable is null, or `publish` of the same release has set it to a static.
        unsafe { (*sys::find_rendezvous_variable(VARIABLE.as_ptr())).cast::<Self>().as_ref() }
    }

    /// Whether it has loaded the feature.
    pub fn has(&self, feature: usize) -> bool {
        (self.obstacle)(feature, &mut null())
    }

    /// Why a feature that it has loaded is not active.
    pub fn obstacle(&self, feature: usize) -> Option<&'static CStr> {
        let mut reason = null();
        (self.obstacle)(feature, &mut reason);
        // SAFETY: A reason is a static string.
        (!reason.is_null()).then(|| unsafe { CStr::from_ptr(reason) })
    }

    /// The names and values of its counters.
    pub fn counters(&self, scope: Scope) -> impl Iterator<Item = (&'static CStr, u64)> {
        (0..).map_while(move |index| {
            let mut value = 0;
            let name = (self.counter)(scope, index, &mut value);
            // SAFETY: A counter's name is a static string.
            (!name.is_null()).then(|| (unsafe { CStr::from_ptr(name) }, value))
        })
    }
}
