//! Finding a handler's code, which takes longer than running it.

use core::ffi::c_int;
use core::mem::MaybeUninit;

use pg::sys::{self, Datum, FmgrInfo, Oid};
use pg::{Exclusive, Local, syscache};

/// What `fmgr_info` said of a function that has not been called through it.
#[derive(Clone, Copy)]
struct Resolved(FmgrInfo);

// SAFETY: Its pointers are to code, or are null, or are replaced before they are used.
unsafe impl Send for Resolved {}

/// By the OID's low bits, each with the epoch in which it was found.
static RECENT: Exclusive<[Option<(usize, Resolved)>; 7]> = Exclusive::new([None; 7]);
/// Raised by any change to `pg_proc`. It is 0 while nothing would raise it.
static EPOCH: Local<usize> = Local::new(0);

pub fn watch() {
    extern "C" fn changed(_arg: Datum, _cache: c_int, _hash: u32) {
        EPOCH.set(EPOCH.get() + 1);
    }
    syscache::watch(sys::PROCOID, changed);
    EPOCH.set(1);
}

/// `fmgr_info`. Its `fn_mcxt` is for the caller to set.
pub fn read(function: Oid) -> FmgrInfo {
    let mut info = MaybeUninit::uninit();
    // SAFETY: It fills the struct in, or does not return.
    unsafe {
        sys::fmgr_info(function, info.as_mut_ptr());
        info.assume_init()
    }
}

/// The same, from memory if `pg_proc` has not changed.
#[inline]
pub fn recall(function: Oid) -> FmgrInfo {
    let epoch = EPOCH.get();
    // SAFETY: Only this thread writes the variable. That hook may want another function called each time.
    if epoch == 0 || unsafe { sys::needs_fmgr_hook }.is_some() {
        return read(function);
    }
    match RECENT.with(|recent| recent[function as usize % recent.len()]).flatten() {
        Some((found_in, Resolved(info))) if found_in == epoch && info.fn_oid == function => info,
        _ => {
            // If this processes an invalidation, the entry is out of date from the start.
            let info = read(function);
            RECENT.with(|recent| {
                recent[function as usize % recent.len()] = Some((epoch, Resolved(info)))
            });
            info
        }
    }
}
