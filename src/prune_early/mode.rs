//! Which plans may be pruned while they are made.

use core::ffi::c_int;

use pg::sys;

use super::reason::RefusalReason;

/// What becomes of a plan. It is the C enum of that name, whose values are bits of the planner's cursor options.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum PruneMode {
    /// It may be run again.
    Reused = sys::PRUNE_MODE_REUSED,
    /// It runs once, but no check could vouch for it.
    Unchecked = sys::PRUNE_MODE_UNCHECKED,
    /// It is checked when its portal starts it, which may be in a later message.
    Portal = sys::PRUNE_MODE_PORTAL,
    /// It is checked and started within the statement or the message that has planned it.
    AtOnce = sys::PRUNE_MODE_AT_ONCE,
}

impl PruneMode {
    pub fn from_options(options: c_int) -> Self {
        match options as u32 & sys::CURSOR_OPT_PRUNE_MODE {
            sys::PRUNE_MODE_UNCHECKED => Self::Unchecked,
            sys::PRUNE_MODE_PORTAL => Self::Portal,
            sys::PRUNE_MODE_AT_ONCE => Self::AtOnce,
            _ => Self::Reused,
        }
    }

    /// Why such a plan must keep all its partitions, if it must.
    pub fn refusal(self) -> Option<RefusalReason> {
        match self {
            Self::Reused => Some(RefusalReason::Reused),
            Self::Unchecked => Some(RefusalReason::Later),
            Self::Portal | Self::AtOnce => None,
        }
    }
}
