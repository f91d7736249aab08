//! The real pgaudit, from Debian's source package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::cache::Cache;
use crate::mirror::source_package;
use crate::process::{Run, make};

/// `pgaudit.so`, built for the PostgreSQL 18 at `prefix`. It logs without its SQL objects.
pub fn compile(prefix: &Path) -> Result<Vec<u8>> {
    let download = |scratch: &Path| source_package(scratch, "pgaudit-18", ".orig.tar.gz");
    let tarball = Cache::open()?.once("source", "pgaudit-18.tar.gz", download);
    let (tarball, dir) = (tarball.context("could not download pgaudit")?, tempfile::tempdir()?);
    let mut tar = Command::new("tar");
    tar.args(["--strip-components=1", "-xf"]).arg(tarball).arg("-C").arg(dir.path()).read()?;
    let mut config = std::ffi::OsString::from("PG_CONFIG=");
    config.push(prefix.join("bin/pg_config"));
    make(dir.path()).args(["USE_PGXS=1", "pgaudit.so"]).arg(config).read()?;
    Ok(fs::read(dir.path().join("pgaudit.so"))?)
}
