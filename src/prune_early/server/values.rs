//! Which values may be computed ahead of the executor.
//!
//! They must follow from the statement's parameters, its time and the session alone, so that no table plays
//! a part. And computing them must run nobody's code but the server's own, so that nobody sees it done
//! once more, and an error leaves nothing to clean up. So such an error can be caught without a subtransaction.

use pg::expression::{self, Const, Expr, ParamList};
use pg::memory::Context;
use pg::sys::{self, Oid};

use crate::prune_early::reason::{Means, Refusal, RefusalReason};

/// An expression that may be computed ahead of the executor.
#[derive(Clone, Copy)]
pub struct EarlyValue<'a> {
    expression: Expr<'a>,
    origin: Origin,
}

/// What a value follows from.
#[derive(Clone, Copy)]
struct Origin {
    means: Means,
    change: Change,
}

/// What can change a value within a transaction, and for the same parameters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Never,
    /// A setting, which any function may change while a statement runs.
    WithSettings,
    /// Each statement, and each message of the extended protocol.
    WithStatement,
}

const FIXED: Origin = Origin { means: Means::Parameters, change: Change::Never };
/// When the transaction began.
const START: Origin = Origin { means: Means::Time, change: Change::Never };
const STATEMENT: Origin = Origin { means: Means::Time, change: Change::WithStatement };
/// A time as `TimeZone` and `DateStyle` have it.
const CLOCK: Origin = Origin { means: Means::Time, change: Change::WithSettings };
const SESSION: Origin = Origin { means: Means::Session, change: Change::WithSettings };

impl<'a> EarlyValue<'a> {
    pub fn classify(expression: Expr<'a>) -> Result<Self, Refusal<'a>> {
        Ok(Self { expression, origin: origin(expression)? })
    }

    pub fn means(self) -> Means {
        self.origin.means
    }

    pub fn change(self) -> Change {
        self.origin.change
    }

    /// Its result, unless it raises an error about a value, a name or a privilege.
    pub fn compute<'m>(self, parameters: ParamList, context: Context<'m>) -> Option<Const<'m>>
    where
        'a: 'm,
    {
        // SAFETY: `classify` has found no column or subquery in it, and only the server's own functions on simple types.
        // Those hold nothing but memory where they raise such an error, and memory needs no cleaning up.
        self.expression.as_const().or_else(|| unsafe {
            let evaluate = || self.expression.evaluate(parameters, context);
            pg::error::catching(evaluate, |function, argument| {
                sys::amapi_shim_attempt(function, argument)
            })
        })
    }
}

