//! Files from the machine's own apt mirrors, through private lists that leave its apt state alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::cache::Cache;
use crate::process::Run;

const NEWEST_SUITES: [&str; 4] = ["forky", "sid", "testing", "stable"];

/// The addresses of the mirrors.
pub fn all() -> Result<Vec<String>> {
    let targets = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
        .read()?;
    let mut mirrors: Vec<_> =
        targets.lines().filter(|uri| !uri.contains("security")).map(String::from).collect();
    mirrors.sort_unstable();
    mirrors.dedup();
    Ok(mirrors)
}

/// Downloads one of Debian's source packages, and returns its file whose name has this `ending`.
pub fn source_package(scratch: &Path, package: &str, ending: &str) -> Result<PathBuf> {
    let part = if ending.starts_with(".orig") { "--tar-only" } else { "--download-only" };
    let command = ["source", "--download-only", part, package];
    fetch(scratch, "deb-src", &NEWEST_SUITES, &command, ending)
}

/// The files of a binary package of Debian's `suite`, unpacked in the cache. Nothing is installed.
pub fn unpacked(cache: &Cache, suite: &str, package: &str) -> Result<PathBuf> {
    cache.once("source/debian", &format!("{suite}-{package}"), |scratch| {
        let file = fetch(scratch, "deb", &[suite], &["download", package], ".deb")?;
        Command::new("dpkg-deb").arg("--extract").arg(file).arg(scratch.join("root")).read()?;
        Ok(scratch.join("root"))
    })
}

fn fetch(
    scratch: &Path,
    kind: &str,
    suites: &[&str],
    command: &[&str],
    ending: &str,
) -> Result<PathBuf> {
    let mut failures = Vec::new();
    for mirror in all()? {
        for suite in suites {
            let dir = scratch.join(failures.len().to_string());
            match fetch_from(&dir, &format!("{kind} {mirror} {suite} main\n"), command, ending) {
                Ok(file) => return Ok(file),
                Err(error) => failures.push(format!("{mirror} {suite}: {error}")),
            }
        }
    }
    bail!("no apt mirror has {}:\n{}", command.last().unwrap_or(&""), failures.join("\n"))
}

fn fetch_from(dir: &Path, source: &str, command: &[&str], ending: &str) -> Result<PathBuf> {
    for name in ["lists/partial", "cache", "parts"] {
        fs::create_dir_all(dir.join(name))?;
    }
    fs::write(dir.join("sources.list"), source)?;
    fs::write(dir.join("status"), "")?;
    let apt_get = |args: &[&str]| {
        let mut apt_get = Command::new("apt-get");
        for (option, name) in [
            ("Dir::Etc::sourcelist", "sources.list"),
            ("Dir::Etc::sourceparts", "parts"),
            ("Dir::State::lists", "lists"),
            ("Dir::State::status", "status"),
            ("Dir::Cache", "cache"),
        ] {
            apt_get.arg("-o").arg(format!("{option}={}", dir.join(name).display()));
        }
        apt_get.current_dir(dir).args(args).read()
    };
    apt_get(&["update"])?;
    apt_get(command)?;
    fs::read_dir(dir)?
        .filter_map(|entry| Some(entry.ok()?.path()))
        .find(|path| path.to_string_lossy().ends_with(ending))
        .with_context(|| format!("the package has no {ending} file"))
}
