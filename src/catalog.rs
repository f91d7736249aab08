//! The table from an access method's OID to its handler, kept in step with `pg_am`.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use pg_amapi_table::Table;

use crate::built_in;
use crate::pg::{self, raise};
use crate::sys::{self, Datum, FormData_pg_am, Oid};

pub static HANDLERS: Table<Oid> = Table::new();
pub static FILLS: AtomicU64 = AtomicU64::new(0);
pub static INVALIDATIONS: AtomicU64 = AtomicU64::new(0);
/// False in bootstrap, where no callback would tell us of a change.
static WATCHING: AtomicBool = AtomicBool::new(false);

/// Lets the table fill, and has any change to `pg_am` empty it.
pub fn watch() {
    extern "C" fn changed(_arg: Datum, _cache: c_int, _hash: u32) {
        HANDLERS.invalidate();
        built_in::forget_ams();
        INVALIDATIONS.fetch_add(1, Relaxed);
    }
    // SAFETY: The callback can run at any time.
    unsafe { sys::CacheRegisterSyscacheCallback(sys::AMOID as c_int, Some(changed), 0) };
    WATCHING.store(true, Relaxed);
}

/// Reads the handler from the catalog and remembers it. A failure is never remembered.
pub fn fill(amoid: Oid, noerror: bool) -> Option<Oid> {
    // The read may itself process an invalidation. Then the insert is refused and this answer
    // goes uncached; trying again would never end under debug_discard_caches.
    let epoch = HANDLERS.epoch();
    let handler = read(amoid, noerror)?;
    if WATCHING.load(Relaxed) && HANDLERS.insert(epoch, amoid, handler) {
        built_in::set_am(amoid, handler);
        FILLS.fetch_add(1, Relaxed);
    }
    Some(handler)
}

/// The handler of an index access method. If there is none, `None` with `noerror`, else an error.
pub fn read(amoid: Oid, noerror: bool) -> Option<Oid> {
    // SAFETY: AMOID caches pg_am by OID.
    match unsafe { pg::read_row(sys::AMOID, amoid, |am: &FormData_pg_am| *am) } {
        Some(am) if is_index(&am) && am.amhandler != 0 => Some(am.amhandler),
        _ if noerror => None,
        am => complain(amoid, am.as_ref()),
    }
}

fn is_index(am: &FormData_pg_am) -> bool {
    am.amtype as u8 == sys::AMTYPE_INDEX
}

fn complain(amoid: Oid, am: Option<&FormData_pg_am>) -> ! {
    let function = c"GetIndexAmRoutineByAmId";
    let code = sys::AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE;
    // SAFETY: The arguments match the formats, and a name ends in NUL.
    unsafe {
        match am {
            None => raise!(function, c"cache lookup failed for access method %u".as_ptr(), amoid),
            Some(am) if is_index(am) => {
                let format = c"index access method \"%s\" does not have a handler";
                raise!(function, sqlstate = code, format.as_ptr(), am.amname.data.as_ptr())
            }
            Some(am) => {
                let format = c"access method \"%s\" is not of type %s";
                raise!(
                    function,
                    sqlstate = code,
                    format.as_ptr(),
                    am.amname.data.as_ptr(),
                    c"INDEX".as_ptr()
                )
            }
        }
    }
}
