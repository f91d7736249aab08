//! What the kernel counts for a process.

use anyhow::{Context, Result};
use procfs::process::{Process, all_processes};

/// A process by its ID.
pub fn process(pid: u32) -> Result<Process> {
    Ok(Process::new(pid as i32)?)
}

/// Its own minor page faults.
pub fn faults(pid: u32) -> Result<u64> {
    Ok(process(pid)?.stat()?.minflt)
}

/// Its resident private memory, in kB.
pub fn private_kb(pid: u32) -> Result<u64> {
    process(pid)?.status()?.rssanon.context("the process has ended")
}

/// Its private writable address space, which strict overcommit charges for, in kB.
pub fn committed_kb(pid: u32) -> Result<u64> {
    process(pid)?.status()?.vmdata.context("the process has ended")
}

/// Its children, including those that it has yet to reap.
pub fn children(pid: u32) -> Result<Vec<Process>> {
    let is_child = |other: &Process| other.stat().is_ok_and(|stat| stat.ppid == pid as i32);
    Ok(all_processes()?.flatten().filter(is_child).collect())
}
