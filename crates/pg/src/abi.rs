//! What the library tells the module. cbindgen copies this into the header.

use core::ffi::c_char;

/// The version of the status functions and their structs. New functions do not raise it.
pub const PG_AMAPI_ABI_VERSION: u32 = 1;

/// This process's table as a whole.
#[repr(C)]
pub struct PgAmapiTableStatus {
    /// How often an entry was read from the catalog.
    pub fills: u64,
    /// How often the table was emptied.
    pub invalidations: u64,
    /// The size of all shared structs.
    pub bytes_leaked: u64,
}

/// One access method in this process.
#[repr(C)]
pub struct PgAmapiAmStatus {
    /// Whether the table has an entry for it now.
    pub cached: bool,
    /// Whether any answer from its handler would be shared.
    pub shared: bool,
    /// The size of the shared structs that its handler was the first to return.
    pub bytes_leaked: u64,
}

/// The state of pg_amapi.keep_memory in this process.
#[repr(C)]
#[derive(Default)]
pub struct PgAmapiMemoryStatus {
    /// Whether the server provides the setting.
    pub defined: bool,
    /// Whether it is in effect.
    pub active: bool,
    /// An estimate of the freed memory that is still resident.
    pub kept_bytes: u64,
    /// How much was given back to the system so far.
    pub released_bytes: u64,
    /// In how many releases.
    pub releases: u64,
}

/// One feature in this process. The strings are static.
#[repr(C)]
pub struct PgAmapiFeature {
    /// Its name, or NULL past the last feature.
    pub name: *const c_char,
    /// Why it is not active, or NULL if it is.
    pub reason: *const c_char,
}

/// The key range of one index. The strings are in the current memory context.
#[repr(C)]
pub struct PgAmapiKeyRange {
    /// Whether there is a range to show.
    pub shown: bool,
    /// Whether the index has no key but nulls.
    pub empty: bool,
    /// Its least key as text, or NULL if there is none or that side is open.
    pub least: *const c_char,
    /// The same for its greatest.
    pub greatest: *const c_char,
}

/// One counter of this process.
#[repr(C)]
pub struct PgAmapiCounter {
    /// Its static name, or NULL past the last counter.
    pub name: *const c_char,
    /// Its value.
    pub value: u64,
}
