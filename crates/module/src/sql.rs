//! The SQL functions behind the views.

use pg::abi::PG_AMAPI_ABI_VERSION;
use pg::sql::Call;
use pg::sql::Value::{Bigint, Bool, Text};
use pg::sys::{self, Datum};
use pg::{error, sql_function};

use crate::keep;
use crate::library::{Library, Missing};

sql_function!(pg_amapi_sql_features, features);
sql_function!(pg_amapi_sql_stats, stats);
sql_function!(pg_amapi_sql_status, status);
sql_function!(pg_amapi_sql_memory, memory);
sql_function!(pg_amapi_sql_am, am);

fn features(call: Call) -> Datum {
    let rows = crate::features::all();
    call.rows(rows.map(|(name, active, reason)| [Text(Some(name)), Bool(active), Text(reason)]))
}

fn stats(call: Call) -> Datum {
    call.rows(crate::counters::own().map(|(name, value)| [Text(Some(name)), Bigint(value)]))
}

fn status(call: Call) -> Datum {
    let (version, detail) = match Library::find() {
        Ok(library) => (library.version(), c"the table is linked into this server"),
        Err(Missing::Absent) if keep::status().active => (
            None,
            c"all is well: this server is not patched, but the module provides pg_amapi.keep_memory",
        ),
        Err(Missing::Absent) if keep::status().defined => (
            None,
            c"this server is not patched, and the module keeps no memory; pg_amapi_features says why",
        ),
        Err(Missing::Absent) => (None, c"this server is not patched, so the table is not there"),
        Err(Missing::OtherAbi(_)) => {
            (None, c"this server's library has another ABI version than this module")
        }
    };
    let active = Bool(Some(version.is_some()));
    call.row([active, Text(version), Text(Some(pg::VERSION)), Text(Some(detail))])
}

fn memory(call: Call) -> Datum {
    let servers = Library::find().ok().map(|library| (library.memory)());
    let status = servers.filter(|status| status.defined).unwrap_or_else(keep::status);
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

fn complain(missing: Missing) -> ! {
    let error = error!(c"pg_amapi_sql_am").sqlstate(sys::AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE);
    match missing {
        Missing::Absent => error
            .hint(c"Run a PostgreSQL 18 built with the pg_amapi patches.")
            .raise(c"the pg_amapi table is not in this server", ()),
        Missing::OtherAbi(servers) => {
            let format = c"the server has pg_amapi ABI version %u, but this module needs %u";
            error
                .hint(c"Install the module of the release that the server was built with.")
                .raise(format, (servers, PG_AMAPI_ABI_VERSION))
        }
    }
}
