//! The three functions that look an access method up to call one of its callbacks.

use pg::sys::{self, CompareType, FormData_pg_opclass, Oid, StrategyNumber};
use pg::{error, syscache};

use super::lookup;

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
    // SAFETY: The lookup gives a struct or raises, and the arguments match the callback.
    let cmptype = unsafe {
        let translate = (*lookup::by_am(amoid, false)).amtranslatestrategy;
        translate.map_or(sys::COMPARE_INVALID, |translate| translate(strategy, opfamily))
    };
    if cmptype == sys::COMPARE_INVALID && !missing_ok {
        let format = c"could not translate strategy number %d for index AM %u";
        error!(c"IndexAmTranslateStrategy").raise(format, (i32::from(strategy), amoid));
    }
    cmptype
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
    // SAFETY: The lookup gives a struct or raises, and the arguments match the callback.
    let strategy = unsafe {
        let translate = (*lookup::by_am(amoid, false)).amtranslatecmptype;
        translate.map_or(INVALID_STRATEGY, |translate| translate(cmptype, opfamily))
    };
    if strategy == INVALID_STRATEGY && !missing_ok {
        let format = c"could not translate compare type %u for index AM %u";
        error!(c"IndexAmTranslateCompareType").raise(format, (cmptype, amoid));
    }
    strategy
}

pub fn validate(opclass: Oid) -> bool {
    let method = |row: &FormData_pg_opclass| row.opcmethod;
    // SAFETY: CLAOID caches pg_opclass by OID.
    let Some(amoid) = (unsafe { syscache::read_row(sys::CLAOID, opclass, method) }) else {
        error!(c"amvalidate").raise(c"cache lookup failed for operator class %u", (opclass,))
    };
    let routine = lookup::by_am(amoid, false);
    // SAFETY: The lookup gives a struct or raises, and the arguments match the callback.
    unsafe {
        let Some(validate) = (*routine).amvalidate else {
            let format = c"function amvalidate is not defined for index access method %u";
            error!(c"amvalidate").raise(format, (amoid,))
        };
        sys::pfree(routine.cast());
        validate(opclass)
    }
}
