//! Functions that SQL calls.
//!
//! A function's declaration may come from another release than its code, so each call is checked
//! against it.

use core::ffi::{CStr, c_int};
use core::ptr;

use crate::error;
use crate::sys::{self, Datum, FunctionCallInfo, NullableDatum, Oid};
use crate::tuple_desc::TupleDesc;

/// A value for one column.
#[derive(Clone, Copy)]
pub enum SqlValue<'a> {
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

impl SqlValue<'_> {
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

/// The `FunctionCallInfo` of a function that fmgr has called, and that has not returned yet.
#[repr(transparent)]
pub struct Call(FunctionCallInfo);

impl Call {
    /// Wraps a function's argument.
    ///
    /// # Safety
    ///
    /// fmgr has passed it to a function that does not return while the result is used.
    pub unsafe fn new(call: FunctionCallInfo) -> Self {
        Self(call)
    }

    /// An argument of type `integer`.
    pub fn integer(&self, index: usize) -> c_int {
        self.oid(index) as c_int
    }

    /// An argument of type `oid`.
    pub fn oid(&self, index: usize) -> Oid {
        // SAFETY: The call is in progress, and `nargs` arguments follow its struct.
        unsafe {
            if index >= (*self.0).nargs as usize {
                mismatch(c"arguments");
            }
            (*(&raw const (*self.0).args).cast::<NullableDatum>().add(index)).value as Oid
        }
    }

    /// The result of a function that returns one value.
    pub fn value(self, value: SqlValue) -> Datum {
        // SAFETY: The call is in progress, and fmgr has given it its `flinfo`.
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
    pub fn row<const N: usize>(self, row: [SqlValue; N]) -> Datum {
        let mut descriptor = ptr::null_mut();
        // SAFETY: The call is in progress. The descriptor stays null unless the function returns a row.
        unsafe {
            sys::get_call_result_type(self.0, ptr::null_mut(), &mut descriptor);
            let tuple = form(descriptor, row);
            sys::HeapTupleHeaderGetDatum((*tuple).t_data)
        }
    }

    /// The result of a function that returns a set. An error may jump over `rows`.
    pub fn rows<'a, const N: usize>(self, rows: impl Iterator<Item = [SqlValue<'a>; N]>) -> Datum {
        // SAFETY: The call is in progress. `InitMaterializedSRF` fills the result in, or raises an error.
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
unsafe fn form<const N: usize>(descriptor: sys::TupleDesc, row: [SqlValue; N]) -> sys::HeapTuple {
    // SAFETY: Past the check, the arrays have a value of the right type for each column.
    unsafe {
        let declared = |column: usize| TupleDesc::from_raw(descriptor).type_of(column);
        let given = row.map(|value| Some(value.sql_type())).into_iter().chain([None]);
        if descriptor.is_null() || !(1..=N + 1).map(declared).eq(given) {
            mismatch(c"result columns");
        }
        let datums = row.map(SqlValue::datum);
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
