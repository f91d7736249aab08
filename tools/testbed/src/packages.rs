//! The system packages that the commands need, installed where that is allowed.

use std::process::Command;

use anyhow::{Result, bail};

use crate::cache::{Cache, lock};
use crate::process::Run;

/// Debian's packages for building PostgreSQL and the library.
pub const BUILD: &[&str] = &[
    "binutils",
    "bison",
    "bzip2",
    "ca-certificates",
    "curl",
    "flex",
    "gcc",
    "libc6-dev",
    "libclang-dev",
    "libicu-dev",
    "libreadline-dev",
    "make",
    "patch",
    "perl",
    "pkg-config",
    "zlib1g-dev",
];

/// Installs those of Debian's `packages` that are missing, or says how to.
///
/// On other systems this does nothing, and `configure` names what it lacks.
pub fn require(cache: &Cache, packages: &[&str]) -> Result<()> {
    if which::which("dpkg-query").is_err() || which::which("apt-get").is_err() {
        return Ok(());
    }
    let known = Command::new("dpkg-query")
        .args(["--show", "--showformat=${db:Status-Status},${Package}, ${Provides}\n"])
        .read()?;
    let installed: Vec<_> = known
        .lines()
        .filter_map(|line| line.strip_prefix("installed,"))
        .flat_map(|names| names.split(',').filter_map(|name| name.split_whitespace().next()))
        .collect();
    let missing: Vec<_> =
        packages.iter().copied().filter(|name| !installed.contains(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }

    let list = missing.join(" ");
    let root = nix::unistd::geteuid().is_root();
    if !root && Command::new("sudo").args(["-n", "true"]).read().is_err() {
        bail!(
            "some packages are missing. Install them with:\n  \
             sudo apt-get update && sudo apt-get install --no-install-recommends {list}"
        );
    }
    let apt_get = || {
        let mut command = as_root();
        // A new machine is often busy with upgrades of its own.
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-oDPkg::Lock::Timeout=600"]);
        command
    };
    // apt fails if another run of ours is using it.
    let _lock = lock(&cache.dir("logs")?)?;
    let log = cache.log("apt")?;
    log.step("updating the package lists", apt_get().arg("update"))?;
    log.step(
        &format!("installing {list}"),
        apt_get().args(["install", "-y", "--no-install-recommends"]).args(missing),
    )
}

/// Runs its arguments as root.
pub fn as_root() -> Command {
    Command::new(if nix::unistd::geteuid().is_root() { "env" } else { "sudo" })
}
