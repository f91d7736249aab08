//! Applying the series, and refusing a source that it does not fit.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use xtask::cache::Key;
use xtask::process::Run;
use xtask::project_dir;

use crate::harness::given;

const AMAPI: &str = "src/backend/access/index/amapi.c";

/// The real files that the series reads or changes, under a path with spaces.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(tempfile::Builder::new().prefix("it's a $tree ").tempdir().unwrap());
        let patches: String = xtask::build::series()
            .unwrap()
            .iter()
            .map(|patch| fs::read_to_string(patch).unwrap())
            .collect();
        let changed = patches.lines().filter_map(|line| line.strip_prefix("--- a/"));
        for file in changed.chain(["configure", AMAPI]) {
            fs::create_dir_all(tree.path(file).parent().unwrap()).unwrap();
            if given("TEST_SOURCE").join(file).exists() {
                fs::copy(given("TEST_SOURCE").join(file), tree.path(file)).unwrap();
            }
        }
        tree
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn edit(self, file: &str, from: &str, to: &str) -> Self {
        fs::write(self.path(file), fs::read_to_string(self.path(file)).unwrap().replace(from, to))
            .unwrap();
        self
    }

    fn digest(&self) -> String {
        Key::default().add_files(self.0.path()).unwrap().name()
    }

    fn apply(&self, options: &[&str]) -> Command {
        let mut apply = Command::new(project_dir().join("pg-patch/apply"));
        apply.args(options).arg(self.0.path());
        apply
    }

    #[track_caller]
    fn assert_refused(&self, mut command: Command, reason: &str) {
        let before = self.digest();
        let error = command.read().unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
        assert_eq!(self.digest(), before);
    }
}

#[test]
fn each_prefix_applies_once_and_comes_out_again() {
    let tree = Tree::new();
    let stock = tree.digest();
    for count in ["1", "2", "3"] {
        tree.assert_refused(tree.apply(&["--reverse"]), "does not have the patches");
        tree.apply(&["--first", count]).read().unwrap();
        assert_ne!(tree.digest(), stock);
        tree.assert_refused(tree.apply(&[]), "has the patches already");
        tree.apply(&["--reverse"]).read().unwrap();
        assert_eq!(tree.digest(), stock);
    }
}

#[test]
fn a_tree_that_does_not_fit_is_left_alone() {
    for (file, from, to, reason) in [
        ("configure", "PACKAGE_VERSION='18", "PACKAGE_VERSION='17", "needs PostgreSQL 18"),
        (AMAPI, "noerror", "missing_ok", "unknown amapi.c"),
        (
            "src/backend/tcop/postgres.c",
            "ProcessNotifyInterrupt(true)",
            "Other()",
            "reused.patch does not apply",
        ),
    ] {
        let tree = Tree::new().edit(file, from, to);
        tree.assert_refused(tree.apply(&[]), reason);

        let cache = tempfile::tempdir().unwrap();
        let mut build = xtask::process::cargo();
        build
            .args(["xtask", "build", "--source"])
            .arg(tree.0.path())
            .env("PG_AMAPI_CACHE", cache.path());
        tree.assert_refused(build, reason);
    }
}

#[test]
fn a_tarball_with_a_bad_checksum_is_refused() {
    let tree = Tree::new();
    fs::write(tree.path("pg.tar.bz2"), "damaged").unwrap();
    fs::write(tree.path("pg.tar.bz2.sha256"), "0123  pg.tar.bz2\n").unwrap();
    let mut build = xtask::process::cargo();
    build.args(["xtask", "build", "--source"]).arg(tree.path("pg.tar.bz2"));
    tree.assert_refused(build, "bad checksum");
}

#[test]
fn another_system_is_refused_by_name() {
    let tree = Tree::new();
    fs::write(tree.path("uname"), "#!/bin/sh\necho FreeBSD\n").unwrap();
    fs::set_permissions(tree.path("uname"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut apply = tree.apply(&[]);
    apply.env("PATH", format!("{}:{}", tree.0.path().display(), std::env::var("PATH").unwrap()));
    tree.assert_refused(apply, "Linux only, not FreeBSD");
}
