//! The library inside the server, found at run time so that the module loads without it.

use core::ffi::{CStr, c_char};
use core::mem::transmute_copy;

use pg_amapi_keep::Status;

use crate::sys::{self, Oid, PgAmapiAmStatus, PgAmapiTableStatus};

/// Why the library cannot be used.
pub enum Missing {
    Absent,
    OtherAbi(u32),
}

/// The status functions of `include/pg_amapi.h`.
pub struct Library {
    pub version: extern "C" fn() -> *const c_char,
    pub table: extern "C" fn() -> PgAmapiTableStatus,
    pub am: extern "C" fn(Oid, Oid) -> PgAmapiAmStatus,
    memory: extern "C" fn() -> Status,
}

impl Library {
    pub fn find() -> Result<Self, Missing> {
        // SAFETY: The first function never changes, and its result vouches for the others' types.
        unsafe {
            let abi_version: extern "C" fn() -> u32 = function(c"pg_amapi_abi_version")?;
            if abi_version() != sys::PG_AMAPI_ABI_VERSION {
                return Err(Missing::OtherAbi(abi_version()));
            }
            Ok(Self {
                version: function(c"pg_amapi_version")?,
                table: function(c"pg_amapi_table_status")?,
                am: function(c"pg_amapi_am_status")?,
                memory: function(c"pg_amapi_memory_status")?,
            })
        }
    }

    pub fn memory(&self) -> Status {
        (self.memory)()
    }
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
