//! `pg_amapi.share_routines`.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::sys;

static SHARE_ROUTINES: AtomicBool = AtomicBool::new(true);

#[inline]
pub fn share_routines() -> bool {
    SHARE_ROUTINES.load(Relaxed)
}

pub fn define() {
    // SAFETY: The strings and the variable are static, and the server writes it from our one thread.
    unsafe {
        sys::DefineCustomBoolVariable(
            c"pg_amapi.share_routines".as_ptr(),
            c"Shares one read-only IndexAmRoutine among all lookups and indexes.".as_ptr(),
            c"Turn this off for an extension that writes to the struct.".as_ptr(),
            SHARE_ROUTINES.as_ptr(),
            true,
            sys::PGC_POSTMASTER,
            0,
            None,
            None,
            None,
        );
    }
}
