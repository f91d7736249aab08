//! The source tarball for packagers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use testbed::process::{Run, cargo};
use testbed::{project_dir, target_dir};

/// The tarball's name without its extension, and its top directory.
pub const NAME: &str = concat!("pg_amapi-", env!("CARGO_PKG_VERSION"));

/// Packs the files that git tracks, with the crates that the library and the module need.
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
    vendor(&top)?;

    let file_name = format!("{NAME}.tar.gz");
    let mut tar = Command::new("tar");
    tar.current_dir(&scratch)
        .args(["--sort=name", "--owner=0", "--group=0", "-czf", &file_name, NAME])
        .read()?;
    let tarball = dist.join(&file_name);
    fs::rename(scratch.path().join(file_name), &tarball)?;
    Ok(tarball)
}

/// Only `build-object` and the module's Makefile use `vendor`, so all else works with a network.
///
/// cargo wants a manifest for every crate in the lock file, so the crates that a Linux build does
/// not compile keep that and nothing else. No file has a checksum, since packaging tools delete some.
fn vendor(top: &Path) -> Result<()> {
    cargo().current_dir(top).args(["vendor", "--locked", "--versioned-dirs", "vendor"]).read()?;
    let mut tree = cargo();
    tree.current_dir(top).args(["tree", "--locked", "--edges=normal,build", "--prefix=none"]);
    tree.args(["--package=pg_amapi", "--package=pg_amapi_module"]);
    tree.args(
        ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-musl", "s390x-unknown-linux-gnu"]
            .map(|it| format!("--target={it}")),
    );
    let tree = tree.read()?;
    let dir_name = |line: &str| {
        let (name, rest) = line.split_once(" v")?;
        Some(format!("{name}-{}", rest.split(' ').next()?))
    };
    let needed: Vec<_> = tree.lines().filter_map(dir_name).collect();

    for entry in fs::read_dir(top.join("vendor"))? {
        let dir = entry?.path();
        let checksums = dir.join(".cargo-checksum.json");
        let mut json: serde_json::Value = serde_json::from_str(&fs::read_to_string(&checksums)?)?;
        json["files"] = serde_json::json!({});
        if !needed.iter().any(|name| dir.ends_with(name)) {
            let manifest = fs::read(dir.join("Cargo.toml"))?;
            fs::remove_dir_all(&dir)?;
            fs::create_dir_all(dir.join("src"))?;
            fs::write(dir.join("Cargo.toml"), manifest)?;
            fs::write(dir.join("src/lib.rs"), "compile_error!(\"not vendored\");\n")?;
        }
        fs::write(checksums, json.to_string())?;
    }
    // A directory in a configuration file is taken from the parent of that file's directory.
    let config =
        "source.crates-io.replace-with = \"vendor\"\nsource.vendor.directory = \"vendor\"\n";
    Ok(fs::write(top.join("vendor/config.toml"), config)?)
}
