//! Functions that SQL calls.
//!
//! A function's declaration may come from another release than its code, so each call is checked
//! against it.

use core::ffi::{CStr, c_int};
use core::ptr;

use pg::error;
use pg::sys::{self, Datum, FunctionCallInfo, NullableDatum, Oid, TupleDesc};

/// Exports `$body`, a `fn(Call) -> Datum`, with the record that `PG_FUNCTION_INFO_V1` would make.
macro_rules! sql_function {
    ($name:ident, $body:expr) => {
        /// # Safety
        ///
        /// fmgr is the caller.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(call: pg::sys::FunctionCallInfo) -> pg::sys::Datum {
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($name)))]
            extern "C" fn info() -> &'static pg::sys::Pg_finfo_record {
                &pg::sys::Pg_finfo_record { api_version: 1 }
            }
            // SAFETY: fmgr is the caller.
            $body(unsafe { $crate::call::Call::new(call) })
        }
    };
}
pub(crate) use sql_function;

/// A value for one column.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// `boolean`, or null.
    Bool(Option<bool>),
    /// `bigint`.
    Bigint(u64),
    /// `bigint`, or null.
    MaybeBigint(Option<u64>),
    /// `text`, or null.
    Text(Option<&'a CStr>),
    /// `timestamp with time zone`, or null.
    Time(Option<sys::TimestampTz>),
}

impl Value<'_> {
    fn sql_type(self) -> Oid {
        match self {
            Self::Bool(_) => sys::BOOLOID,
            Self::Bigint(_) | Self::MaybeBigint(_) => sys::INT8OID,
            Self::Text(_) => sys::TEXTOID,
            Self::Time(_) => sys::TIMESTAMPTZOID,
        }
    }

    fn datum(self) -> Option<Datum> {
        match self {
            Self::Bool(value) => value.map(Datum::from),
            Self::Bigint(value) => Some(value as Datum),
            Self::MaybeBigint(value) => value.map(|value| value as Datum),
            Self::Time(time) => time.map(|time| time as Datum),
            // SAFETY: The server copies the string.
            Self::Text(text) => Some(unsafe { sys::cstring_to_text(text?.as_ptr()) } as Datum),
        }
    }
}

/// A call in progress.
///
/// # Invariants
///
/// The pointer is what fmgr passed to a function that has not returned yet.
pub struct Call(FunctionCallInfo);

impl Call {
    /// Wraps a function's argument.
    ///
    /// # Safety
    ///
    /// The invariant holds for as long as the result is used.
    pub unsafe fn new(call: FunctionCallInfo) -> Self {
        Self(call)
    }

    /// An argument of type `integer`.
    pub fn integer(&self, index: usize) -> c_int {
        self.oid(index) as c_int
    }

    /// An argument of type `oid`.
    pub fn oid(&self, index: usize) -> Oid {
        // SAFETY: The invariant. `nargs` arguments follow the struct.
        unsafe {
            if index >= (*self.0).nargs as usize {
                mismatch(c"arguments");
            }
            (*(&raw const (*self.0).args).cast::<NullableDatum>().add(index)).value as Oid
        }
    }

    /// The result of a function that returns one value.
    pub fn value(self, value: Value) -> Datum {
        // SAFETY: The invariant.
        unsafe {
            if sys::get_func_rettype((*(*self.0).flinfo).fn_oid) != value.sql_type() {
                mismatch(c"result columns");
            }
            let datum = value.datum();
            (*self.0).isnull = datum.is_none();
            datum.unwrap_or_default()
        }
    }

    /// The result of a function that returns one row.
    pub fn row<const N: usize>(self, row: [Value; N]) -> Datum {
        let mut descriptor = ptr::null_mut();
        // SAFETY: The invariant. The descriptor stays null unless the function returns a row.
        unsafe {
            sys::get_call_result_type(self.0, ptr::null_mut(), &mut descriptor);
            let tuple = form(descriptor, row);
            sys::HeapTupleHeaderGetDatum((*tuple).t_data)
        }
    }

    /// The result of a function that returns a set. An error may jump over `rows`.
    pub fn rows<'a, const N: usize>(self, rows: impl Iterator<Item = [Value<'a>; N]>) -> Datum {
        // SAFETY: The invariant. InitMaterializedSRF fills the result in, or raises an error.
        unsafe {
            sys::InitMaterializedSRF(self.0, 0);
            let result = (*self.0).resultinfo.cast::<sys::ReturnSetInfo>();
            for row in rows {
                sys::tuplestore_puttuple((*result).setResult, form((*result).setDesc, row));
            }
        }
        0
    }
}

/// # Safety
///
/// `descriptor` is valid or null.
unsafe fn form<const N: usize>(descriptor: TupleDesc, row: [Value; N]) -> sys::HeapTuple {
    // SAFETY: Past the check, the arrays have a value of the right type for each column.
    unsafe {
        let declared =
            |column: usize| (*sys::amapi_shim_column(descriptor, column as c_int)).atttypid;
        if descriptor.is_null()
            || (*descriptor).natts as usize != N
            || !(0..N).map(declared).eq(row.map(Value::sql_type))
        {
            mismatch(c"result columns");
        }
        let datums = row.map(Value::datum);
        let mut values = datums.map(Option::unwrap_or_default);
        let mut nulls = datums.map(|datum| datum.is_none());
        let descriptor = sys::BlessTupleDesc(descriptor);
        sys::heap_form_tuple(descriptor, values.as_mut_ptr(), nulls.as_mut_ptr())
    }
}

fn mismatch(what: &CStr) -> ! {
    error!(c"pg_amapi_sql")
        .sqlstate(sys::AMAPI_SHIM_DATATYPE_MISMATCH)
        .hint(c"Install the pg_amapi module and its SQL scripts from the same release.")
        .raise(c"the function is declared with other %s than the pg_amapi module has", (what,))
}
