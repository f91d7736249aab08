//! The library inside the server, found at run time so that the module loads without it.

use core::ffi::{CStr, c_char, c_int};
use core::mem::transmute_copy;

use pg::abi::{
    PG_AMAPI_ABI_VERSION, PgAmapiAmStatus, PgAmapiCounter, PgAmapiFeature, PgAmapiMemoryStatus,
    PgAmapiTableStatus,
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
    pub lists: Option<Lists>,
    /// Nor these.
    pub monitor: Option<Monitor>,
}

/// The functions that list features and counters.
#[derive(Clone, Copy)]
pub struct Lists {
    feature: extern "C" fn(usize) -> PgAmapiFeature,
    counter: extern "C" fn(usize) -> PgAmapiCounter,
}

/// The functions that read other processes' counters.
#[derive(Clone, Copy)]
pub struct Monitor {
    of_process: extern "C" fn(usize, c_int) -> PgAmapiCounter,
    total: extern "C" fn(usize) -> PgAmapiCounter,
    pub reset: extern "C" fn(),
}

impl Library {
    pub fn find() -> Result<Self, Missing> {
        // SAFETY: The first function never changes, and its result vouches for the others' types.
        unsafe {
            let abi_version: extern "C" fn() -> u32 = function(c"pg_amapi_abi_version")?;
            if abi_version() != PG_AMAPI_ABI_VERSION {
                return Err(Missing::OtherAbi(abi_version()));
            }
            let lists = function(c"pg_amapi_feature").ok().zip(function(c"pg_amapi_counter").ok());
            let monitor = || {
                Some(Monitor {
                    of_process: function(c"pg_amapi_process_counter").ok()?,
                    total: function(c"pg_amapi_total").ok()?,
                    reset: function(c"pg_amapi_reset_totals").ok()?,
                })
            };
            Ok(Self {
                monitor: monitor(),
                version: function(c"pg_amapi_version")?,
                table: function(c"pg_amapi_table_status")?,
                am: function(c"pg_amapi_am_status")?,
                memory: function(c"pg_amapi_memory_status")?,
                lists: lists.map(|(feature, counter)| Lists { feature, counter }),
            })
        }
    }

    pub fn version(self) -> Option<&'static CStr> {
        // SAFETY: The header promises a static string.
        unsafe { text((self.version)()) }
    }
}

impl Lists {
    /// Each feature's name, and its reason for not being active.
    pub fn features(self) -> impl Iterator<Item = (&'static CStr, Option<&'static CStr>)> {
        (0..).map_while(move |index| {
            let PgAmapiFeature { name, reason } = (self.feature)(index);
            // SAFETY: The header promises static strings or null.
            unsafe { Some((text(name)?, text(reason))) }
        })
    }

    /// Each counter's name and value.
    pub fn counters(self) -> impl Iterator<Item = (&'static CStr, u64)> {
        each(move |index| (self.counter)(index))
    }
}

impl Monitor {
    pub fn of_process(self, pid: c_int) -> impl Iterator<Item = (&'static CStr, u64)> {
        each(move |index| (self.of_process)(index, pid))
    }

    pub fn totals(self) -> impl Iterator<Item = (&'static CStr, u64)> {
        each(move |index| (self.total)(index))
    }
}

/// `counter` calls the library.
fn each(counter: impl Fn(usize) -> PgAmapiCounter) -> impl Iterator<Item = (&'static CStr, u64)> {
    // SAFETY: The header promises static strings or null.
    (0..).map(counter).map_while(|counter| Some((unsafe { text(counter.name) }?, counter.value)))
}

/// # Safety
///
/// `string` is null or a static C string.
unsafe fn text(string: *const c_char) -> Option<&'static CStr> {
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
