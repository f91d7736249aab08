//! What a feature declares about itself.

use core::ffi::CStr;

use crate::setting::Setting;
use crate::{Counter, Local, sys};

/// One row of `pg_amapi_features`, with its settings and its counters.
pub struct Feature {
    /// By convention the name of its main setting, without the prefix.
    pub name: &'static CStr,
    /// Every server knows these, with the feature or without.
    pub settings: &'static [&'static dyn Setting],
    /// Its rows of `pg_amapi_stats`.
    pub counters: &'static [&'static Counter],
    /// Why it is not active in this process, though the server calls it.
    pub obstacle: fn() -> Option<&'static CStr>,
    /// The reason to give if the server does not call it.
    pub absence: &'static CStr,
    /// Whether the server calls it. This starts as false.
    pub connected: Local<bool>,
}

impl Feature {
    /// Notes that the server will call the feature, and defines its settings.
    pub fn connect(&self) {
        self.connected.set(true);
        self.define_settings();
    }

    /// Why it is not active, or `None` if it is.
    pub fn reason(&self) -> Option<&'static CStr> {
        if self.connected.get() { (self.obstacle)() } else { Some(self.absence) }
    }

    /// Its counters, if the server calls it.
    pub fn live_counters(&self) -> &'static [&'static Counter] {
        if self.connected.get() { self.counters } else { &[] }
    }

    /// Has the server refuse every `pg_amapi.*` that is not a setting of one of `all`.
    ///
    /// This drops the configured value of a setting that is defined later, so it must come after
    /// whatever may connect a feature.
    pub fn reserve_prefix(all: impl IntoIterator<Item = &'static Self>) {
        all.into_iter().for_each(Self::define_settings);
        // SAFETY: The server copies the string.
        unsafe { sys::MarkGUCPrefixReserved(c"pg_amapi".as_ptr()) }
    }

    fn define_settings(&self) {
        for setting in self.settings.iter().filter(|setting| !setting.is_defined()) {
            setting.define();
        }
    }
}
