//! The SQL functions behind the views.

use core::ffi::c_char;
use core::ptr;

use crate::library::{Library, Missing};
use crate::sys::{self, Datum, FunctionCallInfo, NullableDatum, Oid, Pg_finfo_record};

/// Exports `$body` as an SQL function, with the record that `PG_FUNCTION_INFO_V1` would make.
macro_rules! sql_function {
    ($name:ident, $info:ident, |$call:ident| $body:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn $info() -> &'static Pg_finfo_record {
            &Pg_finfo_record { api_version: 1 }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($call: FunctionCallInfo) -> Datum {
            // SAFETY: fmgr made the call as the extension's script declares it.
            unsafe { row($call, $body) }
        }
    };
}

sql_function!(pg_amapi_sql_status, pg_finfo_pg_amapi_sql_status, |call| status());
sql_function!(pg_amapi_sql_memory, pg_finfo_pg_amapi_sql_memory, |call| memory());
sql_function!(pg_amapi_sql_am, pg_finfo_pg_amapi_sql_am, |call| am(
    oid_argument(call, 0),
    oid_argument(call, 1)
));

fn status() -> [Option<Datum>; 4] {
    let text = |string: *const c_char| {
        // SAFETY: All callers below pass C strings.
        Some(unsafe { sys::cstring_to_text(string) }.expose_provenance())
    };
    let module_version = text(concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast());
    let (version, detail) = match Library::find() {
        Ok(library) => (text((library.version)()), c"the table is linked into this server"),
        Err(Missing::Absent) => (None, c"this server is not patched, so the table is not there"),
        Err(Missing::OtherAbi(_)) => {
            (None, c"this server's library has another ABI version than this module")
        }
    };
    [Some(version.is_some().into()), version, module_version, text(detail.as_ptr())]
}

fn memory() -> [Option<Datum>; 4] {
    let servers =
        Library::find().map(|library| library.memory()).ok().filter(|status| status.defined);
    // SAFETY: One thread.
    let status = servers.unwrap_or_else(|| unsafe { pg_amapi_keep::status() });
    [status.active.into(), status.kept_bytes, status.released_bytes, status.releases]
        .map(|value| Some(value as Datum))
}

fn am(amoid: Oid, handler: Oid) -> [Option<Datum>; 5] {
    let library = Library::find().unwrap_or_else(|missing| raise(missing));
    let (am, table) = ((library.am)(amoid, handler), (library.table)());
    [am.cached.into(), am.shared.into(), am.bytes_leaked, table.fills, table.invalidations]
        .map(|value| Some(value as Datum))
}

fn raise(missing: Missing) -> ! {
    // SAFETY: The arguments match the formats.
    unsafe {
        sys::errstart(sys::ERROR as _, ptr::null());
        sys::errcode(sys::AMAPI_MODULE_NOT_IN_PREREQUISITE_STATE);
        match missing {
            Missing::Absent => {
                sys::errmsg(c"the pg_amapi table is not in this server".as_ptr());
                sys::errhint(c"Run a PostgreSQL 18 built with the pg_amapi patches.".as_ptr())
            }
            Missing::OtherAbi(servers) => {
                let format = c"the server has pg_amapi ABI version %u, but this module needs %u";
                sys::errmsg(format.as_ptr(), servers, sys::PG_AMAPI_ABI_VERSION);
                sys::errhint(
                    c"Install the module of the release that the server was built with.".as_ptr(),
                )
            }
        };
        sys::errfinish(c"sql.rs".as_ptr(), line!() as _, c"pg_amapi_sql_am".as_ptr());
        libc::abort()
    }
}

/// # Safety
///
/// The call has an OID argument at `index`.
unsafe fn oid_argument(call: FunctionCallInfo, index: usize) -> Oid {
    // SAFETY: The arguments follow the struct.
    unsafe { (*(&raw const (*call).args).cast::<NullableDatum>().add(index)).value as Oid }
}

/// # Safety
///
/// The function is declared to return a row with columns of these types.
unsafe fn row<const N: usize>(call: FunctionCallInfo, columns: [Option<Datum>; N]) -> Datum {
    let (values, nulls) =
        (columns.map(Option::unwrap_or_default), columns.map(|column| column.is_none()));
    let mut descriptor = ptr::null_mut();
    // SAFETY: The arrays have one element for each column.
    unsafe {
        sys::get_call_result_type(call, ptr::null_mut(), &mut descriptor);
        let tuple =
            sys::heap_form_tuple(sys::BlessTupleDesc(descriptor), values.as_ptr(), nulls.as_ptr());
        sys::HeapTupleHeaderGetDatum((*tuple).t_data)
    }
}
