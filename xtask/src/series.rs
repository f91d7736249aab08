//! `cargo xtask series`: the patches as commits on a scratch tree, and back.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::cache::Cache;
use testbed::process::Run;
use testbed::series::{self, Patch};
use testbed::source::{self, Source};
use testbed::{packages, project_dir};

/// The tag on unpatched PostgreSQL in a scratch tree.
const STOCK: &str = "stock";
/// The author of every patch, so that no one's own git identity makes the files differ.
const AUTHOR: &str = "pg_amapi";
const ADDRESS: &str = "pg_amapi@example.invalid";

/// What to do with the series.
#[derive(clap::Subcommand)]
pub enum Action {
    /// Make a git repository of PostgreSQL with one commit for each patch
    Checkout {
        /// A directory that does not exist yet
        dir: PathBuf,
        /// Your own PostgreSQL 18 tarball or source tree, which is left untouched
        #[arg(long, value_name = "PATH")]
        source: Option<PathBuf>,
    },
    /// Write that repository's commits back to pg-patch
    Save {
        /// The directory that `checkout` made
        dir: PathBuf,
    },
    /// Check that the patches are as `save` writes them, and that each stands alone
    Check,
}

pub fn command(cache: &Cache, action: &Action) -> Result<()> {
    match action {
        Action::Checkout { dir, source } => {
            ensure!(!dir.exists(), "{} exists; give a new directory", dir.display());
            unpack(cache, source.as_deref(), dir)?;
            commit_series(dir, &[".".into()])?;
            println!(
                "Edit the commits in {}, then run `cargo xtask series save` on it.",
                dir.display()
            );
            Ok(())
        }
        Action::Save { dir } => save(dir),
        Action::Check => check(cache),
    }
}

fn save(tree: &Path) -> Result<()> {
    let tagged = git(tree).args(["rev-parse", "--verify", STOCK]).read();
    tagged
        .with_context(|| format!("{} is not from `cargo xtask series checkout`", tree.display()))?;
    let changes = git(tree).args(["status", "--short", "--untracked-files=no"]).read()?;
    ensure!(
        changes.is_empty(),
        "{} has changes that are not committed:\n{changes}",
        tree.display()
    );
    let branch = git(tree).args(["branch", "--show-current"]).read()?;
    let applying = tree.join(".git/rebase-apply").exists();
    ensure!(
        !branch.is_empty() && !applying,
        "finish git's rebase or am in {} first",
        tree.display()
    );

    let patches = format(tree)?;
    ensure!(!patches.is_empty(), "{} has no commit after the tag {STOCK}", tree.display());
    series::all()?.iter().try_for_each(|patch| fs::remove_file(&patch.path))?;
    for (file, text) in patches {
        fs::write(project_dir().join("pg-patch").join(&file), text)?;
        println!("pg-patch/{file}");
    }
    Ok(())
}

/// Fails if a patch was edited by hand, or needs another than the first.
pub fn check(cache: &Cache) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (tree, all) = (scratch.path().join("tree"), series::all()?);
    unpack(cache, None, &tree)?;
    let mut files = all.iter().map(Patch::files).collect::<Result<Vec<_>>>()?.concat();
    files.retain(|file| tree.join(file).exists());
    commit_series(&tree, &files)?;

    // Another minor release moves the hunks, and that is not the series' fault.
    let pinned = source::version(&tree)? == source::RELEASE;
    let lines = |text: &str| -> Vec<String> {
        let counts =
            |line: &&str| pinned || !(line.starts_with("@@ ") || line.starts_with("index "));
        text.lines().filter(counts).map(String::from).collect()
    };
    for (patch, (file, text)) in all.iter().zip(format(&tree)?) {
        ensure!(
            patch.path.ends_with(file) && lines(&fs::read_to_string(&patch.path)?) == lines(&text),
            "{} has drifted; write it with `cargo xtask series checkout` and `save`",
            patch.path.display()
        );
    }

    for patch in &all[1..] {
        let others = all.iter().filter(|&other| other != patch).collect();
        for (patches, what) in
            [(vec![&all[0], patch], "needs another"), (others, "is needed by another")]
        {
            git(&tree).args(["reset", "--hard", STOCK]).read()?;
            let applied = git(&tree).arg("am").args(patches.iter().map(|it| &it.path)).read();
            applied.with_context(|| format!("the patch {} {what} to apply", patch.name))?;
        }
    }
    Ok(())
}

fn unpack(cache: &Cache, given: Option<&Path>, to: &Path) -> Result<()> {
    packages::require(cache, &["bzip2", "ca-certificates", "curl", "git"])?;
    Source::get(cache, given)?.unpack(to, &cache.log("series")?)
}

/// Commits `files` as stock, and then each patch.
fn commit_series(tree: &Path, files: &[String]) -> Result<()> {
    git(tree).args(["init", "--initial-branch=series"]).read()?;
    git(tree).args(["add", "--force", "--"]).args(files).read()?;
    git(tree).args(["commit", "--quiet", "--message=PostgreSQL"]).read()?;
    git(tree).args(["tag", STOCK]).read()?;
    let applied = git(tree).arg("am").args(series::all()?.iter().map(|it| &it.path)).read();
    applied.map(drop).context("a patch does not apply; docs/hacking.md says how to go on")
}

/// The file name and text of each commit's patch.
fn format(tree: &Path) -> Result<Vec<(String, String)>> {
    let out = tempfile::tempdir()?;
    let options = ["--zero-commit", "--no-signature", "--no-numbered", "--abbrev=10", STOCK, "-o"];
    let paths = git(tree).arg("format-patch").args(options).arg(out.path()).read()?;
    let patch = |(number, path): (u32, &str)| {
        let text = fs::read_to_string(path)?;
        let name = text.lines().find_map(|line| line.strip_prefix("Patch-name: "));
        let name =
            name.with_context(|| format!("commit {number} needs a line `Patch-name: NAME`"))?;
        let (before, rest) = text.split_once("\nFrom: ").context("a patch has no author")?;
        // A long author is folded over several lines.
        let (_, after) = rest.split_once("\nDate: ").context("a patch has no date")?;
        Ok((
            format!("{number:04}-{name}.patch"),
            format!("{before}\nFrom: {AUTHOR} <{ADDRESS}>\nDate: {after}"),
        ))
    };
    (1..).zip(paths.lines()).map(patch).collect()
}

/// git in `tree` and nowhere else, with none of the user's configuration.
fn git(tree: &Path) -> Command {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_DIR", ".git").current_dir(tree);
    git.args(["-c", &format!("user.name={AUTHOR}"), "-c", &format!("user.email={ADDRESS}")]);
    git
}
