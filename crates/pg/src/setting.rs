//! Settings as typed statics. They are custom variables, so stock starts with them configured.

use core::ffi::{CStr, c_int};
use core::ops::RangeInclusive;

use crate::{Local, sys};

/// What `pg_settings` says of a setting.
pub struct About {
    /// With the prefix `pg_amapi.`.
    pub name: &'static CStr,
    /// One sentence.
    pub short: &'static CStr,
    /// What else a user must know.
    pub long: &'static CStr,
    /// Who may change it, and when. Only the first patch's settings can be `PGC_POSTMASTER`, since
    /// those of a missing patch are defined too late for that.
    pub context: sys::GucContext,
}

/// A setting of any type.
pub trait Setting: Sync {
    /// Its description.
    fn about(&self) -> &About;

    /// Hands it to the server, which stores any configured value in it.
    fn define(&'static self);

    /// Whether the server has a setting of this name, ours or another's.
    fn is_defined(&self) -> bool {
        let name = self.about().name.as_ptr();
        // SAFETY: The name ends in NUL.
        unsafe {
            !sys::GetConfigOption(name, true, false).is_null()
                && sys::GetConfigOptionFlags(name, true) & sys::GUC_CUSTOM_PLACEHOLDER as c_int == 0
        }
    }
}

/// A boolean setting.
pub struct Switch {
    about: About,
    flags: u32,
    value: Local<bool>,
}

impl Switch {
    /// One that is on by default. List it in its feature.
    pub const fn new(about: About) -> Self {
        Self { about, flags: 0, value: Local::new(true) }
    }

    /// The same for one that changes plans. It is off by default, and `EXPLAIN (SETTINGS)` shows it.
    pub const fn for_plans(about: About) -> Self {
        Self { about, flags: sys::GUC_EXPLAIN, value: Local::new(false) }
    }

    /// The current value.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.value.get()
    }

    /// The reason for `pg_amapi_features`, if it is off.
    pub fn obstacle(&self) -> Option<&'static CStr> {
        (!self.is_on()).then_some(c"its setting is off")
    }
}

impl Setting for Switch {
    fn about(&self) -> &About {
        &self.about
    }

    fn define(&'static self) {
        let About { name, short, long, context } = self.about;
        // SAFETY: The strings and the variable are static.
        unsafe {
            sys::DefineCustomBoolVariable(
                name.as_ptr(),
                short.as_ptr(),
                long.as_ptr(),
                self.value.as_ptr(),
                self.value.get(),
                context,
                self.flags as c_int,
                None,
                None,
                None,
            );
        }
    }
}

/// An amount of memory.
pub struct Amount {
    about: About,
    range: RangeInclusive<c_int>,
    kilobytes: Local<c_int>,
}

impl Amount {
    /// List it in its feature. The range and the default are in kilobytes.
    pub const fn new(about: About, range: RangeInclusive<c_int>, default: c_int) -> Self {
        Self { about, range, kilobytes: Local::new(default) }
    }

    /// The current value, of one that cannot be negative.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.kilobytes.get() as usize * 1024
    }

    /// The current value, unless it is negative.
    pub fn given(&self) -> Option<usize> {
        (self.kilobytes.get() >= 0).then(|| self.bytes())
    }
}

impl Setting for Amount {
    fn about(&self) -> &About {
        &self.about
    }

    fn define(&'static self) {
        let About { name, short, long, context } = self.about;
        // SAFETY: The strings and the variable are static.
        unsafe {
            sys::DefineCustomIntVariable(
                name.as_ptr(),
                short.as_ptr(),
                long.as_ptr(),
                self.kilobytes.as_ptr(),
                self.kilobytes.get(),
                *self.range.start(),
                *self.range.end(),
                context,
                sys::GUC_UNIT_KB as c_int,
                None,
                None,
                None,
            );
        }
    }
}
