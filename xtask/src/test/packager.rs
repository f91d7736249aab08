//! A packager's build.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::build::{Builder, RELOCATABLE};
use testbed::process::{Run, copy_tree, make};

use super::filters::RunTests;
use super::{CONFORMANCE, Suite, public_scratch};
use crate::dist;

impl Suite<'_> {
    /// Follows docs/install.md from the tarball, offline and under a path with spaces.
    pub fn packager(&self, builder: &Builder) -> Result<()> {
        let scratch = public_scratch()?;
        let at = |name: &str| scratch.path().join(name);
        fs::create_dir(at("a packager's files"))?;
        Command::new("tar")
            .arg("-xf")
            .arg(dist::tarball()?)
            .arg("-C")
            .arg(at("a packager's files"))
            .read()?;
        let (ours, tree) = (at("a packager's files").join(dist::NAME), at("tree"));
        super::debian::check_recipe(self.cache, &ours)?;
        // dh_clean does this to a Debian source package.
        Command::new("find").arg(&ours).args(["-name", "*.orig", "-delete"]).read()?;
        let stock = builder.stock()?;
        copy_tree(&builder.stock_source(), &tree)?;

        let log = self.cache.log("packager")?;
        let offline_make = |dir: &Path| {
            let mut make = make(dir);
            make.env("CARGO_HOME", at("empty"))
                .env("CARGO_NET_OFFLINE", "true")
                .env("CARGO_TARGET_DIR", at("target"));
            make
        };
        let install = |name: &str| {
            let mut make = offline_make(&tree);
            make.args(["install-world-bin", RELOCATABLE]).env("DESTDIR", at(name));
            (make, at(name).join("usr/local/pgsql"))
        };
        log.step("applying the series", Command::new(ours.join("pg-patch/apply")).arg(&tree))?;
        let (mut server, patched) = install("patched");
        log.step(
            "building from the tarball",
            server.arg(format!("PG_AMAPI_DIR={}", ours.display())),
        )?;
        let mut module = offline_make(&ours.join("crates/module"));
        log.step(
            "installing the module",
            module.arg("install").env("PG_CONFIG", patched.join("bin/pg_config")),
        )?;
        self.cargo_test(builder, &patched)?
            .args(["--test", "server", "--"])
            .args(CONFORMANCE)
            .run_tests()?;

        log.step(
            "taking the series out",
            Command::new(ours.join("pg-patch/apply")).arg("--reverse").arg(&tree),
        )?;
        let (mut server, reverted) = install("reverted");
        log.step("building stock again", &mut server)?;
        let binary = |prefix: &Path| fs::read(prefix.join("bin/postgres"));
        ensure!(
            binary(&reverted)? == binary(&stock)?,
            "the server differs from stock after --reverse"
        );
        Ok(())
    }
}
