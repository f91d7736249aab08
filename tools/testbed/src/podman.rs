//! podman, with images and containers of its own in the cache.

use std::process::Command;

use anyhow::Result;

use crate::cache::Cache;
use crate::packages;

/// It runs as root and needs no systemd. runc, unlike crun, copes with both versions of cgroups on one host.
pub fn podman(cache: &Cache) -> Result<Command> {
    let mut podman = packages::as_root();
    podman.args(["podman", "--cgroup-manager=cgroupfs", "--events-backend=none", "--runtime=runc"]);
    podman.arg("--root").arg(cache.dir("containers")?).args(["--runroot", "/run/pg_amapi"]);
    Ok(podman)
}
