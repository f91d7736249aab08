//! The numbers in `pg_amapi_stats`.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Local;

/// A named number of this process. Only that process writes it, but others may read it.
pub struct Counter {
    /// Its row in `pg_amapi_stats`, as `feature.what`.
    pub name: &'static CStr,
    /// Whether it describes the process as it is, and so ends with it.
    pub(crate) is_level: bool,
    own: AtomicU64,
    shared: Local<Option<&'static AtomicU64>>,
}

impl Counter {
    /// A count of events. List it in its feature.
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, is_level: false, own: AtomicU64::new(0), shared: Local::new(None) }
    }

    /// An amount that the process has now. List it in its feature.
    pub const fn level(name: &'static CStr) -> Self {
        Self { is_level: true, ..Self::new(name) }
    }

    fn place(&self) -> &AtomicU64 {
        self.shared.get().unwrap_or(&self.own)
    }

    /// The number.
    pub fn get(&self) -> u64 {
        self.place().load(Relaxed)
    }

    /// Counts up.
    pub fn add(&self, amount: u64) {
        let place = self.place();
        place.store(place.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    /// For a level.
    pub fn set(&self, value: u64) {
        self.place().store(value, Relaxed);
    }

    /// Whether other processes can read it.
    pub(crate) fn is_shared(&self) -> bool {
        self.shared.get().is_some()
    }

    /// Keeps the number in shared memory from now on, or in the process again.
    pub(crate) fn move_to(&self, place: Option<&'static AtomicU64>) {
        let value = self.get();
        self.shared.set(place);
        self.set(value);
    }
}

/// Declares counters, and `ALL`, which lists them. Each is `NAME = new(c"...")` or `NAME = level(c"...")`.
#[macro_export]
macro_rules! counters {
    ($($name:ident = $kind:ident($label:literal);)*) => {
        $(pub static $name: $crate::Counter = $crate::Counter::$kind($label);)*
        pub static ALL: &[&$crate::Counter] = &[$(&$name),*];
    };
}

/// Declares an enum of the reasons why a feature leaves something to stock. Each has its counter, and its words in `EXPLAIN`.
#[macro_export]
macro_rules! reasons {
    ($(#[$doc:meta])* $enum:ident { $($reason:ident: $counter:expr, $words:literal;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq)]
        pub enum $enum {
            $($reason,)*
        }

        impl $enum {
            pub const WORDS: &[&core::ffi::CStr] = &[$($words),*];

            pub fn count(self) {
                [$(&$counter),*][self as usize].add(1);
            }
        }
    };
}
