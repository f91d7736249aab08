//! Applying the series, and refusing a source that it does not fit.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use testbed::cache::Key;
use testbed::process::{Run, copy_tree};
use testbed::{project_dir, series};

use crate::harness::given;

const AMAPI: &str = "src/backend/access/index/amapi.c";

/// The rows of `pg-patch/upstream`: a patch, the Rust file to review, a file and a function.
fn guarded() -> Vec<[String; 4]> {
    let (mut patch, mut review, mut rows) = ("", "", Vec::new());
    let list = fs::read_to_string(project_dir().join("pg-patch/upstream")).unwrap();
    for line in list.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["patch", name, _] => patch = name,
            ["review", file] => review = file,
            [file, function, ..] if file != "#" => {
                rows.push([patch, review, file, function].map(String::from))
            }
            _ => {}
        }
    }
    rows
}

/// The real files that the series reads or changes, under a path with spaces.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(tempfile::Builder::new().prefix("it's a $tree ").tempdir().unwrap());
        let changed = series::all().unwrap().into_iter().flat_map(|patch| patch.files().unwrap());
        let read = guarded().into_iter().map(|[_, _, file, _]| file);
        for file in changed.chain(read).chain(["configure", AMAPI].map(String::from)) {
            let file = &file;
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

    /// What the tree's makefile runs for the library.
    fn build(&self) -> Command {
        let mut build = Command::new(project_dir().join("pg-patch/build-object"));
        build.args([self.path("object"), self.path("depfile"), self.path(""), self.path("")]);
        build
    }

    /// Applies one patch without `apply`.
    fn patch(&self, patch: &series::Patch) {
        let mut command = Command::new("patch");
        command.args(["-p1", "--no-backup-if-mismatch", "-d"]).arg(self.0.path());
        command.arg("-i").arg(&patch.path).read().unwrap();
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
    for count in 1..=series::all().unwrap().len() {
        let count = &count.to_string();
        tree.assert_refused(tree.apply(&["--reverse"]), "does not have the patches");
        tree.apply(&["--first", count]).read().unwrap();
        assert_ne!(tree.digest(), stock);
        tree.assert_refused(tree.apply(&[]), "has the patches already");
        tree.apply(&["--reverse"]).read().unwrap();
        assert_eq!(tree.digest(), stock);
    }
}

#[test]
fn any_later_patch_can_be_left_out() {
    let (tree, all) = (Tree::new(), series::all().unwrap());
    let stock = tree.digest();
    let mut seen = std::collections::HashSet::new();
    for patch in &all[1..] {
        series::Selection::without(patch).unwrap().apply().arg(tree.0.path()).read().unwrap();
        assert!(seen.insert(tree.digest()), "{}", patch.name);
        tree.apply(&["--reverse"]).read().unwrap();
        assert_eq!(tree.digest(), stock);
    }
    tree.assert_refused(
        tree.apply(&["--without", "pruning_fixes"]),
        "prune_early needs pruning_fixes",
    );
    let names: Vec<_> =
        series::Selection::first(8).patches().unwrap().into_iter().map(|it| it.name).collect();
    assert_eq!(names[7..], ["prune_early", "pruning_fixes"]);
    tree.assert_refused(tree.apply(&["--without", "core"]), "every other patch needs core");
    tree.assert_refused(
        tree.apply(&["--without", "keep"]),
        "the names are core relcache keep_memory",
    );
}

#[test]
fn reverse_takes_out_what_another_release_applied() {
    let tree = Tree::new();
    let stock = tree.digest();
    let other = tempfile::tempdir().unwrap();
    copy_tree(&project_dir().join("pg-patch"), other.path()).unwrap();
    // It declares no function, and does not even mention us.
    let extra = "Patch-name: extra\n--- /dev/null\n+++ b/src/extra.c\n@@ -0,0 +1 @@\n+int extra;\n";
    fs::write(other.path().join("0099-extra.patch"), extra).unwrap();
    let mut apply = Command::new("sh");
    apply.arg(other.path().join("apply")).arg(tree.0.path()).read().unwrap();
    assert!(tree.path("src/extra.c").exists());
    tree.apply(&["--reverse"]).read().unwrap();
    assert_eq!(tree.digest(), stock);
}

#[test]
fn reverse_needs_no_record_of_this_releases_patches() {
    let (tree, all) = (Tree::new(), series::all().unwrap());
    let stock = tree.digest();
    for patches in [&all[..], &all[..2]] {
        patches.iter().for_each(|patch| tree.patch(patch));
        tree.apply(&["--reverse"]).read().unwrap();
        assert_eq!(tree.digest(), stock);
    }
    all.iter().for_each(|patch| tree.patch(patch));
    let tree =
        tree.edit("src/backend/executor/execMain.c", "pg_amapi_keep_memory_", "pg_amapi_mine_");
    tree.assert_refused(tree.apply(&["--reverse"]), "not this release's");
}

#[test]
fn a_tree_that_does_not_fit_is_left_alone() {
    for (file, from, to, reason) in [
        ("configure", "PACKAGE_VERSION='18", "PACKAGE_VERSION='17", "needs PostgreSQL 18"),
        (AMAPI, "noerror", "missing_ok", "unknown amapi.c"),
        (AMAPI, "noerror", "missing_ok", "docs/hacking.md"),
        (
            "src/backend/commands/vacuum.c",
            "Always check for interrupts",
            "Other()",
            "keep_memory.patch does not apply",
        ),
    ] {
        let tree = Tree::new().edit(file, from, to);
        tree.assert_refused(tree.apply(&[]), reason);

        let cache = tempfile::tempdir().unwrap();
        let mut build = testbed::process::cargo();
        build
            .args(["xtask", "build", "--source"])
            .arg(tree.0.path())
            .env("PG_AMAPI_CACHE", cache.path());
        tree.assert_refused(build, reason);
    }
}

#[test]
fn a_change_to_any_guarded_function_is_named_with_its_rust_file() {
    let (mut tree, rows) = (Tree::new(), guarded());
    for [_, review, file, function] in &rows {
        assert!(project_dir().join(review).is_file(), "{review}");
        tree = tree.edit(file, &format!("\n{function}("), &format!("\n{function}(int more, "));
    }
    let error = String::from_utf8(tree.apply(&[]).output().unwrap().stderr).unwrap();
    for [_, review, file, function] in &rows {
        let named = |line: &str| {
            line.starts_with(&format!("  {function} in {file},")) && line.ends_with(review)
        };
        assert!(error.lines().any(named), "{function}: {error}");
    }
    assert!(
        rows.len() > 50 && !error.contains("--without"),
        "the core cannot be left out: {error}"
    );
}

#[test]
fn a_changed_function_stops_only_the_patch_that_needs_it() {
    let alter =
        |tree: Tree| tree.edit("src/backend/access/nbtree/nbtree.c", "so->markItemIndex = -1;", "");
    let tree = alter(Tree::new());
    tree.assert_refused(tree.apply(&[]), "btrescan in src/backend/access/nbtree/nbtree.c");
    tree.assert_refused(tree.apply(&[]), "`pg-patch/apply --without lazy_scans TREE`");
    tree.apply(&["--without", "lazy_scans"]).read().unwrap();

    // The same stops the build of a tree that is updated after it was patched.
    let tree = Tree::new();
    tree.apply(&[]).read().unwrap();
    let tree = alter(tree);
    tree.assert_refused(tree.build(), "review src/lazy_scans/server/spare.rs");
    tree.apply(&["--reverse"]).read().unwrap();
}

#[test]
fn another_releases_patches_stop_the_build_and_can_be_replaced() {
    let tree = Tree::new();
    tree.apply(&[]).read().unwrap();
    let (ours, theirs) = (concat!("RELEASE \"", env!("CARGO_PKG_VERSION")), "RELEASE \"0.3.0");
    let copy =
        Path::new("pg_amapi.applied").join(series::all().unwrap()[0].path.file_name().unwrap());
    let tree = tree.edit("src/include/utils/pg_amapi_hooks.h", ours, theirs);
    let tree = tree.edit(copy.to_str().unwrap(), ours, theirs);
    tree.assert_refused(
        tree.build(),
        "Run `pg-patch/apply --reverse TREE` and then `pg-patch/apply TREE`",
    );
    tree.apply(&["--reverse"]).read().unwrap();
    tree.apply(&[]).read().unwrap();
    Command::new(project_dir().join("pg-patch/check-tree")).arg(tree.path("")).read().unwrap();
}

#[test]
fn a_tarball_with_a_bad_checksum_is_refused() {
    let tree = Tree::new();
    fs::write(tree.path("pg.tar.bz2"), "damaged").unwrap();
    fs::write(tree.path("pg.tar.bz2.sha256"), "0123  pg.tar.bz2\n").unwrap();
    let mut build = testbed::process::cargo();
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

#[test]
fn prune_early_does_not_build_without_the_fixes() {
    let tree = Tree::new();
    let is_wanted = |patch: &series::Patch| ["core", "prune_early"].contains(&&*patch.name);
    series::all().unwrap().into_iter().filter(is_wanted).for_each(|patch| tree.patch(&patch));
    tree.assert_refused(tree.build(), "has the patch prune_early without pruning_fixes");
}
