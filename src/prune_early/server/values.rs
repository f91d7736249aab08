//! Which values may be computed ahead of the executor.
//!
//! They must follow from the statement's parameters, its time and the session's settings alone, so
//! that no snapshot or table plays a part. And computing them must run nobody's code but the server's
//! own, so that nobody sees it done once more, and an error leaves nothing to clean up. That
//! is what makes it safe to [attempt](super::attempt) them.

use super::expression::{Expression, Function, Term};
use super::steps::Comparison;
use pg::sys::{self, Oid};

/// How long a value stays the same while the settings do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lasts {
    /// `statement_timestamp()` moves on between Bind and Execute.
    Message,
    Transaction,
}

/// How long the step's answer lasts, if it may be computed.
pub fn judge(step: Comparison) -> Option<Lasts> {
    step.values().try_fold(Lasts::Transaction, |least, (value, compare)| {
        compare.is_built_in().then_some(least.min(lasts(value)?))
    })
}

fn lasts(value: Expression) -> Option<Lasts> {
    let (term, mut arguments) = value.parts();
    let is_computable = match term {
        Term::Plain | Term::Parameter | Term::Clock => true,
        // A domain's input function runs its constraints.
        Term::ThroughText => is_simple(value.result_type()),
        Term::Call(function) => {
            function.is_built_in() && is_pure(function, arguments.clone().any(is_about_time))
        }
        Term::Other => false,
    };
    let is_allowed = |type_| is_simple(type_) || type_ == sys::ANYENUMOID;
    if !is_computable || !is_allowed(value.base_type()) {
        return None;
    }
    let own = match term {
        Term::Call(Function(sys::F_STATEMENT_TIMESTAMP)) => Lasts::Message,
        _ => Lasts::Transaction,
    };
    arguments.try_fold(own, |least, argument| Some(least.min(lasts(argument)?)))
}

/// The same while a plan is made. The planner has a parameter only if it could make a constant of it.
pub fn judge_for_planner(step: Comparison) -> Option<Lasts> {
    judge(step).filter(|_| !step.values().any(|(value, _)| has_parameter(value)))
}

fn has_parameter(value: Expression) -> bool {
    let (term, mut arguments) = value.parts();
    term == Term::Parameter || arguments.any(has_parameter)
}

/// Many stable functions read catalogs or statistics. Those on dates and times read only settings.
fn is_pure(function: Function, takes_a_time: bool) -> bool {
    match function.0 {
        sys::F_NOW
        | sys::F_TRANSACTION_TIMESTAMP
        | sys::F_STATEMENT_TIMESTAMP
        | sys::F_TO_DATE
        | sys::F_TO_TIMESTAMP_TEXT_TEXT
        | sys::F_MAKE_TIMESTAMPTZ_INT4_INT4_INT4_INT4_INT4_FLOAT8
        | sys::F_MAKE_TIMESTAMPTZ_INT4_INT4_INT4_INT4_INT4_FLOAT8_TEXT => true,
        _ => match function.volatility() {
            sys::PROVOLATILE_IMMUTABLE => true,
            sys::PROVOLATILE_STABLE => takes_a_time,
            _ => false,
        },
    }
}

fn is_about_time(value: Expression) -> bool {
    TIMES.contains(&value.base_type())
}

/// A function on a row, an array or a range might call a user's function for its parts.
fn is_simple(type_: Oid) -> bool {
    TIMES.contains(&type_) || SCALARS.contains(&type_)
}

const TIMES: [Oid; 6] = [
    sys::TIMESTAMPTZOID,
    sys::INTERVALOID,
    sys::DATEOID,
    sys::TIMESTAMPOID,
    sys::TIMEOID,
    sys::TIMETZOID,
];

const SCALARS: [Oid; 16] = [
    sys::INT4OID,
    sys::INT8OID,
    sys::TEXTOID,
    sys::UUIDOID,
    sys::VARCHAROID,
    sys::INT2OID,
    sys::NUMERICOID,
    sys::FLOAT8OID,
    sys::FLOAT4OID,
    sys::BOOLOID,
    sys::BPCHAROID,
    sys::CHAROID,
    sys::NAMEOID,
    sys::OIDOID,
    sys::BYTEAOID,
    sys::INETOID,
];
