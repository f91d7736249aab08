//! The real pgaudit, from Debian's source package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cache::{Cache, lock};
use crate::mirror::source_package;
use crate::process::{Run, make};

/// `pgaudit.so`, built for the PostgreSQL 18 at `prefix`. It logs without its SQL objects.
pub fn compile(prefix: &Path) -> Result<Vec<u8>> {
    let dir = tempfile::tempdir()?;
    let mut tar = Command::new("tar");
    tar.args(["--strip-components=1", "-xf"]).arg(download()?).arg("-C").arg(dir.path()).read()?;
    let mut config = std::ffi::OsString::from("PG_CONFIG=");
    config.push(prefix.join("bin/pg_config"));
    make(dir.path()).args(["USE_PGXS=1", "pgaudit.so"]).arg(config).read()?;
    Ok(fs::read(dir.path().join("pgaudit.so"))?)
}

fn download() -> Result<PathBuf> {
    let dir = Cache::open()?.dir("source")?;
    let _lock = lock(&dir)?;
    let tarball = dir.join("pgaudit-18.tar.gz");
    if !tarball.exists() {
        let scratch = tempfile::tempdir_in(&dir)?;
        let file = source_package(scratch.path(), "pgaudit-18", ".orig.tar.gz");
        fs::rename(file.context("could not download pgaudit")?, &tarball)?;
    }
    Ok(tarball)
}
