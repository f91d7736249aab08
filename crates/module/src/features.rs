//! The features of this process, whether the library or the module has them.

use core::ffi::CStr;

use pg::{Local, sys};

use crate::library::{Library, Missing, OTHER_RELEASE};

static PRELOADED_LATE: Local<bool> = Local::new(false);
const LATE: &CStr = c"the module must be in shared_preload_libraries, not in a session's list";

/// For a module that a session loads: finds out whether it was meant to provide `keep_memory`.
pub fn note_late_preloading() {
    // SAFETY: One thread, and a setting's string is null or ends in NUL.
    let listed = unsafe {
        let lists = [sys::session_preload_libraries_string, sys::local_preload_libraries_string];
        lists
            .iter()
            .any(|&list| !list.is_null() && !libc::strstr(list, c"pg_amapi".as_ptr()).is_null())
    };
    if listed && !Library::find().is_ok_and(|library| (library.memory)().defined) {
        PRELOADED_LATE.set(true);
        let mut logged = false;
        // SAFETY: The server keeps room for small structs. This one only shows that it was made.
        unsafe { sys::ShmemInitStruct(c"pg_amapi has logged".as_ptr(), 1, &mut logged) };
        if !logged {
            keep_memory::log_obstacle(LATE);
        }
    }
}

/// A feature's name, whether it is active if that is known, and why not.
pub type Row = (&'static CStr, Option<bool>, Option<&'static CStr>);

/// The library speaks for each feature that the module does not provide.
pub fn all() -> impl Iterator<Item = Row> {
    let library = Library::find();
    settings::FEATURES.iter().enumerate().map(move |(index, feature)| {
        let is_ours = feature.name == keep_memory::FEATURE.name;
        let reason = match library {
            Err(Missing::OtherRelease(_)) => return (feature.name, None, Some(OTHER_RELEASE)),
            _ if is_ours && PRELOADED_LATE.get() => Some(LATE),
            _ if is_ours && keep_memory::is_started() => (keep_memory::FEATURE.obstacle)(),
            Ok(library) => library.reason(index),
            Err(Missing::Absent) => Some(feature.absence),
        };
        (feature.name, Some(reason.is_none()), reason)
    })
}
