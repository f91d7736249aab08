//! Getting, verifying and unpacking PostgreSQL's source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use crate::cache::{Cache, Key, discard, lock};
use crate::process::{Log, Run, copy_tree, make};

/// The minor release that the series is written against.
pub const RELEASE: &str = "18.6";
const RELEASE_SHA256: &str = "555610c24d53e4316da5b7d3fc25c279d96856d5e0e23ee308c328c5fa881d9f";
const DEBIAN_SUITES: [&str; 4] = ["forky", "sid", "testing", "stable"];

/// A tarball or tree of PostgreSQL's source. It is only ever read.
pub struct Source(PathBuf);

impl Source {
    /// The user's own source if given, else a verified download.
    pub fn get(cache: &Cache, given: Option<&Path>) -> Result<Self> {
        let Some(given) = given else {
            return download(cache).map(Self);
        };
        let path =
            given.canonicalize().with_context(|| format!("could not open {}", given.display()))?;
        // postgresql.org publishes this file beside each tarball.
        let published = path.with_file_name(format!("{}.sha256", file_name(&path)));
        if published.is_file() {
            let line = fs::read_to_string(&published)?;
            verify(&path, line.split_whitespace().next().unwrap_or_default())?;
        }
        Ok(Self(path))
    }

    /// Adds the source's content to `key`.
    pub fn add_to(&self, key: &mut Key) -> Result<()> {
        key.add_files(&self.0).map(drop)
    }

    /// Puts a clean copy in the new directory `to`, and checks that it is unpatched PostgreSQL 18.
    pub fn unpack(&self, to: &Path, log: &Log) -> Result<()> {
        let source = self.0.display();
        if self.0.is_dir() {
            check_tree(&self.0).with_context(|| format!("cannot use {source}"))?;
            eprintln!("==> copying {source}");
            copy_tree(&self.0, to)?;
            Command::new("chmod").args(["-R", "u+w,a+rX"]).arg(to).read()?;
            discard(&to.join(".git")).or_else(|_| fs::remove_file(to.join(".git")))?;
            if to.join("config.status").exists() {
                log.step("cleaning the copy", make(to).arg("distclean"))?;
            }
            return Ok(());
        }
        fs::create_dir_all(to)?;
        let mut tar = Command::new("tar");
        tar.args(["--strip-components=1", "--no-same-owner", "-xf"]).arg(&self.0).arg("-C").arg(to);
        log.step(&format!("unpacking {source}"), &mut tar)?;
        check_tree(to).with_context(|| format!("cannot use {source}"))
    }
}

/// The release of a source tree, such as "18.6".
pub fn version(tree: &Path) -> Result<String> {
    let configure = fs::read_to_string(tree.join("configure")).unwrap_or_default();
    configure
        .lines()
        .find_map(|line| line.strip_prefix("PACKAGE_VERSION='")?.strip_suffix('\''))
        .filter(|_| tree.join("src/backend").is_dir())
        .map(String::from)
        .context("it is not the top of PostgreSQL's source")
}

