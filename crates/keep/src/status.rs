//! What a process reports about its memory.

/// The state of pg_amapi.keep_memory in this process.
#[repr(C)]
pub struct Status {
    /// Whether the setting exists.
    pub defined: bool,
    /// Whether it is in effect: above 0, in a client backend, on glibc, and not overruled.
    pub active: bool,
    /// An estimate of the freed memory that is still resident.
    pub kept_bytes: u64,
    /// How much was given back to the system so far.
    pub released_bytes: u64,
    /// In how many releases.
    pub releases: u64,
}
