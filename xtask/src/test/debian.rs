//! The recipe for Debian's own postgresql-18 package, as far as it goes without building that.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::cache::Cache;
use testbed::process::Run;
use testbed::{mirror, packages, series};

/// `ours` is the unpacked source tarball.
pub fn check_recipe(cache: &Cache, ours: &Path) -> Result<()> {
    packages::require(cache, &["dpkg-dev"])?;
    let scratch = tempfile::tempdir()?;
    let tree = scratch.path().join("a source package");
    let description = mirror::source_package(scratch.path(), "postgresql-18", ".dsc")?;
    Command::new("dpkg-source").arg("--extract").arg(description).arg(&tree).read()?;
    let debianize = || Command::new(ours.join("pg-patch/debianize")).arg(&tree).read();
    debianize()?;
    let again = debianize().err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(again.contains("has pg_amapi already"), "a second run was not refused: {again}");

    let run =
        |program: &str, args: &[&str]| Command::new(program).args(args).current_dir(&tree).read();
    run("dpkg-source", &["--before-build", "."])?;
    let applied = std::fs::read_to_string(tree.join(".pc/applied-patches"))?;
    ensure!(
        applied.matches("pg_amapi/").count() == series::all()?.len(),
        "quilt applied:\n{applied}"
    );
    let copyright = std::fs::read_to_string(tree.join("debian/copyright"))?;
    ensure!(
        copyright.contains("The Rust Project Developers"),
        "debian/copyright lacks our notices"
    );
    run("debian/pg_amapi/pg-patch/check-tree", &["."])?;
    let version = run("dpkg-parsechangelog", &["--show-field=Version"])?;
    ensure!(
        version.ends_with(concat!("+amapi", env!("CARGO_PKG_VERSION"))),
        "the version is {version}"
    );
    Ok(())
}