fn check_tree(tree: &Path) -> Result<()> {
    let version = version(tree)?;
    ensure!(
        version.split(|c: char| !c.is_ascii_digit()).next() == Some("18"),
        "it is PostgreSQL {version}, and pg_amapi needs PostgreSQL 18"
    );
    ensure!(
        !tree.join("src/include/utils/pg_amapi_hooks.h").exists(),
        "it is patched already; give an unpatched tree, or run `pg-patch/apply --reverse` on it"
    );
    Ok(())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn sha256(path: &Path) -> Result<String> {
    Ok(format!("{:x}", Sha256::digest(fs::read(path)?)))
}

fn verify(tarball: &Path, expected: &str) -> Result<()> {
    let actual = sha256(tarball)?;
    ensure!(
        actual.eq_ignore_ascii_case(expected),
        "bad checksum: {} has SHA-256 {actual}, but {expected} was expected; remove it and get it again",
        tarball.display()
    );
    Ok(())
}

fn download(cache: &Cache) -> Result<PathBuf> {
    let dir = cache.dir("source")?;
    let _lock = lock(&dir)?;
    let (tarball, checksum) = (dir.join("postgresql-18.tar.bz2"), dir.join("postgresql-18.sha256"));
    if !tarball.exists() {
        let scratch = tempfile::tempdir_in(&dir)?;
        eprintln!("==> downloading PostgreSQL {RELEASE}");
        let file = from_postgresql_org(scratch.path()).or_else(|first| {
            eprintln!("==> postgresql.org did not answer; trying Debian's source package");
            debian_package(scratch.path(), "postgresql-18", ".orig.tar.bz2").with_context(|| {
                format!("could not download PostgreSQL 18; pass a tarball or tree with --source.\n{first}")
            })
        })?;
        // For another minor release, apt has checked the file against Debian's signed index.
        let pinned = [format!("-{RELEASE}.tar"), format!("_{RELEASE}.orig")];
        if pinned.iter().any(|part| file_name(&file).contains(part)) {
            verify(&file, RELEASE_SHA256)?;
        }
        fs::write(&checksum, sha256(&file)?)?;
        fs::rename(file, &tarball)?;
    }
    verify(&tarball, &fs::read_to_string(checksum)?)?;
    Ok(tarball)
}

fn from_postgresql_org(scratch: &Path) -> Result<PathBuf> {
    let name = format!("postgresql-{RELEASE}.tar.bz2");
    let file = scratch.join(&name);
    Command::new("curl")
        .args([
            "--fail",
            "--silent",
            "--show-error",
            "--location",
            "--connect-timeout",
            "15",
            "--output",
        ])
        .arg(&file)
        .arg(format!("https://ftp.postgresql.org/pub/source/v{RELEASE}/{name}"))
        .read()?;
    Ok(file)
}

/// Downloads one of Debian's source packages, and returns its file whose name has this `ending`.
///
/// This asks the machine's own apt mirrors, through private lists that leave its apt state alone.
pub fn debian_package(scratch: &Path, package: &str, ending: &str) -> Result<PathBuf> {
    let targets = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
        .read()?;
    let mut mirrors: Vec<_> = targets.lines().filter(|uri| !uri.contains("security")).collect();
    mirrors.sort_unstable();
    mirrors.dedup();

    let mut failures = Vec::new();
    for mirror in mirrors {
        for suite in DEBIAN_SUITES {
            let dir = scratch.join(failures.len().to_string());
            match from_suite(&dir, mirror, suite, package, ending) {
                Ok(file) => return Ok(file),
                Err(error) => failures.push(format!("{mirror} {suite}: {error}")),
            }
        }
    }
    bail!("no apt mirror has {package}:\n{}", failures.join("\n"))
}

fn from_suite(
    dir: &Path,
    mirror: &str,
    suite: &str,
    package: &str,
    ending: &str,
) -> Result<PathBuf> {
    for name in ["lists/partial", "cache", "parts"] {
        fs::create_dir_all(dir.join(name))?;
    }
    fs::write(dir.join("sources.list"), format!("deb-src {mirror} {suite} main\n"))?;
    let apt_get = |args: &[&str]| {
        let mut apt_get = Command::new("apt-get");
        for (option, name) in [
            ("Dir::Etc::sourcelist", "sources.list"),
            ("Dir::Etc::sourceparts", "parts"),
            ("Dir::State::lists", "lists"),
            ("Dir::Cache", "cache"),
        ] {
            apt_get.arg("-o").arg(format!("{option}={}", dir.join(name).display()));
        }
        apt_get.current_dir(dir).args(args).read()
    };
    apt_get(&["update"])?;
    let part = if ending.starts_with(".orig") { "--tar-only" } else { "--download-only" };
    apt_get(&["source", "--download-only", part, package])?;
    fs::read_dir(dir)?
        .filter_map(|entry| Some(entry.ok()?.path()))
        .find(|path| file_name(path).ends_with(ending))
        .with_context(|| format!("the source package has no {ending} file"))
}
