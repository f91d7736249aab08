//! PostgreSQL's own tests, on a patched tree.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;
use testbed::build::{Builder, RELOCATABLE};
use testbed::process::{Run, copy_tree, make};
use testbed::series::Selection;
use testbed::user::{clean_env, hand_over, unprivileged};
use testbed::{faults, project_dir};

use super::{Suite, public_scratch};

/// The tests that release a lock wrongly or leak on purpose, as their lines in a server's log name them.
const PROVOKERS: [&str; 2] = [" pg_regress/advisory_lock ", " pg_regress/test_resowner "];

/// A scratch copy of a built tree, in which the servers' user can run tests.
pub struct Tree(TempDir);

impl Tree {
    pub fn copy(builder: Builder, patches: &Selection) -> Result<Self> {
        let tree = Self(public_scratch()?);
        copy_tree(&builder.work_tree(Some(patches))?, &tree.path())?;
        check_dependencies(&tree.path())?;
        drop(builder);
        hand_over(&tree.path())?;
        Ok(tree)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("tree")
    }

    /// Fails if a server of the SQL tests has logged a fault. TAP tests crash theirs on purpose.
    pub fn check_logs(&self) -> Result<()> {
        let files = walkdir::WalkDir::new(self.path()).into_iter().flatten();
        for log in files.filter(|file| file.file_name() == "postmaster.log") {
            let text = String::from_utf8_lossy(&fs::read(log.path())?).into_owned();
            let unprovoked: String = text
                .split_inclusive('\n')
                .filter(|line| !PROVOKERS.iter().any(|test| line.contains(test)))
                .collect();
            if let Some(fault) = faults::find(&unprovoked) {
                bail!("{} has a fault:\n{fault}", log.path().display());
            }
        }
        Ok(())
    }

    pub fn make(&self, target: &str) -> Result<Command> {
        let tree = self.path();
        let mut make = make(&tree);
        make.args([target, "--output-sync=target", RELOCATABLE]);
        make.args(
            ["abs_top_builddir", "abs_top_srcdir"].map(|name| format!("{name}={}", tree.display())),
        );
        unprivileged(clean_env(&mut make), &tree)?;
        Ok(make)
    }
}

impl Suite<'_> {
    /// Runs one of PostgreSQL's own test targets in a copy of the tree with `patches`.
    pub fn regress(&self, builder: Builder, patches: &Selection, target: &str) -> Result<()> {
        let tree = Tree::copy(builder, patches)?;
        let mut make = tree.make(target)?;
        if target == "check-world" {
            // Few of its plans have enough locks to take them in bulk by default.
            let settings = tree.path().join("bulk.conf");
            fs::write(&settings, "pg_amapi.debug_min_bulk_locks = 1\n")?;
            make.env("TEMP_CONFIG", settings);
        }
        let log = self.cache.log(target)?;
        if let Err(error) = log.step(&format!("running PostgreSQL's make {target}"), &mut make) {
            return Err(error.context(format!(
                "the tree with its test logs is in {}",
                tree.0.keep().display()
            )));
        }

        tree.check_logs()?;
        let text = log.text()?;
        let count_after = |marker: &str| -> (usize, u64) {
            let counts = text.lines().filter_map(|line| {
                line.split_once(marker)?.1.split([' ', ',']).next()?.parse().ok()
            });
            counts
                .filter(|&count: &u64| count > 0)
                .fold((0, 0), |(suites, sum), count| (suites + 1, sum + count))
        };
        let ((suites, scripts), (tap_suites, tap_tests)) =
            (count_after("# All "), count_after(", Tests="));
        ensure!(scripts > 0, "make {target} ran no test");
        println!(
            "make {target}: {scripts} SQL tests in {suites} suites and {tap_tests} TAP tests in {tap_suites} suites passed"
        );
        Ok(())
    }
}

/// Checks that a plain `make` in a built tree runs cargo if, and only if, a Rust source changed.
fn check_dependencies(tree: &Path) -> Result<()> {
    let would_build = |changed: &str| -> Result<bool> {
        let mut make = make(&tree.join("src/backend"));
        make.args(["--dry-run", "pg_amapi.o", "--what-if"]).arg(project_dir().join(changed));
        Ok(make.read()?.contains("build-object"))
    };
    ensure!(
        would_build("crates/table/src/table.rs")?,
        "make does not notice a changed Rust source"
    );
    ensure!(!would_build("README.md")?, "make runs cargo though nothing changed");
    Ok(())
}
