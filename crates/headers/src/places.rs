//! Where a PostgreSQL install may be.

use std::env;
use std::path::{Path, PathBuf};

use crate::{Result, files};

/// PostgreSQL 18's `pg_config` on Debian, Red Hat, SUSE and Alpine, and after a plain build.
const DISTRIBUTIONS: [&str; 5] = [
    "/usr/lib/postgresql/18/bin/pg_config",
    "/usr/pgsql-18/bin/pg_config",
    "/usr/lib/postgresql18/bin/pg_config",
    "/usr/libexec/postgresql18/pg_config",
    "/usr/local/pgsql/bin/pg_config",
];

/// The directory of xtask's downloads and builds.
pub fn cache_dir() -> Result<PathBuf> {
    let var = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    // SAFETY: It has no preconditions.
    let root = unsafe { libc::geteuid() } == 0;
    Ok(match var("PG_AMAPI_CACHE") {
        Some(dir) => std::path::absolute(dir)?,
        // Root's servers run as another user, who may not read root's home.
        None if root => "/var/cache/pg_amapi".into(),
        None => var("XDG_CACHE_HOME")
            .or_else(|| Some(var("HOME")?.join(".cache")))
            .ok_or("HOME is not set; set PG_AMAPI_CACHE to a directory for the builds")?
            .join("pg_amapi"),
    })
}

/// Every `pg_config` to try, the likeliest first.
pub fn pg_configs() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path: Vec<_> = env::split_paths(&path).map(|dir| dir.join("pg_config")).collect();
    let cached = cache_dir().and_then(|cache| files(&cache, "builds/*/stock/bin/pg_config"));
    on_path
        .into_iter()
        .chain(DISTRIBUTIONS.map(PathBuf::from))
        .chain(cached.unwrap_or_default())
        .filter(|program| Path::is_file(program))
}
