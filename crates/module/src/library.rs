//! The library inside the server, found at run time so that the module loads without it.

use core::ffi::{CStr, c_char, c_int};
use core::mem::transmute_copy;

use pg::abi::{
    PgAmapiAmStatus, PgAmapiCounter, PgAmapiFeature, PgAmapiKeyRange, PgAmapiMemoryStatus,
    PgAmapiTableStatus,
};
use pg::sys::{self, Oid};

/// Why the library cannot be used.
#[derive(Clone, Copy)]
pub enum Missing {
    Absent,
    OtherRelease(&'static CStr),
}

pub const OTHER_RELEASE: &CStr = c"this server's library is of another release than this module";

/// The error or the line in the log for that, which takes the two releases.
pub fn mismatch() -> (pg::error::Error, &'static CStr) {
    let error = pg::error!(c"pg_amapi").sqlstate(sys::AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE);
    let hint = c"Install the module of the release that the server was built with.";
    (error.hint(hint), c"the server has pg_amapi %s, but this module is of %s")
}

/// The status functions of `include/pg_amapi.h`.
#[derive(Clone, Copy)]
pub struct Library {
    pub table: extern "C" fn() -> PgAmapiTableStatus,
    pub am: extern "C" fn(Oid, Oid) -> PgAmapiAmStatus,
    pub memory: extern "C" fn() -> PgAmapiMemoryStatus,
    feature: extern "C" fn(usize) -> PgAmapiFeature,
    pub counter: extern "C" fn(usize) -> PgAmapiCounter,
    pub process_counter: extern "C" fn(usize, c_int) -> PgAmapiCounter,
    pub total: extern "C" fn(usize) -> PgAmapiCounter,
    pub reset_totals: extern "C" fn(),
    pub reset_time: extern "C" fn() -> i64,
    /// Only a server with that patch has this.
    pub key_range: Option<extern "C" fn(Oid) -> PgAmapiKeyRange>,
}

impl Library {
    pub fn find() -> Result<Self, Missing> {
        // SAFETY: The first function never changes, and its result vouches for the others' types.
        unsafe {
            let version: extern "C" fn() -> *const c_char = function(c"pg_amapi_version")?;
            let version = CStr::from_ptr(version());
            if version != pg::VERSION {
                return Err(Missing::OtherRelease(version));
            }
            Ok(Self {
                table: function(c"pg_amapi_table_status")?,
                am: function(c"pg_amapi_am_status")?,
                memory: function(c"pg_amapi_memory_status")?,
                feature: function(c"pg_amapi_feature")?,
                counter: function(c"pg_amapi_counter")?,
                process_counter: function(c"pg_amapi_process_counter")?,
                total: function(c"pg_amapi_total")?,
                reset_totals: function(c"pg_amapi_reset_totals")?,
                reset_time: function(c"pg_amapi_totals_reset_time")?,
                key_range: function(c"pg_amapi_key_ranges_describe").ok(),
            })
        }
    }

    /// Why the feature at `index` is not active, if it is not.
    pub fn reason(self, index: usize) -> Option<&'static CStr> {
        // SAFETY: The header promises a static string or null.
        unsafe { text((self.feature)(index).reason) }
    }
}

/// # Safety
///
/// `string` is null, or a C string that lasts for `'a`.
pub unsafe fn text<'a>(string: *const c_char) -> Option<&'a CStr> {
    // SAFETY: The caller's promise.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) })
}

/// # Safety
///
/// `F` is the function pointer type of the symbol.
unsafe fn function<F>(name: &CStr) -> Result<F, Missing> {
    // SAFETY: The name ends in NUL, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if address.is_null() { Err(Missing::Absent) } else { Ok(transmute_copy(&address)) }
    }
}
