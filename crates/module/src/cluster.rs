//! The SQL functions that look at other processes.

use core::ffi::{CStr, c_int};

use pg::kernel;
use pg::sys::{self, Datum};

use crate::call::Value::{Bigint, Bool, MaybeBigint, Text, Time};
use crate::call::{Call, sql_function};
use crate::counters;

sql_function!(pg_amapi_sql_backend, backend);
sql_function!(pg_amapi_sql_totals, totals);
sql_function!(pg_amapi_sql_totals_info, totals_info);
sql_function!(pg_amapi_sql_reset_totals, reset_totals);

fn backend(call: Call) -> Datum {
    let pid = Some(call.integer(0)).filter(|&pid| may_see(pid));
    let counter = |wanted: &CStr| {
        counters::of_process(pid?).find_map(|(name, value)| (name == wanted).then_some(value))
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

fn totals(call: Call) -> Datum {
    call.rows(counters::totals().map(|(name, value)| [Text(Some(name)), Bigint(value)]))
}

fn totals_info(call: Call) -> Datum {
    call.value(Time(counters::reset_time()))
}

fn reset_totals(_: Call) -> Datum {
    counters::reset_totals();
    0
}
