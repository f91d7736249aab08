//! Which plans may be pruned while they are made.

use core::ffi::c_int;

use pg::sys;

use super::reason::Reason;
use super::server::{Queries, Source};

/// What a caller does with a plan that it has checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// It starts the plan within this statement.
    AtOnce,
    /// It opens a portal on it.
    Portal,
}

/// When a plan is checked and started.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// Within the statement or the protocol message that has planned it.
    AtOnce,
    /// When its portal is first run, which may be in a later message.
    Later,
}

impl Caller {
    pub fn start(self, queries: Queries) -> Result<Start, Reason> {
        match self {
            // A rule's queries share a snapshot, and the first could change what the second is pruned by.
            _ if queries.are_several() => Err(Reason::Later),
            Self::Portal if !queries.only_read() => Ok(Start::Later),
            _ => Ok(Start::AtOnce),
        }
    }
}

/// Whether a plan may be pruned. It reaches the planner among the cursor options.
#[derive(Clone, Copy)]
pub struct Leave(pub Result<Start, Reason>);

impl Leave {
    /// What a caller gets that passes no option.
    pub const NONE: Self = Self(Err(Reason::Reused));
    /// Each has one more of `PROMISES` than the last.
    const ALL: [Result<Start, Reason>; 4] =
        [Self::NONE.0, Err(Reason::Later), Ok(Start::Later), Ok(Start::AtOnce)];
    const PROMISES: [u32; 3] =
        [sys::CURSOR_OPT_SINGLE_USE, sys::CURSOR_OPT_CHECKED, sys::CURSOR_OPT_AT_ONCE];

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
            Self(caller.start(queries))
        } else {
            Self::NONE
        }
    }

    /// For a plan of a prepared statement.
    pub fn of(source: Source, caller: Caller, custom: bool) -> Self {
        // Drivers prepare most statements to run them once, so the first plan is taken to be the only one.
        let may_prune = match custom {
            true => source.is_unplanned() || !source.needs_custom_costs(),
            false => source.is_unplanned() && !source.parameters().are_given(),
        };
        if may_prune && source.queries().may_have_partitions() {
            Self(caller.start(source.queries()))
        } else {
            Self::NONE
        }
    }
}