fn origin(value: Expr<'_>) -> Result<Origin, Refusal<'_>> {
    let own = own_origin(value).map_err(|reason| Refusal { reason, culprit: Some(value) })?;
    let mut outcome = Ok(own);
    value.any_argument(|argument| {
        outcome = outcome.and_then(|so_far| {
            let Origin { means, change } = origin(argument)?;
            Ok(Origin { means: means.max(so_far.means), change: change.max(so_far.change) })
        });
        outcome.is_err()
    });
    outcome
}

/// What the expression's top node adds to the origins of its arguments.
fn own_origin(value: Expr) -> Result<Origin, RefusalReason> {
    let keyword = value.cast::<sys::SQLValueFunction>().map(|it| it.op);
    let origin = match (value.tag(), keyword) {
        _ if value.is_set_by_executor() => return Err(RefusalReason::Subquery),
        // These only pick among their arguments, or test them.
        (
            sys::T_Param
            | sys::T_Const
            | sys::T_RelabelType
            | sys::T_CoalesceExpr
            | sys::T_MinMaxExpr
            | sys::T_CaseExpr
            | sys::T_CaseTestExpr
            | sys::T_BoolExpr
            | sys::T_NullTest
            | sys::T_BooleanTest
            | sys::T_ArrayExpr
            | sys::T_ArrayCoerceExpr,
            _,
        ) => FIXED,
        (_, Some(sys::SVFOP_CURRENT_TIMESTAMP | sys::SVFOP_CURRENT_TIMESTAMP_N)) => START,
        (_, Some(..=sys::SVFOP_LOCALTIMESTAMP_N)) => CLOCK,
        (_, Some(sys::SVFOP_CURRENT_SCHEMA)) => return Err(RefusalReason::Reads),
        (_, Some(_)) => SESSION,
        (sys::T_CoerceViaIO, _) => of_cast_through_text(value)?,
        (sys::T_CoerceToDomain, _) => return Err(RefusalReason::Domain),
        _ => of_call(value.function().ok_or(RefusalReason::Unknown)?, value)?,
    };
    if is_simple(value.result_type()) { Ok(origin) } else { Err(RefusalReason::Type) }
}

fn of_cast_through_text(cast: Expr) -> Result<Origin, RefusalReason> {
    let has_side = |test: fn(Expr) -> bool| test(cast) || cast.any_argument(test);
    // A domain's input function runs its constraints.
    if base_type(cast.result_type()) != cast.result_type() {
        Err(RefusalReason::Domain)
    } else if has_side(is_about_time) {
        Ok(CLOCK)
    } else if has_side(|side| !SPELT_ALIKE.contains(&side.result_type())) {
        Ok(Origin { change: Change::WithSettings, ..FIXED })
    } else {
        Ok(FIXED)
    }
}

/// Many stable functions read catalogs or statistics. Those on dates and times read only settings.
fn of_call(function: Oid, call: Expr) -> Result<Origin, RefusalReason> {
    if !expression::is_built_in(function) {
        return Err(RefusalReason::Function);
    }
    Ok(match function {
        sys::F_NOW | sys::F_TRANSACTION_TIMESTAMP => START,
        sys::F_TIMESTAMPTZ_PL_INTERVAL | sys::F_TIMESTAMPTZ_MI_INTERVAL
            if call.any_argument(is_hours) =>
        {
            FIXED
        }
        sys::F_STATEMENT_TIMESTAMP => STATEMENT,
        sys::F_TO_DATE
        | sys::F_TO_TIMESTAMP_TEXT_TEXT
        | sys::F_MAKE_TIMESTAMPTZ_INT4_INT4_INT4_INT4_INT4_FLOAT8
        | sys::F_MAKE_TIMESTAMPTZ_INT4_INT4_INT4_INT4_INT4_FLOAT8_TEXT => CLOCK,
        sys::F_CURRENT_SETTING_TEXT
        | sys::F_CURRENT_SETTING_TEXT_BOOL
        | sys::F_CURRENT_USER
        | sys::F_SESSION_USER
        | sys::F_CURRENT_DATABASE => SESSION,
        _ => match expression::volatility(function) {
            sys::PROVOLATILE_IMMUTABLE => FIXED,
            sys::PROVOLATILE_STABLE if call.any_argument(is_about_time) => CLOCK,
            _ => return Err(RefusalReason::Reads),
        },
    })
}

/// Whether it is a constant interval without days or months, which is as long in every time zone.
fn is_hours(value: Expr) -> bool {
    let interval =
        value.as_const().filter(|it| it.type_() == sys::INTERVALOID).and_then(Const::value);
    // SAFETY: A constant's value is of its type.
    let interval = interval.map(|it| unsafe { &*(it as *const sys::Interval) });
    interval.is_some_and(|it| it.day == 0 && it.month == 0)
}

fn is_about_time(value: Expr) -> bool {
    TIMES.contains(&base_type(value.result_type()))
}

/// A function on a row, a range or an array of other types might call a user's function for its parts.
fn is_simple(type_: Oid) -> bool {
    let is_listed =
        |type_| SPELT_ALIKE.contains(&type_) || TIMES.contains(&type_) || OTHERS.contains(&type_);
    // SAFETY: `type_is_enum` takes any OID.
    is_listed(type_)
        || unsafe {
            let base = base_type(type_);
            is_listed(base) || sys::type_is_enum(base) || is_listed(expression::element_type(base))
        }
}

/// That of a domain. This reads the catalogs.
fn base_type(type_: Oid) -> Oid {
    // SAFETY: It takes any OID.
    if type_ < sys::FirstGenbkiObjectId { type_ } else { unsafe { sys::getBaseType(type_) } }
}

/// No setting changes their text.
const SPELT_ALIKE: [Oid; 14] = [
    sys::INT4OID,
    sys::INT8OID,
    sys::TEXTOID,
    sys::UUIDOID,
    sys::VARCHAROID,
    sys::INT2OID,
    sys::NUMERICOID,
    sys::BOOLOID,
    sys::BPCHAROID,
    sys::CHAROID,
    sys::NAMEOID,
    sys::OIDOID,
    sys::JSONOID,
    sys::JSONBOID,
];

const TIMES: [Oid; 6] = [
    sys::TIMESTAMPTZOID,
    sys::INTERVALOID,
    sys::DATEOID,
    sys::TIMESTAMPOID,
    sys::TIMEOID,
    sys::TIMETZOID,
];

const OTHERS: [Oid; 4] = [sys::FLOAT8OID, sys::FLOAT4OID, sys::BYTEAOID, sys::INETOID];
