//! Which plans may be pruned while they are made, and keeping that from tipping the choice of a generic plan.

use core::ffi::c_int;

use pg::{Local, sys};

use super::reason::Reason;
use super::server::{Plan, Queries, Source};

/// The server weighs a generic plan against the mean cost of so many custom ones.
const TRIALS: i64 = 5;

/// Whether any cost has been left out of a statement's total.
static COSTS_LEFT_OUT: Local<bool> = Local::new(false);

/// What a caller does with a plan that it has checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// It runs the plan within this statement.
    AtOnce,
    /// It opens a portal on it.
    Portal,
}

/// How long a plan goes on after its check.
#[derive(Clone, Copy, PartialEq)]
pub enum Span {
    /// It ends within the same statement.
    Closed,
    /// Its rows may be fetched in later statements, for which the time and the settings may differ.
    Open,
}

impl Caller {
    pub fn span(self, queries: Queries) -> Result<Span, Reason> {
        match self {
            // A rule's queries share a snapshot, and the first could change what the second is pruned by.
            _ if queries.are_several() => Err(Reason::Later),
            Self::Portal if queries.only_read() => Ok(Span::Open),
            _ => Ok(Span::Closed),
        }
    }
}

/// Whether a plan may be pruned. It reaches the planner among the cursor options.
#[derive(Clone, Copy)]
pub struct Leave(pub Result<Span, Reason>);

impl Leave {
    /// What a caller gets that passes no option.
    pub const NONE: Self = Self(Err(Reason::Reused));
    /// Each has one more of `PROMISES` than the last.
    const ALL: [Result<Span, Reason>; 4] =
        [Self::NONE.0, Err(Reason::Later), Ok(Span::Open), Ok(Span::Closed)];
    const PROMISES: [u32; 3] =
        [sys::CURSOR_OPT_SINGLE_USE, sys::CURSOR_OPT_CHECKED, sys::CURSOR_OPT_ENDS_AT_ONCE];

    pub fn to_options(self) -> c_int {
        let count = Self::ALL.iter().position(|&it| it == self.0).unwrap_or(0);
        Self::PROMISES.iter().take(count).sum::<u32>() as c_int
    }

    pub fn from_options(options: c_int) -> Self {
        Self(Self::ALL[Self::PROMISES.iter().take_while(|&it| options as u32 & it != 0).count()])
    }

    /// For a plan that runs once. Leave costs the caller a copy of the queries, so it is not given in vain.
    pub fn once(queries: Queries, caller: Caller) -> Self {
        if queries.may_have_partitions() { Self(caller.span(queries)) } else { Self::NONE }
    }

    /// For a plan of a prepared statement.
    pub fn of(source: Source, caller: Caller, custom: bool) -> Self {
        let (customs, total_cost) = source.custom_plans();
        // Drivers prepare most statements to run them once, so the first plan is taken to be the only one.
        let is_first = customs == 0 && source.generic_plans() == 0;
        let is_single = match custom {
            false => is_first && !source.parameters().are_given(),
            // Cheaper trials would keep a statement from the generic plan that it gets on stock.
            true => {
                is_first || source.is_always_custom() || (customs >= TRIALS && total_cost > 0.0)
            }
        };
        if is_single { Self::once(source.queries(), caller) } else { Self::NONE }
    }
}

/// Whether the plan lacks partitions that stock's would have.
pub fn is_pruned(plan: Plan) -> bool {
    plan.statements().only().and_then(|it| it.notes()).is_some_and(|it| it.have_pruned())
}

/// What a custom plan adds to its statement's total, so that the mean is that of stock's plans.
pub fn cost_to_add(source: Source, plan: Plan, cost: f64) -> f64 {
    let (earlier, total) = source.custom_plans();
    if is_pruned(plan) {
        COSTS_LEFT_OUT.set(true);
        total / earlier.max(1) as f64
    } else if COSTS_LEFT_OUT.get() && total == 0.0 {
        cost * (earlier + 1) as f64
    } else {
        cost
    }
}
