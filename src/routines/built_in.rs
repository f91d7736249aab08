//! Direct slots for what is compiled into the server, which is nearly every lookup.

use pg::sys::{self, Oid};
use pg_amapi_table::Latest;

use super::routine::Routine;

/// The built-in handlers. Their answers never change.
pub const HANDLERS: [Oid; 6] = [
    sys::F_BTHANDLER,
    sys::F_HASHHANDLER,
    sys::F_GISTHANDLER,
    sys::F_GINHANDLER,
    sys::F_SPGHANDLER,
    sys::F_BRINHANDLER,
];
/// The built-in access methods. `pg_am` can be changed for these as for any other.
const AMS: [Oid; 6] = [
    sys::BTREE_AM_OID,
    sys::HASH_AM_OID,
    sys::GIST_AM_OID,
    sys::GIN_AM_OID,
    sys::SPGIST_AM_OID,
    sys::BRIN_AM_OID,
];

static BY_HANDLER: Slots = Slots::new(HANDLERS);
/// A slot is set only while `catalog::HANDLERS` has the entry that it stands for.
static BY_AM: Slots = Slots::new(AMS);

pub fn of_handler(handler: Oid) -> Option<&'static Routine> {
    BY_HANDLER.slot(handler)?.get()
}

pub fn of_am(amoid: Oid) -> Option<&'static Routine> {
    BY_AM.slot(amoid)?.get()
}

/// Records a handler's answer, if the handler is built in.
pub fn set_handler(handler: Oid, routine: &'static Routine) {
    if let Some(slot) = BY_HANDLER.slot(handler) {
        slot.set(Some(routine));
    }
}

/// Records an access method's handler, if both are built in.
pub fn set_am(amoid: Oid, handler: Oid) {
    if let Some(slot) = BY_AM.slot(amoid) {
        slot.set(of_handler(handler));
    }
}

pub fn forget_ams() {
    BY_AM.routines.iter().for_each(|slot| slot.set(None));
}

const SLOTS: usize = 16;

/// One slot for each of a fixed set of OIDs, found by the OID's low bits.
struct Slots {
    oids: [Oid; SLOTS],
    routines: [Latest<Routine>; SLOTS],
}

impl Slots {
    const fn new(wanted: [Oid; 6]) -> Self {
        // Spare slots repeat the first OID, which does not lead to them.
        let mut oids = [wanted[0]; SLOTS];
        let mut next = 1;
        while next < wanted.len() {
            let index = wanted[next] as usize % SLOTS;
            assert!(
                oids[index] == wanted[0] && index != wanted[0] as usize % SLOTS,
                "two OIDs want one slot"
            );
            oids[index] = wanted[next];
            next += 1;
        }
        Self { oids, routines: [const { Latest::new() }; SLOTS] }
    }

    fn slot(&self, oid: Oid) -> Option<&Latest<Routine>> {
        let index = oid as usize % SLOTS;
        (self.oids[index] == oid).then(|| &self.routines[index])
    }
}
