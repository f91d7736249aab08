//! Settings as typed statics. They are custom variables, so stock starts with them configured.

use core::ffi::{CStr, c_int, c_void};
use core::mem::transmute;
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
    /// Any of `GUC_*`, such as its unit.
    pub flags: u32,
}

/// A check hook that only looks at the new value.
pub type Check<T> = Option<extern "C" fn(&T, *mut c_void, sys::GucSource) -> bool>;

/// One for each type of setting.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Checks {
    pub switch: Check<bool>,
    pub integer: Check<c_int>,
}

impl Checks {
    /// Any value will do.
    pub const NONE: Self = Self { switch: None, integer: None };
}

/// In a check hook, whether someone has just chosen the value. It is otherwise a default, or a copy of another process's.
pub fn is_being_chosen(source: sys::GucSource) -> bool {
    // SAFETY: Only this thread writes these variables.
    unsafe {
        match source {
            _ if crate::is_parallel_worker() => false,
            // Every backend reads the files again on a reload. One that is in a statement is running `ALTER SYSTEM`.
            sys::PGC_S_FILE | sys::PGC_S_ARGV => {
                !sys::IsUnderPostmaster || !sys::ActivePortal.is_null()
            }
            _ => source > sys::PGC_S_ARGV,
        }
    }
}

/// A setting of any type.
pub trait Setting: Sync {
    /// Its description.
    fn about(&self) -> &About;

    /// Hands it to the server, which stores any configured value in it.
    fn define(&'static self, checks: Checks);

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

/// Has the server refuse every setting with this prefix that is not defined by now.
pub fn reserve_prefix(prefix: &CStr) {
    // SAFETY: The server copies the string.
    unsafe { sys::MarkGUCPrefixReserved(prefix.as_ptr()) }
}

/// A boolean setting.
pub struct Switch {
    about: About,
    value: Local<bool>,
}

impl Switch {
    /// One that is on by default.
    pub const fn new(about: About) -> Self {
        Self { about, value: Local::new(true) }
    }

    /// One that is off by default.
    pub const fn off(about: About) -> Self {
        Self { about, value: Local::new(false) }
    }

    /// The current value.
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

    fn define(&'static self, checks: Checks) {
        let About { name, short, long, context, flags } = self.about;
        // SAFETY: The strings and the variable are static. A hook is given a pointer to the new value.
        unsafe {
            sys::DefineCustomBoolVariable(
                name.as_ptr(),
                short.as_ptr(),
                long.as_ptr(),
                self.value.as_ptr(),
                self.value.get(),
                context,
                flags as c_int,
                transmute::<Check<bool>, sys::GucBoolCheckHook>(checks.switch),
                None,
                None,
            );
        }
    }
}

/// A setting that is a number.
pub struct Integer {
    about: About,
    range: RangeInclusive<c_int>,
    value: Local<c_int>,
}

impl Integer {
    /// The range and the default are in its unit.
    pub const fn new(about: About, range: RangeInclusive<c_int>, default: c_int) -> Self {
        Self { about, range, value: Local::new(default) }
    }

    /// The current value.
    pub fn get(&self) -> c_int {
        self.value.get()
    }
}

impl Setting for Integer {
    fn about(&self) -> &About {
        &self.about
    }

    fn define(&'static self, checks: Checks) {
        let About { name, short, long, context, flags } = self.about;
        // SAFETY: The strings and the variable are static. A hook is given a pointer to the new value.
        unsafe {
            sys::DefineCustomIntVariable(
                name.as_ptr(),
                short.as_ptr(),
                long.as_ptr(),
                self.value.as_ptr(),
                self.value.get(),
                *self.range.start(),
                *self.range.end(),
                context,
                flags as c_int,
                transmute::<Check<c_int>, sys::GucIntCheckHook>(checks.integer),
                None,
                None,
            );
        }
    }
}
