//! The features and counters of this process, whether the library or the module has them.

use core::ffi::CStr;

use pg::Feature;

use crate::library::Library;

include!(concat!(env!("OUT_DIR"), "/features.rs"));

pub fn reserve_prefix() {
    Feature::reserve_prefix(DECLARED.iter().copied());
}

/// A feature's name, whether it is active if that is known, and why not.
pub type Row = (&'static CStr, Option<bool>, Option<&'static CStr>);

/// The library speaks for the features that it knows, except those that the module provides.
pub fn all() -> impl Iterator<Item = Row> {
    let library = Library::find();
    let lists = library.ok().and_then(|library| library.lists);
    let servers = move || lists.into_iter().flat_map(|lists| lists.features());
    let provided = |name| DECLARED.iter().any(|ours| ours.name == name && ours.connected.get());
    let row = |(name, reason): (_, Option<_>)| (name, Some(reason.is_none()), reason);

    let silent = lists.is_none() && !matches!(library, Err(crate::Missing::Absent));
    let ours = DECLARED.iter().filter_map(move |ours| match ours.connected.get() {
        false if servers().any(|(name, _)| name == ours.name) => None,
        false if silent => Some((ours.name, None, Some(SILENT))),
        _ => Some(row((ours.name, ours.reason()))),
    });
    servers().filter(move |&(name, _)| !provided(name)).map(row).chain(ours)
}

const SILENT: &CStr = c"this server's library is of another release, and does not say";

/// Each counter's name and value.
pub fn counters() -> impl Iterator<Item = (&'static CStr, u64)> {
    let lists = Library::find().ok().and_then(|library| library.lists);
    let ours = DECLARED.iter().flat_map(|feature| feature.live_counters());
    let servers = lists.into_iter().flat_map(|lists| lists.counters());
    servers.chain(ours.map(|counter| (counter.name, counter.get())))
}
