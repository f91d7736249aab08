//! Every measurement. `cargo xtask bench` runs real pgbench against several servers, interleaved,
//! and `cargo xtask costs` takes the rest. Both write the same kind of report.

mod clients;
mod command;
mod contender;
pub mod costs;
mod costs_command;
mod flatten;
mod measure;
mod meter;
mod mode;
mod operations;
mod plot;
mod report;
mod results;
mod setup;
mod statements;
mod stats;
mod table;
mod text;
mod today;
mod unpartition;
mod verdict;
pub mod workload;

pub use command::{Options, command, run};
pub use contender::{Contender, PATCHED, PLAIN, PRUNING, STOCK, TUNED};
pub use costs_command::{CostsOptions, costs_command};
pub use measure::Plan;
pub use report::sections;
pub use results::Results;
