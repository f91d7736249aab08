//! The measurements that are not throughput.

pub(crate) mod all;
mod callgrind;
pub(crate) mod elsewhere;
pub(crate) mod joins;
pub(crate) mod keeping;
pub(crate) mod locks;
pub(crate) mod lookups;
pub(crate) mod memory;
pub(crate) mod partition_scan;
pub(crate) mod patched_scans;
pub mod peaks;
pub(crate) mod plain;
pub(crate) mod plans;
pub(crate) mod pruning;
pub(crate) mod ranges;
pub(crate) mod scans;
pub(crate) mod settled;
pub(crate) mod traps;
pub(crate) mod web_app;
pub(crate) mod workloads;
