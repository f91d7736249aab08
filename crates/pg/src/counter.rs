//! The numbers in `pg_amapi_stats`.

use core::ffi::CStr;

use crate::Local;

/// A named number of this process.
pub struct Counter {
    /// Its row in `pg_amapi_stats`, as `feature.what`.
    pub name: &'static CStr,
    value: Local<u64>,
}

impl Counter {
    /// A counter at 0. List it in its feature.
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, value: Local::new(0) }
    }

    /// The number.
    pub fn get(&self) -> u64 {
        self.value.get()
    }

    /// Counts up.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.value.set(self.get().wrapping_add(amount));
    }

    /// For a number that also goes down.
    pub fn set(&self, value: u64) {
        self.value.set(value);
    }
}
