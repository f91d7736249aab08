//! Raising errors. Messages are printf formats, so that the server translates stock's as on stock.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr;

use crate::sys;

/// An [`Error`] from this line, which the log attributes to the C function `$function`.
#[macro_export]
macro_rules! error {
    ($function:expr) => {
        $crate::error::Error::new(
            const { $crate::error::c_str(concat!(file!(), "\0")) },
            line!(),
            $function,
        )
    };
}

/// An error that is yet to be raised. Without an SQLSTATE it is an internal one, as from `elog`.
#[must_use]
pub struct Error {
    level: u32,
    file: &'static CStr,
    line: u32,
    function: &'static CStr,
    sqlstate: Option<c_int>,
    hint: Option<&'static CStr>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(file: &'static CStr, line: u32, function: &'static CStr) -> Self {
        Self { level: sys::ERROR, file, line, function, sqlstate: None, hint: None }
    }

    /// Makes it an error for users, with this code.
    pub fn sqlstate(self, code: c_int) -> Self {
        Self { sqlstate: Some(code), ..self }
    }

    /// Adds what to do about it.
    pub fn hint(self, hint: &'static CStr) -> Self {
        Self { hint: Some(hint), ..self }
    }

    /// Makes it `FATAL` or `PANIC`.
    pub fn level(self, level: u32) -> Self {
        Self { level, ..self }
    }

    /// Jumps to the server's error handler. `arguments` is a tuple, and must match `format`.
    #[cold]
    pub fn raise<A: Arguments>(self, format: &'static CStr, arguments: A) -> ! {
        self.report(format, arguments);
        // SAFETY: It has no preconditions.
        unsafe { libc::abort() }
    }

    /// Writes a line to the server's log instead, and returns.
    #[cold]
    pub fn log<A: Arguments>(self, format: &'static CStr, arguments: A) {
        Self { level: sys::LOG, ..self }.report(format, arguments);
    }

    /// Gives a `WARNING` instead, and returns.
    #[cold]
    pub fn warn<A: Arguments>(self, format: &'static CStr, arguments: A) {
        Self { level: sys::WARNING, ..self }.report(format, arguments);
    }

    /// Sends the client a `NOTICE` instead, and returns.
    #[cold]
    pub fn notice<A: Arguments>(self, format: &'static CStr, arguments: A) {
        Self { level: sys::NOTICE, ..self }.report(format, arguments);
    }

    fn report<A: Arguments>(self, format: &'static CStr, arguments: A) {
        assert!(matches(format.to_bytes(), A::CONVERSIONS));
        // SAFETY: The arguments match the format, and what the server keeps is static.
        unsafe {
            if !sys::errstart(self.level as c_int, ptr::null()) {
                return;
            }
            if let Some(code) = self.sqlstate {
                sys::errcode(code);
            }
            let print = if self.sqlstate.is_some() { sys::errmsg } else { sys::errmsg_internal };
            arguments.pass(print, format);
            if let Some(hint) = self.hint {
                sys::errhint(c"%s".as_ptr(), hint.as_ptr());
            }
            sys::errfinish(self.file.as_ptr(), self.line as c_int, self.function.as_ptr());
        }
    }
}

/// Whether `format` has exactly these conversions, and no flag, width or `%%`.
fn matches(format: &[u8], conversions: &[u8]) -> bool {
    let after_each_sign = format.split(|&byte| byte == b'%').skip(1).map(<[u8]>::first);
    after_each_sign.eq(conversions.iter().map(Some))
}

/// A value for one conversion of a format.
///
/// # Safety
///
/// `C` is what printf reads for `CONVERSION`.
pub unsafe trait Argument {
    /// The letter after the `%`.
    const CONVERSION: u8;
    /// The C type.
    type C;
    /// The C value.
    fn to_c(self) -> Self::C;
}

macro_rules! argument {
    ($rust:ty => $c:ty, $conversion:literal, $convert:expr) => {
        // SAFETY: Each use below pairs the two as printf(3) does.
        unsafe impl Argument for $rust {
            const CONVERSION: u8 = $conversion;
            type C = $c;
            fn to_c(self) -> $c {
                $convert(self)
            }
        }
    };
}
argument!(i32 => c_int, b'd', c_int::from);
argument!(u32 => u32, b'u', u32::from);
argument!(&CStr => *const c_char, b's', CStr::as_ptr);

type Print = unsafe extern "C" fn(*const c_char, ...) -> c_int;

/// A tuple of one or two [`Argument`]s, or none.
///
/// # Safety
///
/// `pass` passes what printf reads for `CONVERSIONS`.
pub unsafe trait Arguments {
    /// The letters, in order.
    const CONVERSIONS: &[u8];

    /// Calls `print`.
    ///
    /// # Safety
    ///
    /// `format` has these conversions, and an error is being built.
    unsafe fn pass(self, print: Print, format: &CStr);
}

macro_rules! arguments {
    ($($type:ident $index:tt),*) => {
        // SAFETY: Each element vouches for its own conversion.
        unsafe impl<$($type: Argument),*> Arguments for ($($type,)*) {
            const CONVERSIONS: &[u8] = &[$($type::CONVERSION),*];
            unsafe fn pass(self, print: Print, format: &CStr) {
                // SAFETY: The format has one conversion for each of these values, and of its type.
                unsafe { print(format.as_ptr() $(, self.$index.to_c())*) };
            }
        }
    };
}
arguments!();
arguments!(A 0);
arguments!(A 0, B 1);

/// `text`, which ends in its only NUL, as a C string.
#[doc(hidden)]
pub const fn c_str(text: &str) -> &CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("not a C string"),
    }
}

#[test]
fn a_format_must_match_its_arguments() {
    assert!(matches(b"plain", b"") && matches(b"%s is %u.", b"su"));
    for format in ["%s", "%u %s", "%s %u %d", "%s %lu", "%s %u %", "%s %u %%"] {
        assert!(!matches(format.as_bytes(), b"su"), "{format}");
    }
}

/// What `compute` returns, unless it raises an error that `catcher` catches. `catcher` is given a C function
/// that runs `compute`, and that function's argument.
///
/// # Safety
///
/// `catcher` calls the function only with that argument, and cleans up after any error that it catches.
pub unsafe fn catching<T: Copy, F: Fn() -> T + Copy>(
    compute: F,
    catcher: impl FnOnce(Option<unsafe extern "C" fn(*mut c_void)>, *mut c_void),
) -> Option<T> {
    /// # Safety
    ///
    /// `call` points to such a pair.
    unsafe extern "C" fn run<T, F: Fn() -> T>(call: *mut c_void) {
        // SAFETY: The pair outlasts the call, and has no destructor for an error to skip.
        let (compute, result) = unsafe { &mut *call.cast::<(F, Option<T>)>() };
        *result = Some(compute());
    }
    let mut call = (compute, None);
    catcher(Some(run::<T, F>), (&raw mut call).cast());
    call.1
}
