//! The measurements that are not throughput.

pub(crate) mod all;
mod callgrind;
mod command;
mod elsewhere;
mod keeping;
mod lookups;
mod memory;
pub mod peaks;
mod pruning;
mod scans;
mod workloads;

pub use command::{Options, command};
