//! Getting, verifying and unpacking PostgreSQL's source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::cache::{Cache, Key, discard};
use crate::mirror;
use crate::process::{Log, Run, copy_tree, make};

/// The minor release that the series is written against.
pub const RELEASE: &str = "18.6";
const RELEASE_SHA256: &str = "555610c24d53e4316da5b7d3fc25c279d96856d5e0e23ee308c328c5fa881d9f";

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

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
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
    let checksum = cache.dir("source")?.join("postgresql-18.sha256");
    let tarball = cache.once("source", "postgresql-18.tar.bz2", |scratch| {
        eprintln!("==> downloading PostgreSQL {RELEASE}");
        let file = from_postgresql_org(scratch).or_else(|first| {
            eprintln!("==> postgresql.org did not answer; trying Debian's source package");
            mirror::source_package(scratch, "postgresql-18", ".orig.tar.bz2").with_context(|| {
                format!("could not download PostgreSQL 18; pass a tarball or tree with --source.\n{first}")
            })
        })?;
        // For another minor release, apt has checked the file against Debian's signed index.
        let pinned = [format!("-{RELEASE}.tar"), format!("_{RELEASE}.orig")];
        if pinned.iter().any(|part| file_name(&file).contains(part)) {
            verify(&file, RELEASE_SHA256)?;
        }
        fs::write(&checksum, sha256(&file)?)?;
        Ok(file)
    })?;
    verify(&tarball, &fs::read_to_string(checksum)?)?;
    Ok(tarball)
}

fn from_postgresql_org(scratch: &Path) -> Result<PathBuf> {
    let name = format!("postgresql-{RELEASE}.tar.bz2");
    let file = scratch.join(&name);
    let mut curl = Command::new("curl");
    curl.args(["--fail", "-sS", "--location", "--connect-timeout", "15"]);
    curl.arg(format!("https://ftp.postgresql.org/pub/source/v{RELEASE}/{name}"));
    curl.arg("--output").arg(&file).read()?;
    Ok(file)
}
