//! How soon a plan starts once it has been chosen.

use super::reason::Reason;
use super::server::Queries;

/// What the caller of `GetCachedPlan` does with the plan. Of any other caller nothing is known.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// It runs the plan within this statement.
    AtOnce,
    /// It opens a cursor on it.
    Cursor,
    /// It binds a portal, which `binding.rs` watches.
    Bind,
}

/// A plan that starts before anything can change the values that it is pruned by.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// It also ends within this statement.
    Closed,
    /// It may go on in later statements, for which those values may differ.
    Open,
}

impl Caller {
    pub fn start(self, queries: Queries) -> Result<Start, Reason> {
        match self {
            // The first of a rule's queries could change what the second is pruned by.
            _ if queries.are_several() => Err(Reason::Later),
            Self::AtOnce => Ok(Start::Closed),
            _ if queries.only_read() => Ok(Start::Open),
            Self::Bind => Ok(Start::Closed),
            Self::Cursor => Err(Reason::Later),
        }
    }
}
