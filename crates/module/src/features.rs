//! The features of this process, whether the library or the module has them.

use core::ffi::CStr;

use pg::{Feature, Local, sys};

use crate::keep;
use crate::library::Library;

include!(concat!(env!("OUT_DIR"), "/features.rs"));

pub fn reserve_prefix() {
    Feature::reserve_prefix(DECLARED.iter().copied());
}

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
            keep::log_obstacle(LATE);
        }
    }
}

/// A feature's name, whether it is active if that is known, and why not.
pub type Row = (&'static CStr, Option<bool>, Option<&'static CStr>);

/// The library speaks for the features that it knows, except those that the module provides.
pub fn all() -> impl Iterator<Item = Row> {
    let library = Library::find();
    let lists = library.ok().and_then(|library| library.feature);
    let servers = move || crate::library::features(lists);
    let provided = |name| DECLARED.iter().any(|ours| ours.name == name && ours.connected.get());
    let row = |(name, reason): (_, Option<_>)| {
        let late = PRELOADED_LATE.get() && name == keep::FEATURE.name;
        (name, Some(reason.is_none()), if late { Some(LATE) } else { reason })
    };

    let silent = lists.is_none() && !matches!(library, Err(crate::Missing::Absent));
    let ours = DECLARED.iter().filter_map(move |ours| match ours.connected.get() {
        false if servers().any(|(name, _)| name == ours.name) => None,
        false if silent => Some((ours.name, None, Some(SILENT))),
        _ => Some(row((ours.name, ours.reason()))),
    });
    servers().filter(move |&(name, _)| !provided(name)).map(row).chain(ours)
}

const SILENT: &CStr = c"this server's library is of another release, and does not say";
