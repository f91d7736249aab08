//! What users have from the last release, with this one.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use testbed::build::{Builder, RELOCATABLE};
use testbed::process::{Run, copy_tree, make};
use testbed::{module, project_dir, target_dir};

use super::{CONFORMANCE, Suite, public_scratch};

/// Release 0.1.0.
const COMMIT: &str = "8f90525";

impl Suite<'_> {
    /// Builds that release's module, and a tree with its patches and today's library.
    pub fn released(&self, builder: &Builder) -> Result<()> {
        let scratch = public_scratch()?;
        let at = |name: &str| scratch.path().join(name);
        let log = self.cache.log("released")?;
        let old = at("pg_amapi");
        unpack(&old)?;

        let mut old_module = make(&old.join("crates/module"));
        old_module.arg("install").env("PG_CONFIG", builder.stock()?.join("bin/pg_config"));
        old_module.env("DESTDIR", at("module")).env("CARGO_TARGET_DIR", target_dir().join("old"));
        log.step("building the released module", &mut old_module)?;
        let old_module = at("module").join(builder.stock()?.strip_prefix("/")?);

        let tree = at("tree");
        copy_tree(&builder.stock_source(), &tree)?;
        log.step(
            "applying the released series",
            Command::new(old.join("pg-patch/apply")).arg(&tree),
        )?;
        let install = |name: &str| -> Result<_> {
            let mut make = make(&tree);
            make.args(["install-world-bin", RELOCATABLE]).env("DESTDIR", at(name));
            make.env("PG_AMAPI_DIR", project_dir()).env("CARGO_TARGET_DIR", target_dir());
            log.step("building the tree", &mut make)?;
            let prefix = at(name).join("usr/local/pgsql");
            log.step("installing the module", &mut module::install(&prefix))?;
            Ok(prefix)
        };
        let test = |prefix: &Path, filters: &[&str]| {
            let mut tests = self.cargo_test(builder, prefix)?;
            tests.env("TEST_RELEASED_MODULE", &old_module).args(["--test", "server", "--"]);
            tests.args(["--include-ignored", "--skip", "discarded", "released::"]).args(filters);
            tests.env("TEST_PATCHES", "core,relcache,keep_memory").show()
        };
        test(
            &install("old")?,
            &[CONFORMANCE, &["faults::index_shapes_on_100_", "release::between_commands"]].concat(),
        )?;

        // The upgrade step of docs/install.md.
        for options in [&["--reverse"][..], &[]] {
            let mut apply = Command::new(project_dir().join("pg-patch/apply"));
            log.step("replacing the series", apply.args(options).arg(&tree))?;
        }
        test(&install("new")?, &["features::"])
    }
}

fn unpack(to: &Path) -> Result<()> {
    let tarball = to.with_extension("tar");
    let mut git = Command::new("git");
    git.current_dir(project_dir()).args(["archive", "--output"]).arg(&tarball).arg(COMMIT);
    git.read().context("this part needs a git checkout with its history")?;
    fs::create_dir(to)?;
    Command::new("tar").arg("-xf").arg(tarball).arg("-C").arg(to).read().map(drop)
}
