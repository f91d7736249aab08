//! The part of the C ABI that is no one feature's. cbindgen copies these comments into the header.

use core::ffi::c_char;

use pg::{Local, sys};
use registry::Host;

static NEXT_SHMEM_REQUEST: Local<sys::shmem_request_hook_type> = Local::new(None);

/// For the patches: sets the library up, before the preloaded libraries.
///
/// # Safety
///
/// It is called once, while libraries are preloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_init() {
    registry::load(Host::Library, crate::FEATURES.iter().copied());
    // SAFETY: Only this thread uses the hook's variable.
    unsafe {
        NEXT_SHMEM_REQUEST.set(sys::shmem_request_hook);
        sys::shmem_request_hook = Some(after_preloading);
    }
}

/// The module may provide a feature whose patch is missing, so the prefix is reserved only now.
extern "C" fn after_preloading() {
    if let Some(next) = NEXT_SHMEM_REQUEST.get() {
        // SAFETY: The server would have called that hook now, had ours not replaced it.
        unsafe { next() }
    }
    registry::define_other_settings();
}

/// The library's release, such as "0.1.0". The module finds the library by this function.
#[unsafe(no_mangle)]
pub extern "C" fn pg_amapi_version() -> *const c_char {
    pg::VERSION.as_ptr()
}
