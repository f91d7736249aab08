//! The table from an access method's OID to its handler, kept in step with `pg_am`.

use core::ffi::{CStr, c_int};

use pg::sys::{self, Datum, FormData_pg_am, Oid};
use pg::{Local, error, syscache};
use pg_amapi_table::Table;

use super::built_in;
use super::counters::{FILLS, INVALIDATIONS, REFUSED_FILLS};

pub static HANDLERS: Table<Oid> = Table::new();
/// False in bootstrap, where no callback would tell us of a change.
static WATCHING: Local<bool> = Local::new(false);

/// Lets the table fill, and has any change to `pg_am` empty it.
pub fn watch() {
    extern "C" fn changed(_arg: Datum, _cache: c_int, _hash: u32) {
        HANDLERS.invalidate();
        built_in::forget_ams();
        INVALIDATIONS.add(1);
    }
    syscache::watch(sys::AMOID, changed);
    WATCHING.set(true);
}

/// Reads the handler from the catalog and remembers it. A failure is never remembered.
pub fn fill(amoid: Oid, noerror: bool) -> Option<Oid> {
    // The read may itself process an invalidation. Then the insert is refused and this answer
    // goes uncached; trying again would never end under debug_discard_caches.
    let epoch = HANDLERS.epoch();
    let handler = read(amoid, noerror)?;
    if WATCHING.get() && HANDLERS.insert(epoch, amoid, handler) {
        built_in::set_am(amoid, handler);
        FILLS.add(1);
    } else {
        REFUSED_FILLS.add(1);
    }
    Some(handler)
}

/// The handler of an index access method. If there is none, `None` with `noerror`, else an error.
pub fn read(amoid: Oid, noerror: bool) -> Option<Oid> {
    // SAFETY: AMOID caches pg_am by OID.
    match unsafe { syscache::read_row(sys::AMOID, amoid, |am: &FormData_pg_am| *am) } {
        Some(am) if is_index(&am) && am.amhandler != 0 => Some(am.amhandler),
        _ if noerror => None,
        am => complain(amoid, am.as_ref()),
    }
}

fn is_index(am: &FormData_pg_am) -> bool {
    am.amtype as u8 == sys::AMTYPE_INDEX
}

fn complain(amoid: Oid, am: Option<&FormData_pg_am>) -> ! {
    let error = error!(c"GetIndexAmRoutineByAmId");
    let Some(am) = am else { error.raise(c"cache lookup failed for access method %u", (amoid,)) };
    let error = error.sqlstate(sys::AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE);
    // SAFETY: A name ends in NUL.
    let name = unsafe { CStr::from_ptr(am.amname.data.as_ptr()) };
    if is_index(am) {
        error.raise(c"index access method \"%s\" does not have a handler", (name,))
    }
    error.raise(c"access method \"%s\" is not of type %s", (name, c"INDEX"))
}
