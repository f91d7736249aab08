//! The user and the environment that PostgreSQL's programs run with.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use nix::unistd::{User, geteuid};

use crate::process::Run;

/// Removes what would aim a program elsewhere, tune its malloc or translate its output.
pub fn clean_env(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars_os() {
        if ["PG", "MALLOC_", "GLIBC_TUNABLES"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command.env("LC_ALL", "C")
}

/// The user that runs servers in root's place, since they refuse to run as root.
fn stand_in() -> Result<Option<User>> {
    if !geteuid().is_root() {
        return Ok(None);
    }
    User::from_name("nobody")?.context("there is no user nobody to run the server as").map(Some)
}

/// Has `command` run in `home`, and not as root.
pub fn unprivileged<'a>(command: &'a mut Command, home: &Path) -> Result<&'a mut Command> {
    if let Some(user) = stand_in()? {
        command
            .uid(user.uid.as_raw())
            .gid(user.gid.as_raw())
            .env("USER", &user.name)
            .env("LOGNAME", &user.name);
    }
    Ok(command.current_dir(home).env("HOME", home))
}

/// Gives a scratch directory to the user of [`unprivileged`].
pub fn hand_over(dir: &Path) -> Result<()> {
    if let Some(user) = stand_in()? {
        Command::new("chown")
            .arg("-hR")
            .arg(format!("{}:{}", user.uid, user.gid))
            .arg(dir)
            .read()?;
    }
    Ok(())
}
