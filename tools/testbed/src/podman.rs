//! podman, with images and containers of its own in the cache.

use std::process::Command;

use anyhow::Result;

use crate::cache::Cache;
use crate::packages;

/// It runs as root, and needs neither systemd nor control groups of its own.
pub fn podman(cache: &Cache) -> Result<Command> {
    let mut podman = packages::as_root();
    podman.args(["podman", "--cgroup-manager=cgroupfs", "--events-backend=none", "--runtime=crun"]);
    podman.arg("--root").arg(cache.dir("containers")?).args(["--runroot", "/run/pg_amapi"]);
    Ok(podman)
}
