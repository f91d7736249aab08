//! What users have from each earlier release, with this one.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use testbed::build::{Builder, RELOCATABLE};
use testbed::process::{Run, copy_tree, make};
use testbed::{module, project_dir, target_dir};

use super::{CONFORMANCE, Suite, public_scratch};

struct Release {
    version: &'static str,
    commit: &'static str,
    patches: &'static str,
    /// Those that its patches must pass, besides conformance.
    tests: &'static [&'static str],
}

const RELEASES: [Release; 3] = [
    Release {
        version: "0.1.0",
        commit: "8f90525",
        patches: "core,relcache,keep_memory",
        tests: &["faults::index_shapes_on_100_", "release::between_commands"],
    },
    Release {
        version: "0.2.0",
        commit: "0f9a073",
        patches: "core,relcache,keep_memory,lazy_scans,remember_sizes,fast_lookups",
        tests: &[
            "faults::index_shapes_on_100_",
            "lookups::",
            "random_statements_behave",
            "scans::concurrent",
            "scans::cursors",
            "scans::traps",
            "sizes::",
            "--skip",
            "lock_table_shrinks",
        ],
    },
    Release {
        version: "0.3.0",
        commit: "e2e05c2",
        patches: "core,relcache,keep_memory,lazy_scans,remember_sizes,fast_lookups,fast_planning,prune_early",
        tests: &["faults::index_shapes_on_100_", "pruning::locking", "scans::cursors", "total::"],
    },
];

impl Suite<'_> {
    pub fn released(&self, builder: &Builder) -> Result<()> {
        RELEASES.iter().try_for_each(|release| self.upgrade_from(release, builder))
    }

    /// Builds that release's module, and a tree with its patches and today's library.
    fn upgrade_from(&self, release: &Release, builder: &Builder) -> Result<()> {
        println!("==> with release {}", release.version);
        let scratch = public_scratch()?;
        let at = |name: &str| scratch.path().join(name);
        let log = self.cache.log("released")?;
        let old = at("pg_amapi");
        unpack(release.commit, &old)?;

        let mut old_module = make(&old.join("crates/module"));
        old_module.arg("install").env("PG_CONFIG", builder.stock()?.join("bin/pg_config"));
        old_module
            .env("DESTDIR", at("module"))
            .env("CARGO_TARGET_DIR", target_dir().join(release.commit));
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
        let test = |prefix: &Path, filters: &[&str]| -> Result<Command> {
            let mut tests = self.cargo_test(builder, prefix)?;
            tests.env("TEST_RELEASED_MODULE", &old_module).args(["--test", "server", "--"]);
            tests
                .args([
                    "--include-ignored",
                    "--skip",
                    "discarded",
                    "--skip",
                    "exporter",
                    "released::",
                ])
                .args(filters);
            tests.env("TEST_RELEASE", release.version);
            Ok(tests)
        };
        test(&install("old")?, &[CONFORMANCE, release.tests].concat())?
            .env("TEST_PATCHES", release.patches)
            .show()?;

        // The upgrade step of docs/install.md.
        for options in [&["--reverse"][..], &[]] {
            let mut apply = Command::new(project_dir().join("pg-patch/apply"));
            log.step("replacing the series", apply.args(options).arg(&tree))?;
        }
        test(&install("new")?, &["features::"])?.show()
    }
}

fn unpack(commit: &str, to: &Path) -> Result<()> {
    let tarball = to.with_extension("tar");
    let mut git = Command::new("git");
    git.current_dir(project_dir()).args(["archive", "--output"]).arg(&tarball).arg(commit);
    git.read().context("this part needs a git checkout with its history")?;
    fs::create_dir(to)?;
    // With git's times, cargo would reuse what it generated for the last run's directory.
    Command::new("tar").arg("-xmf").arg(tarball).arg("-C").arg(to).read().map(drop)
}
