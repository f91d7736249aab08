//! Every feature, with its settings, its counters and its lines in `EXPLAIN`.
//!
//! A server knows all the features, also those whose code it lacks, and [`declared`] has each as it is without its code.
//! The library and the module each [`load`] the ones that they have. Each of the two has its own copy of this crate,
//! and the module's views ask both through their [`provider`].

#![no_std]

pub mod declared;
pub mod provider;
pub mod settings;

use core::ffi::CStr;

use pg::call::Call;
use pg::explain::{self, Lines};
use pg::setting::{Checks, Setting};
use pg::sys::Datum;
use pg::{Counter, Local, monitor};

const NO_EFFECT: &CStr = c"pg_amapi.%s has no effect: %s";

/// One row of `pg_amapi_features`.
#[derive(Clone, Copy)]
pub struct Feature {
    /// The name of its main setting, without the prefix.
    pub name: &'static CStr,
    /// Its rows of `pg_settings`.
    pub settings: &'static [&'static dyn Setting],
    /// Its rows of `pg_amapi_stats`.
    pub counters: &'static [&'static Counter],
    /// What it adds to `EXPLAIN (PG_AMAPI)`.
    pub lines: Lines,
    /// The body of the SQL function behind its own view, if it has one.
    pub view: Option<fn(Call) -> Datum>,
    /// Called once as it is loaded, when its settings have their values.
    pub start: fn(),
    /// Why it is not active in this process.
    pub obstacle: fn() -> Option<&'static CStr>,
}

impl Feature {
    /// Tells the administrator why the feature does nothing.
    pub fn log_obstacle(&self, reason: &CStr) {
        pg::error!(c"pg_amapi").log(NO_EFFECT, (self.name, reason));
    }
}

/// Which of our two binaries this copy of the crate is in.
#[derive(Clone, Copy, PartialEq)]
pub enum Host {
    /// The static library of a patched server.
    Library,
    /// The extension.
    Module,
}

/// For each of [`declared::ALL`], the feature with its code if this host has loaded that.
static LOADED: [Local<Option<&Feature>>; declared::COUNT] =
    [const { Local::new(None) }; declared::COUNT];

/// Defines the features' settings, and starts them. Call it once, while libraries are preloaded.
pub fn load(host: Host, features: impl Iterator<Item = &'static Feature>) {
    load_in_session(features);
    if loaded().next().is_some() {
        let name = match host {
            Host::Library => c"pg_amapi counters",
            Host::Module => c"pg_amapi module counters",
        };
        monitor::start(name, counter);
    }
    if host == Host::Library {
        add_explain_option();
        provider::publish();
    }
}

/// The same at any time, for features that need no shared memory. No other process sees their counters.
pub fn load_in_session(features: impl Iterator<Item = &'static Feature>) {
    for feature in features {
        let index = declared::ALL.iter().position(|it| it.name == feature.name);
        LOADED[index.expect("every feature is declared")].set(Some(feature));
        define_settings(feature, Checks::NONE);
        (feature.start)();
    }
}

/// Has `EXPLAIN` accept the option `PG_AMAPI`. Only one host may do so.
pub fn add_explain_option() {
    explain::add_option(&ALL_LINES);
}

/// Defines the settings of the features that nobody has loaded, and has the server refuse any other `pg_amapi.*`.
/// That drops the configured value of a setting that is defined later, so it must come after every [`load`].
pub fn define_other_settings() {
    others().for_each(|(feature, checks)| define_settings(feature, checks));
    pg::setting::reserve_prefix(c"pg_amapi");
}

/// The same for a module that a session has loaded into a stock server, and only for what any user may change.
pub fn define_other_settings_in_session() {
    let is_users = |feature: &Feature| feature.settings[0].about().context == pg::sys::PGC_USERSET;
    others()
        .filter(|it| is_users(it.0))
        .for_each(|(feature, checks)| define_settings(feature, checks));
}

fn others() -> impl Iterator<Item = (&'static Feature, Checks)> {
    declared::ALL.into_iter().zip(declared::WARNINGS)
}

/// `checks` is for the main setting.
fn define_settings(feature: &Feature, checks: Checks) {
    for (number, setting) in feature.settings.iter().enumerate() {
        if !setting.is_defined() {
            setting.define(if number == 0 { checks } else { Checks::NONE });
        }
    }
}

fn loaded() -> impl Iterator<Item = &'static Feature> {
    LOADED.iter().filter_map(Local::get)
}

fn counter(index: usize) -> Option<&'static Counter> {
    loaded().flat_map(|feature| feature.counters).nth(index).copied()
}

/// Every feature, with its code or without. The last comes first, which puts the totals of a plan above its details.
fn explainers() -> impl Iterator<Item = Lines> {
    let features =
        LOADED.iter().zip(declared::ALL).map(|(loaded, declared)| loaded.get().unwrap_or(declared));
    features.rev().map(|feature| feature.lines)
}

static ALL_LINES: Lines = Lines {
    for_node: |node, ancestors, output| {
        explainers().for_each(|it| (it.for_node)(node, ancestors, output))
    },
    for_plan: |executor, output| explainers().for_each(|it| (it.for_plan)(executor, output)),
};
