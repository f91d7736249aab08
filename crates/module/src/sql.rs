//! The SQL functions behind the views. The extension's scripts of every release name these.

use core::ffi::{CStr, c_int};

use pg::call::Call;
use pg::call::SqlValue::{Bigint, Bool, MaybeBigint, Text, Time};
use pg::sys::{self, Datum};
use pg::{error, kernel, monitor};
use registry::declared;
use registry::provider::Scope;

use crate::providers::{self, OtherRelease};

/// Exports `$body`, a `fn(Call) -> Datum`, with the record that `PG_FUNCTION_INFO_V1` would make.
macro_rules! sql_function {
    ($name:ident, $body:expr) => {
        /// # Safety
        ///
        /// fmgr is the caller.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(call: sys::FunctionCallInfo) -> Datum {
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($name)))]
            extern "C" fn info() -> &'static sys::Pg_finfo_record {
                &sys::Pg_finfo_record { api_version: 1 }
            }
            // SAFETY: fmgr has passed it, and `$body` cannot keep it.
            $body(unsafe { Call::new(call) })
        }
    };
}

sql_function!(pg_amapi_sql_features, features);
sql_function!(pg_amapi_sql_status, status);
sql_function!(pg_amapi_sql_stats, |call| counters(call, Scope::Own));
sql_function!(pg_amapi_sql_totals, |call| counters(call, Scope::Total));
sql_function!(pg_amapi_sql_totals_info, totals_info);
sql_function!(pg_amapi_sql_reset_totals, reset_totals);
sql_function!(pg_amapi_sql_backend, backend);
sql_function!(pg_amapi_sql_am, |call| view(call, c"share_routines", complain));
sql_function!(pg_amapi_sql_memory, |call| view(call, c"keep_memory", no_memory));
sql_function!(pg_amapi_sql_key_range, |call| view(call, c"key_ranges", no_rows));

fn features(call: Call) -> Datum {
    let is_known = providers::library().is_ok();
    call.rows(declared::ALL.into_iter().map(|feature| {
        let reason =
            if is_known { providers::obstacle(feature) } else { Some(OtherRelease::REASON) };
        [Text(Some(feature.name)), Bool(is_known.then_some(reason.is_none())), Text(reason)]
    }))
}

fn status(call: Call) -> Datum {
    let library = providers::library();
    let keeping = &declared::KEEP_MEMORY;
    let (version, detail) = match library {
        Err(OtherRelease(release)) => (Some(release), OtherRelease::REASON),
        Ok(Some(_)) => (Some(pg::VERSION), c"the table is linked into this server"),
        Ok(None) if providers::obstacle(keeping).is_none() => (
            None,
            c"all is well: this server is not patched, but the module provides pg_amapi.keep_memory",
        ),
        Ok(None) if providers::of(keeping.name).is_some() => (
            None,
            c"this server is not patched, and the module keeps no memory; pg_amapi_features says why",
        ),
        Ok(None) => (None, c"this server is not patched, so the table is not there"),
    };
    let is_linked = Bool(Some(matches!(library, Ok(Some(_)))));
    call.row([is_linked, Text(version), Text(Some(pg::VERSION)), Text(Some(detail))])
}

fn counters(call: Call, scope: Scope) -> Datum {
    let all = providers::all().flat_map(|provider| provider.counters(scope));
    // Each provider's totals begin with the same page faults.
    let once =
        all.enumerate().filter(|&(index, (name, _))| index == 0 || name != monitor::PAGE_FAULTS);
    call.rows(once.map(|(_, (name, value))| [Text(Some(name)), Bigint(value)]))
}

fn totals_info(call: Call) -> Datum {
    call.value(Time(providers::all().map(|it| (it.reset_time)()).find(|&time| time != 0)))
}

fn reset_totals(_: Call) -> Datum {
    providers::all().for_each(|provider| (provider.reset_totals)());
    0
}

fn backend(call: Call) -> Datum {
    let pid = Some(call.integer(0)).filter(|&pid| may_see(pid));
    let counter = |wanted: &CStr| {
        let scope = Scope::Process(pid?);
        let mut all = providers::all().flat_map(|provider| provider.counters(scope));
        all.find_map(|(name, value)| (name == wanted).then_some(value))
    };
    call.row([
        MaybeBigint(counter(c"keep_memory.kept_bytes")),
        MaybeBigint(pid.and_then(kernel::page_faults)),
        Bool(counter(c"keep_memory.too_small").map(|times| times > 0)),
    ])
}

/// The rule of `pg_stat_activity`, for a process of this server.
fn may_see(pid: c_int) -> bool {
    // SAFETY: These take any value. A `PGPROC` stays in shared memory when its process ends.
    unsafe {
        let user = sys::GetUserId();
        let process = sys::BackendPidGetProc(pid);
        let process = if process.is_null() { sys::AuxiliaryPidGetProc(pid) } else { process };
        !process.is_null()
            && (sys::has_privs_of_role(user, sys::ROLE_PG_READ_ALL_STATS)
                || sys::has_privs_of_role(user, (&raw const (*process).roleId).read_volatile()))
    }
}

/// Has the feature of this name answer the call, or `if_absent` if nobody has loaded that.
fn view(call: Call, feature: &CStr, if_absent: fn(Call) -> Datum) -> Datum {
    match providers::of(feature) {
        Some((provider, index)) => (provider.view)(index, call),
        None => if_absent(call),
    }
}

fn no_memory(call: Call) -> Datum {
    call.row([Bool(Some(false)), Bigint(0), Bigint(0), Bigint(0)])
}

fn no_rows(call: Call) -> Datum {
    call.rows::<0>(core::iter::empty())
}

fn complain(_: Call) -> Datum {
    if let Err(other) = providers::library() {
        other.raise();
    }
    error!(c"pg_amapi_sql_am")
        .sqlstate(sys::AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE)
        .hint(c"Run a PostgreSQL 18 built with the pg_amapi patches.")
        .raise(c"the pg_amapi table is not in this server", ())
}
