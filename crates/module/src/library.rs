//! The library inside the server, found at run time so that the module loads without it.

use core::ffi::{CStr, c_char};
use core::mem::transmute_copy;

use pg::abi::{
    PG_AMAPI_ABI_VERSION, PgAmapiAmStatus, PgAmapiFeature, PgAmapiMemoryStatus, PgAmapiTableStatus,
};
use pg::sys::Oid;

/// Why the library cannot be used.
#[derive(Clone, Copy)]
pub enum Missing {
    Absent,
    OtherAbi(u32),
}

/// The status functions of `include/pg_amapi.h`.
#[derive(Clone, Copy)]
pub struct Library {
    version: extern "C" fn() -> *const c_char,
    pub table: extern "C" fn() -> PgAmapiTableStatus,
    pub am: extern "C" fn(Oid, Oid) -> PgAmapiAmStatus,
    pub memory: extern "C" fn() -> PgAmapiMemoryStatus,
    /// Release 0.1.0 has none.
    pub feature: Option<extern "C" fn(usize) -> PgAmapiFeature>,
}

impl Library {
    pub fn find() -> Result<Self, Missing> {
        // SAFETY: The first function never changes, and its result vouches for the others' types.
        unsafe {
            let abi_version: extern "C" fn() -> u32 = function(c"pg_amapi_abi_version")?;
            if abi_version() != PG_AMAPI_ABI_VERSION {
                return Err(Missing::OtherAbi(abi_version()));
            }
            Ok(Self {
                version: function(c"pg_amapi_version")?,
                table: function(c"pg_amapi_table_status")?,
                am: function(c"pg_amapi_am_status")?,
                memory: function(c"pg_amapi_memory_status")?,
                feature: function(c"pg_amapi_feature").ok(),
            })
        }
    }

    pub fn version(self) -> Option<&'static CStr> {
        // SAFETY: The header promises a static string.
        unsafe { text((self.version)()) }
    }
}

/// The name of each of the library's features, and its reason for not being active.
pub fn features(
    feature: Option<extern "C" fn(usize) -> PgAmapiFeature>,
) -> impl Iterator<Item = (&'static CStr, Option<&'static CStr>)> {
    (0..).map_while(move |index| {
        let PgAmapiFeature { name, reason } = feature?(index);
        // SAFETY: The header promises static strings or null.
        unsafe { Some((text(name)?, text(reason))) }
    })
}

/// # Safety
///
/// `string` is null or a static C string.
pub unsafe fn text(string: *const c_char) -> Option<&'static CStr> {
    // SAFETY: The caller's promise.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) })
}

/// # Safety
///
/// `F` is the function pointer type of the symbol.
pub unsafe fn function<F>(name: &CStr) -> Result<F, Missing> {
    // SAFETY: The name ends in NUL, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if address.is_null() { Err(Missing::Absent) } else { Ok(transmute_copy(&address)) }
    }
}
