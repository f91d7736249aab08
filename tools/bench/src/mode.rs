//! The ways in which pgbench sends a query.

use serde::{Deserialize, Serialize};

/// pgbench's query mode.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Planned for each execution.
    Simple,
    /// Parsed, bound and executed each time.
    Extended,
    /// Planned once.
    Prepared,
}

impl Mode {
    /// Those that a workload is run in, unless it names others.
    pub const ALL: [Self; 2] = [Self::Simple, Self::Prepared];

    /// As pgbench spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Simple => "simple",
            Self::Extended => "extended",
            Self::Prepared => "prepared",
        }
    }
}
