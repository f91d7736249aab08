//! `cargo xtask lint`.

use std::process::Command;

use anyhow::Result;
use testbed::cache::Cache;
use testbed::process::{Run, cargo};
use testbed::{packages, project_dir};

use crate::test::loom;
use crate::{cargo_for_stock, docs, series};

/// Checks the format of all Rust code, lints it and the shell scripts, and checks what is generated.
pub fn command(cache: &Cache) -> Result<()> {
    packages::require(cache, &["shellcheck"])?;
    cargo().args(["fmt", "--all", "--check"]).show()?;
    let deny = ["--", "-D", "warnings"];
    let clippy = |args: &[&str]| {
        cargo_for_stock(cache)?.args(["clippy", "--locked"]).args(args).args(deny).show()
    };
    clippy(&["--workspace", "--all-targets"])?;
    clippy(&["--profile", "server", "--package", "pg_amapi", "--package", "pg_amapi_module"])?;
    clippy(&["--profile", "server", "--no-default-features"])?;
    loom("clippy").args(deny).show()?;
    let scripts = [
        ".ci/run",
        "pg-patch/apply",
        "pg-patch/build-object",
        "pg-patch/check-tree",
        "pg-patch/debianize",
        "crates/module/package",
        "crates/module/package-rpm",
        "deploy/build-server",
    ];
    Command::new("shellcheck").current_dir(project_dir()).args(scripts).show()?;
    docs::check()?;
    series::check(cache)
}
