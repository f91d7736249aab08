//! The SQL functions behind the views.

use pg::error;
use pg::sys::{self, Datum};

use crate::call::Value::{Bigint, Bool, Text};
use crate::call::{Call, sql_function};
use crate::library::{Library, Missing, OTHER_RELEASE, mismatch, text};

sql_function!(pg_amapi_sql_features, features);
sql_function!(pg_amapi_sql_stats, stats);
sql_function!(pg_amapi_sql_status, status);
sql_function!(pg_amapi_sql_memory, memory);
sql_function!(pg_amapi_sql_am, am);
sql_function!(pg_amapi_sql_key_range, key_range);

fn features(call: Call) -> Datum {
    let rows = crate::features::all();
    call.rows(rows.map(|(name, active, reason)| [Text(Some(name)), Bool(active), Text(reason)]))
}

fn stats(call: Call) -> Datum {
    call.rows(crate::counters::own().map(|(name, value)| [Text(Some(name)), Bigint(value)]))
}

fn status(call: Call) -> Datum {
    let library = Library::find();
    let (version, detail) = match library {
        Ok(_) => (Some(pg::VERSION), c"the table is linked into this server"),
        Err(Missing::Absent) if keep_memory::status().active => (
            None,
            c"all is well: this server is not patched, but the module provides pg_amapi.keep_memory",
        ),
        Err(Missing::Absent) if keep_memory::status().defined => (
            None,
            c"this server is not patched, and the module keeps no memory; pg_amapi_features says why",
        ),
        Err(Missing::Absent) => (None, c"this server is not patched, so the table is not there"),
        Err(Missing::OtherRelease(servers)) => (Some(servers), OTHER_RELEASE),
    };
    let active = Bool(Some(library.is_ok()));
    call.row([active, Text(version), Text(Some(pg::VERSION)), Text(Some(detail))])
}

fn memory(call: Call) -> Datum {
    let servers = Library::find().ok().map(|library| (library.memory)());
    let status = servers.filter(|status| status.defined).unwrap_or_else(keep_memory::status);
    call.row([
        Bool(Some(status.active)),
        Bigint(status.kept_bytes),
        Bigint(status.released_bytes),
        Bigint(status.releases),
    ])
}

fn am(call: Call) -> Datum {
    let library = Library::find().unwrap_or_else(|missing| complain(missing));
    let (am, table) = ((library.am)(call.oid(0), call.oid(1)), (library.table)());
    call.row([
        Bool(Some(am.cached)),
        Bool(Some(am.shared)),
        Bigint(am.bytes_leaked),
        Bigint(table.fills),
        Bigint(table.invalidations),
    ])
}

fn key_range(call: Call) -> Datum {
    let describe = Library::find().ok().and_then(|library| library.key_range);
    let range = describe.map(|describe| describe(call.oid(0))).filter(|range| range.shown);
    call.rows(range.into_iter().map(|range| {
        // SAFETY: The header promises strings in the call's memory, or null.
        let [least, greatest] = [range.least, range.greatest].map(|key| unsafe { text(key) });
        [Text(least), Text(greatest), Bool(Some(range.empty))]
    }))
}

fn complain(missing: Missing) -> ! {
    match missing {
        Missing::Absent => error!(c"pg_amapi_sql_am")
            .sqlstate(sys::AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE)
            .hint(c"Run a PostgreSQL 18 built with the pg_amapi patches.")
            .raise(c"the pg_amapi table is not in this server", ()),
        Missing::OtherRelease(servers) => {
            let (error, format) = mismatch();
            error.raise(format, (servers, pg::VERSION))
        }
    }
}
