//! Which plans may be pruned while they are made.

use core::ffi::c_int;

use pg::sys;

use super::reason::Reason;
use super::server::{Queries, Source};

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
        if queries.may_have_partitions() && !queries.name_their_partition() {
            Self(caller.span(queries))
        } else {
            Self::NONE
        }
    }

    /// For a plan of a prepared statement.
    pub fn of(source: Source, caller: Caller, custom: bool) -> Self {
        // Drivers prepare most statements to run them once, so the first plan is taken to be the only one.
        let is_only = || source.generic_plans() == 0 && !source.parameters().are_given();
        let may_prune = (custom || is_only()) && source.queries().may_have_partitions();
        if may_prune { Self(caller.span(source.queries())) } else { Self::NONE }
    }
}
