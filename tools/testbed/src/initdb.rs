//! New data directories. initdb takes seconds with assertions and half a minute under qemu, so it
//! runs once for each install, and later directories are copies.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use nix::unistd::geteuid;

use crate::process::Run;
use crate::user::{clean_env, unprivileged};

/// By install. They have no names, so that they go when the process does.
static ARCHIVES: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());

/// Makes `data` in `dir`, for the install at `prefix`.
pub fn new_data(prefix: &Path, dir: &Path) -> Result<()> {
    let tar = |mode: &str, archive: &File| {
        let path = format!("/proc/{}/fd/{}", std::process::id(), archive.as_raw_fd());
        Command::new("tar").current_dir(dir).args([mode, "--file", &path, "data"]).read().map(drop)
    };
    let mut archives = ARCHIVES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(archive) = archives.get(prefix) {
        return tar("--extract", archive);
    }
    initdb(prefix, dir)?;
    let archive = tempfile::tempfile()?;
    tar("--create", &archive)?;
    archives.insert(prefix.into(), archive);
    Ok(())
}

fn initdb(prefix: &Path, dir: &Path) -> Result<()> {
    let mut initdb = Command::new(prefix.join("bin/initdb"));
    initdb.args([
        "--no-sync",
        "--no-locale",
        "--encoding=UTF8",
        "--auth=trust",
        "--username=postgres",
    ]);
    unprivileged(clean_env(initdb.arg("data")), dir)?.read().map(drop).with_context(|| {
        let user = if geteuid().is_root() {
            " as the user nobody, who must be able to read it"
        } else {
            ""
        };
        format!("could not make a cluster with {}{user}", prefix.display())
    })
}
