//! Which values may be computed ahead of the executor.
//!
//! They must follow from the statement's parameters, its time and the session alone, so that no table plays
//! a part. And computing them must run nobody's code but the server's own, so that nobody sees it done
//! once more, and an error leaves nothing to clean up. That is what makes it safe to [attempt] them.

use pg::sys::{self, Oid};

use super::attempt::attempt;
use super::expression::{Constant, Expression, Parameters, Term};
use super::notes::Refusal;
use crate::prune_early::reason::{Means, Reason};

/// An expression that may be computed.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    expression: Expression<'a>,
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

impl<'a> Value<'a> {
    pub fn judge(expression: Expression<'a>) -> Result<Self, Refusal<'a>> {
        Ok(Self { expression, origin: origin(expression)? })
    }

    pub fn means(self) -> Means {
        self.origin.means
    }

    pub fn change(self) -> Change {
        self.origin.change
    }

    /// Its result, unless it raises an error.
    pub fn compute(self, parameters: Parameters) -> Option<Constant<'a>> {
        // SAFETY: It has been judged, and so is fit for an attempt.
        let compute = || unsafe { attempt(|| evaluate(self.expression, parameters)) };
        self.expression.constant().or_else(compute)
    }
}

/// `evaluate_expr`, but with parameters, and with no executor's state.
///
/// # Safety
///
/// `expression` has been judged, and so uses no more of its context than this gives it.
unsafe fn evaluate<'a>(expression: Expression<'a>, parameters: Parameters) -> Constant<'a> {
    let (type_, mut length, mut by_value, mut is_null) =
        (expression.result_type(), 0, false, false);
    // SAFETY: The caller's promise, and the invariants. Zeros are a valid context.
    unsafe {
        let mut context = sys::ExprContext {
            type_: sys::T_ExprContext,
            ecxt_per_query_memory: pg::memory::current(),
            ecxt_per_tuple_memory: pg::memory::current(),
            ecxt_param_list_info: parameters.0,
            ..core::mem::zeroed()
        };
        let state = sys::ExecInitExprWithParams(expression.0.cast(), parameters.0);
        let run = (*state).evalfunc.expect("a compiled expression has a function");
        let result = run(state, &mut context, &mut is_null);
        sys::get_typlenbyval(type_, &mut length, &mut by_value);
        // It may be a parameter's own memory, which the check must not depend on.
        let copy = match length {
            _ if is_null => 0,
            -1 => sys::pg_detoast_datum_copy(result as *mut sys::varlena) as sys::Datum,
            _ => sys::datumCopy(result, by_value, length.into()),
        };
        Constant::from_raw(sys::makeConst(type_, -1, 0, length.into(), copy, is_null, by_value))
    }
}

fn origin(value: Expression<'_>) -> Result<Origin, Refusal<'_>> {
    let mut outcome =
        Ok(own_origin(value).map_err(|reason| Refusal { reason, culprit: Some(value) })?);
    value.any_argument(|argument| {
        outcome = outcome.and_then(|so_far| {
            let Origin { means, change } = origin(argument)?;
            Ok(Origin { means: means.max(so_far.means), change: change.max(so_far.change) })
        });
        outcome.is_err()
    });
    outcome
}

/// What it adds to its arguments'.
fn own_origin(value: Expression) -> Result<Origin, Reason> {
    let origin = match value.term() {
        Term::Plain => FIXED,
        Term::Keyword(sys::SVFOP_CURRENT_TIMESTAMP | sys::SVFOP_CURRENT_TIMESTAMP_N) => START,
        Term::Keyword(..=sys::SVFOP_LOCALTIMESTAMP_N) => CLOCK,
        Term::Keyword(sys::SVFOP_CURRENT_SCHEMA) => return Err(Reason::Reads),
        Term::Keyword(_) => SESSION,
        Term::Call(function) => of_call(function, value)?,
        // A domain's input function runs its constraints.
        Term::ThroughText if base_type(value.result_type()) != value.result_type() => {
            return Err(Reason::Domain);
        }
        Term::ThroughText if is_about_time(value) || value.any_argument(is_about_time) => CLOCK,
        Term::ThroughText => {
            let is_spelt_by_settings = |it: Expression| !SPELT_ALIKE.contains(&it.result_type());
            match is_spelt_by_settings(value) || value.any_argument(is_spelt_by_settings) {
                true => Origin { change: Change::WithSettings, ..FIXED },
                false => FIXED,
            }
        }
        Term::Domain => return Err(Reason::Domain),
        Term::Subquery => return Err(Reason::Subquery),
        Term::Other => return Err(Reason::Unknown),
    };
    if is_simple(value.result_type()) { Ok(origin) } else { Err(Reason::Type) }
}

/// Many stable functions read catalogs or statistics. Those on dates and times read only settings.
fn of_call(function: Oid, call: Expression) -> Result<Origin, Reason> {
    // SAFETY: It takes any OID.
    if !unsafe { sys::amapi_shim_is_built_in(function) } {
        return Err(Reason::Function);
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
        // SAFETY: It takes any OID, and raises an error if there is no such function.
        _ => match unsafe { sys::func_volatile(function) } as u8 {
            sys::PROVOLATILE_IMMUTABLE => FIXED,
            sys::PROVOLATILE_STABLE if call.any_argument(is_about_time) => CLOCK,
            _ => return Err(Reason::Reads),
        },
    })
}

/// Whether it is a constant interval without days or months, which is as long in every time zone.
fn is_hours(value: Expression) -> bool {
    let interval =
        value.constant().filter(|it| it.0.consttype == sys::INTERVALOID && !it.0.constisnull);
    // SAFETY: The value is of that type.
    let interval = interval.map(|it| unsafe { &*(it.0.constvalue as *const sys::Interval) });
    interval.is_some_and(|it| it.day == 0 && it.month == 0)
}

fn is_about_time(value: Expression) -> bool {
    TIMES.contains(&base_type(value.result_type()))
}

/// A function on a row, a range or an array of other types might call a user's function for its parts.
fn is_simple(type_: Oid) -> bool {
    let is_listed =
        |type_| SPELT_ALIKE.contains(&type_) || TIMES.contains(&type_) || OTHERS.contains(&type_);
    // SAFETY: Both take any OID.
    is_listed(type_)
        || unsafe {
            let base = base_type(type_);
            is_listed(base) || sys::type_is_enum(base) || is_listed(sys::get_element_type(base))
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
