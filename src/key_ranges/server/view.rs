//! A range as the view `pg_amapi_key_ranges` shows it. This locks no table and no index.

use core::ffi::{CStr, c_int};

use pg::call::{Call, SqlValue};
use pg::memory::{self, Context};
use pg::sys::{self, Datum, Oid};
use pg::syscache::read_row;
use pg_amapi_table::ranges::Range;

use super::index::file_of;
use crate::key_ranges::key::to_integer;

/// A row with the range of the index whose OID is given, or none.
pub fn view(call: Call) -> Datum {
    memory::with_current(|context| {
        let row = describe(call.oid(0), context);
        call.rows(row.into_iter())
    })
}

/// The index's least key, its greatest, and whether it has none, if it has a range that the current user may see.
fn describe(index: Oid, context: Context<'_>) -> Option<[SqlValue<'_>; 3]> {
    let range = super::ranges()?.get(file_of(index)?)?;
    if !may_see(index)? {
        return None;
    }
    // SAFETY: The index has a first column. If it has been dropped since, the class is invalid.
    let type_ = unsafe {
        let class = Some(sys::get_index_column_opclass(index, 1)).filter(|&class| class != 0)?;
        sys::get_opclass_input_type(class)
    };
    let bound = |key, open, filler| {
        SqlValue::Text(
            (key != open && !range.is_empty()).then(|| print(type_, key, filler, context)),
        )
    };
    let is_empty = SqlValue::Bool(Some(range.is_empty()));
    Some([
        bound(range.least, Range::ALL.least, 0),
        bound(range.greatest, Range::ALL.greatest, u64::MAX),
        is_empty,
    ])
}

/// Only the table's owner may, since a range also covers keys that were never committed. Row security can be
/// forced on the owner too.
fn may_see(index: Oid) -> Option<bool> {
    // SAFETY: The cache and the struct go together, and the checks take any OID.
    unsafe {
        let table = read_row(sys::INDEXRELID, index, |row: &sys::FormData_pg_index| row.indrelid)?;
        let owner = read_row(sys::RELOID, table, |row: &sys::FormData_pg_class| row.relowner)?;
        let is_owner = sys::has_privs_of_role(sys::GetUserId(), owner);
        Some(is_owner && sys::check_enable_rls(table, 0, true) != sys::RLS_ENABLED as c_int)
    }
}

/// A uuid has `filler` for the half that its key lacks.
fn print(type_: Oid, key: u64, filler: u64, context: Context<'_>) -> &CStr {
    let uuid = [key.to_be_bytes(), filler.to_be_bytes()];
    let (function, value) = match type_ {
        sys::UUIDOID => (sys::F_UUID_OUT, uuid.as_ptr() as Datum),
        sys::DATEOID => (sys::F_DATE_OUT, to_integer(key) as Datum),
        sys::TIMESTAMPOID => (sys::F_TIMESTAMP_OUT, to_integer(key) as Datum),
        sys::TIMESTAMPTZOID => (sys::F_TIMESTAMPTZ_OUT, to_integer(key) as Datum),
        _ => (sys::F_INT8OUT, to_integer(key) as Datum),
    };
    // SAFETY: The value is of the function's type, and the result is a C string in the current context.
    context.make_current(|| unsafe { CStr::from_ptr(sys::OidOutputFunctionCall(function, value)) })
}
