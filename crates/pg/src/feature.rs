//! What a feature tells the library about itself.

use core::ffi::CStr;

use crate::Counter;

/// A feature whose code the server has.
pub struct Feature {
    /// As in the crate `settings`.
    pub name: &'static CStr,
    /// Its rows of `pg_amapi_stats`.
    pub counters: &'static [&'static Counter],
    /// Called once while libraries are preloaded, when its settings have their values.
    pub start: fn(),
    /// Why it is not active in this process.
    pub obstacle: fn() -> Option<&'static CStr>,
}

/// Declares counters, and `ALL`, which lists them. Each is `NAME = new(c"...")` or `NAME = level(c"...")`.
#[macro_export]
macro_rules! counters {
    ($($name:ident = $kind:ident($label:literal);)*) => {
        $(pub static $name: $crate::Counter = $crate::Counter::$kind($label);)*
        pub static ALL: &[&$crate::Counter] = &[$(&$name),*];
    };
}
