//! What the kernel counts for a process.

use std::fs;

use anyhow::{Context, Result};

/// The process's own minor page faults.
pub fn faults(pid: u32) -> Result<u64> {
    stat(pid, 10)
}

/// The minor page faults of its children that have ended.
pub fn faults_of_children(pid: u32) -> Result<u64> {
    stat(pid, 11)
}

/// Its resident private memory, in kB.
pub fn private_kb(pid: u32) -> Result<u64> {
    status(pid, "RssAnon")
}

/// A number from its `status` file.
pub fn status(pid: u32, name: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    let value = value.and_then(|value| value.split_whitespace().next());
    Ok(value.with_context(|| format!("process {pid} has no {name}"))?.parse()?)
}

/// Its children, including those that it has yet to reap.
pub fn children(pid: u32) -> Result<Vec<u32>> {
    let all =
        fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Ok(all.filter(|&other| stat(other, 4).is_ok_and(|parent| parent == u64::from(pid))).collect())
}

/// A field of `stat`, numbered as in proc(5).
fn stat(pid: u32, field: usize) -> Result<u64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit_once(')').map(|(_, rest)| rest);
    let value = after_name.and_then(|rest| rest.split_whitespace().nth(field - 3));
    Ok(value.with_context(|| format!("process {pid} has no stat field {field}"))?.parse()?)
}
