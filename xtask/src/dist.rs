//! The source tarball for packagers.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use testbed::process::{Run, cargo};
use testbed::{project_dir, target_dir};

/// The tarball's name without its extension, and its top directory.
pub const NAME: &str = concat!("pg_amapi-", env!("CARGO_PKG_VERSION"));

/// Packs the files that git tracks, with every crate that they need.
pub fn tarball() -> Result<PathBuf> {
    let dist = target_dir().join("dist");
    fs::create_dir_all(&dist)?;
    let scratch = tempfile::tempdir_in(&dist)?;
    let top = scratch.path().join(NAME);

    let mut git = Command::new("git");
    git.current_dir(project_dir()).args(["ls-files", "-z", "--error-unmatch", "."]);
    let files = git.read().context("the tarball can be made only from a git checkout")?;
    for file in files.split_terminator('\0') {
        let copy = top.join(file);
        fs::create_dir_all(copy.parent().unwrap_or(&top))?;
        fs::copy(project_dir().join(file), copy)
            .with_context(|| format!("could not copy {file}"))?;
    }

    eprintln!("==> vendoring the crates");
    let replacement = cargo().current_dir(&top).args(["vendor", "--locked", "vendor"]).read()?;
    let config = top.join(".cargo/config.toml");
    fs::write(&config, format!("{}\n{replacement}\n", fs::read_to_string(&config)?))?;

    let file_name = format!("{NAME}.tar.gz");
    let mut tar = Command::new("tar");
    tar.current_dir(&scratch)
        .args(["--sort=name", "--owner=0", "--group=0", "-czf", &file_name, NAME])
        .read()?;
    let tarball = dist.join(&file_name);
    fs::rename(scratch.path().join(file_name), &tarball)?;
    Ok(tarball)
}
