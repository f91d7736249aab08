//! Who has each feature: the library in the server, which is found at run time, or this module, or nobody.

use core::ffi::{CStr, c_char};

use pg::{Local, sys};
use registry::provider::{self, Provider};
use registry::{Feature, declared};

/// The server has a library, but of this release.
#[derive(Clone, Copy)]
pub struct OtherRelease(pub &'static CStr);

impl OtherRelease {
    pub const REASON: &CStr = c"this server's library is of another release than this module";
    const FORMAT: &CStr = c"the server has pg_amapi %s, but this module is of %s";

    fn error() -> pg::error::Error {
        let error = pg::error!(c"pg_amapi").sqlstate(sys::AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE);
        error.hint(c"Install the module of the release that the server was built with.")
    }

    pub fn log(self) {
        Self::error().log(Self::FORMAT, (self.0, pg::VERSION));
    }

    pub fn raise(self) -> ! {
        Self::error().raise(Self::FORMAT, (self.0, pg::VERSION))
    }
}

/// The library's provider, if the server is patched.
pub fn library() -> Result<Option<&'static Provider>, OtherRelease> {
    // SAFETY: Every release of the library has this function, which returns a static string.
    let release = unsafe {
        let function = libc::dlsym(libc::RTLD_DEFAULT, c"pg_amapi_version".as_ptr());
        let function: Option<extern "C" fn() -> *const c_char> = core::mem::transmute(function);
        function.map(|version| CStr::from_ptr(version()))
    };
    match release {
        None => Ok(None),
        // SAFETY: The library is of our release.
        Some(release) if release == pg::VERSION => Ok(unsafe { Provider::of_library() }),
        Some(release) => Err(OtherRelease(release)),
    }
}

/// The library's provider if it can be asked, and then the module's.
pub fn all() -> impl Iterator<Item = &'static Provider> {
    library().ok().flatten().into_iter().chain([&provider::OWN])
}

/// Whoever has loaded the feature of this name, and the feature's index.
pub fn of(name: &CStr) -> Option<(&'static Provider, usize)> {
    let index = declared::ALL.iter().position(|it| it.name == name)?;
    Some((all().find(|provider| provider.has(index))?, index))
}

static IS_PRELOADED_LATE: Local<bool> = Local::new(false);
const LATE: &CStr = c"the module must be in shared_preload_libraries, not in a session's list";

/// For a module that a session loads: finds out whether it was meant to provide the `lacking` features.
pub fn note_late_preloading(lacking: impl Iterator<Item = &'static Feature>) {
    // SAFETY: Only this thread writes the two settings, whose strings are null or end in NUL.
    let is_listed = unsafe {
        let lists = [sys::session_preload_libraries_string, sys::local_preload_libraries_string];
        lists
            .iter()
            .any(|&list| !list.is_null() && !libc::strstr(list, c"pg_amapi".as_ptr()).is_null())
    };
    let mut lacking = lacking.peekable();
    if !is_listed || lacking.peek().is_none() {
        return;
    }
    IS_PRELOADED_LATE.set(true);
    let mut has_logged = false;
    // SAFETY: The server keeps room for small structs. This one only shows that it was made.
    unsafe { sys::ShmemInitStruct(c"pg_amapi has logged".as_ptr(), 1, &mut has_logged) };
    for feature in lacking.filter(|_| !has_logged) {
        feature.log_obstacle(LATE);
    }
}

/// Why a declared feature is not active in this process, whoever has it.
pub fn obstacle(feature: &Feature) -> Option<&'static CStr> {
    let is_ours = crate::FEATURES.iter().any(|it| it.name == feature.name);
    match of(feature.name) {
        Some((provider, index)) => provider.obstacle(index),
        None if is_ours && IS_PRELOADED_LATE.get() => Some(LATE),
        None => (feature.obstacle)(),
    }
}
