//! The three functions that look an access method up to call one of its callbacks.

use core::ffi::c_int;

use crate::lookup;
use crate::pg::{self, raise};
use crate::sys::{self, CompareType, FormData_pg_opclass, Oid, StrategyNumber};

const INVALID_STRATEGY: StrategyNumber = 0;

/// btree's strategy numbers are the first compare types, and need no lookup.
fn is_btree_strategy(amoid: Oid, number: u32) -> bool {
    amoid == sys::BTREE_AM_OID && (1..=sys::BTMaxStrategyNumber).contains(&number)
}

pub fn compare_type(
    strategy: StrategyNumber,
    amoid: Oid,
    opfamily: Oid,
    missing_ok: bool,
) -> CompareType {
    if is_btree_strategy(amoid, strategy.into()) {
        return strategy.into();
    }
    // SAFETY: The lookup gives a struct or raises. The arguments match the callback and the format.
    unsafe {
        let translate = (*lookup::by_am(amoid, false)).amtranslatestrategy;
        match translate.map_or(sys::COMPARE_INVALID, |translate| translate(strategy, opfamily)) {
            sys::COMPARE_INVALID if !missing_ok => {
                let format = c"could not translate strategy number %d for index AM %u";
                raise!(c"IndexAmTranslateStrategy", format.as_ptr(), c_int::from(strategy), amoid)
            }
            cmptype => cmptype,
        }
    }
}

pub fn strategy(
    cmptype: CompareType,
    amoid: Oid,
    opfamily: Oid,
    missing_ok: bool,
) -> StrategyNumber {
    if is_btree_strategy(amoid, cmptype) {
        return cmptype as StrategyNumber;
    }
    // SAFETY: As in `compare_type`.
    unsafe {
        let translate = (*lookup::by_am(amoid, false)).amtranslatecmptype;
        match translate.map_or(INVALID_STRATEGY, |translate| translate(cmptype, opfamily)) {
            INVALID_STRATEGY if !missing_ok => {
                let format = c"could not translate compare type %u for index AM %u";
                raise!(c"IndexAmTranslateCompareType", format.as_ptr(), cmptype, amoid)
            }
            strategy => strategy,
        }
    }
}

pub fn validate(opclass: Oid) -> bool {
    // SAFETY: CLAOID caches pg_opclass by OID. The rest is as in `compare_type`.
    unsafe {
        let Some(amoid) =
            pg::read_row(sys::CLAOID, opclass, |row: &FormData_pg_opclass| row.opcmethod)
        else {
            raise!(c"amvalidate", c"cache lookup failed for operator class %u".as_ptr(), opclass)
        };
        let routine = lookup::by_am(amoid, false);
        let Some(validate) = (*routine).amvalidate else {
            let format = c"function amvalidate is not defined for index access method %u";
            raise!(c"amvalidate", format.as_ptr(), amoid)
        };
        sys::pfree(routine.cast());
        validate(opclass)
    }
}
