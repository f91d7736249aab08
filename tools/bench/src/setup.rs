//! A user's set-up: a script for psql, or one of pg_dump's archives.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use postgres::Client;
use testbed::cluster::Cluster;
use testbed::process::Run;

use crate::text::read_text;

/// The benchmark's servers listen only where it can find them.
const NOT_THE_USERS: [&str; 3] = ["listen_addresses", "port", "unix_socket_directories"];

/// Runs the set-up on a server that is running, and leaves it as the set-up meant it to be: vacuumed,
/// analysed, restarted with any `ALTER SYSTEM`, and aimed at the database that the set-up ended in.
pub fn run(setup: &Path, cluster: &mut Cluster) -> Result<()> {
    let script = as_script(setup, cluster)?;
    let database = match psql(&script, cluster) {
        Err(error) if !missing_roles(&error.to_string()).is_empty() => {
            let roles = all_missing_roles(&script, cluster)?;
            eprintln!("==> starting again with the roles that the setup names: {roles:?}");
            cluster.start_afresh()?;
            let mut session = cluster.connect()?;
            for role in roles {
                session.batch_execute(&format!("create role \"{}\"", role.replace('"', "\"\"")))?;
            }
            psql(&script, cluster)
        }
        other => other,
    };
    cluster.database = database.context("the setup SQL failed")?;
    vacuum(cluster)?;
    apply_alter_system(cluster)
}

/// Vacuums and analyses every database.
pub fn vacuum(cluster: &Cluster) -> Result<()> {
    let mut vacuumdb = cluster.client("vacuumdb");
    vacuumdb
        .env("PGOPTIONS", "-c role=none")
        .args(["--all", "--analyze", "--quiet"])
        .read()
        .map(drop)
}

/// A session with all privileges, though the set-up may have given new sessions a role.
pub fn superuser(cluster: &Cluster) -> Result<Client> {
    let mut session = cluster.connect()?;
    session.batch_execute("set role none")?;
    Ok(session)
}

/// A file that psql can read. The user's own is used where possible, so that `\ir` works.
fn as_script(setup: &Path, cluster: &Cluster) -> Result<PathBuf> {
    let copy = cluster.dir().join("setup.sql");
    let pg_restore = || cluster.client("pg_restore");
    let mut start = Vec::new();
    if !setup.is_dir() {
        File::open(setup)?.take(5).read_to_end(&mut start)?;
    }
    if setup.is_dir() || start == b"PGDMP" || pg_restore().arg("--list").arg(setup).read().is_ok() {
        pg_restore().arg("--file").arg(&copy).arg(setup).read()?;
    } else if start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff") {
        fs::write(&copy, read_text(setup)?)?;
    } else {
        return Ok(setup.into());
    }
    Ok(copy)
}

fn psql_command(script: &Path, cluster: &Cluster) -> Command {
    let mut psql = cluster.client("psql");
    psql.env("PGCLIENTENCODING", "UTF8").args(["--no-psqlrc", "--quiet", "--file"]).arg(script);
    psql
}

/// Returns the database that the script ends in.
fn psql(script: &Path, cluster: &Cluster) -> Result<String> {
    let mut psql = psql_command(script, cluster);
    let output = psql
        .args(["--set=ON_ERROR_STOP=1", "--command=\\echo", "--command=\\echo :DBNAME"])
        .read()?;
    Ok(output.lines().last().unwrap_or("postgres").into())
}

/// A dump names its owners and grantees, but does not create them. A run that goes on past errors
/// finds them all.
fn all_missing_roles(script: &Path, cluster: &mut Cluster) -> Result<BTreeSet<String>> {
    cluster.start_afresh()?;
    let before = cluster.log()?.len();
    // Any other error shows again in the run that counts.
    let _ = psql_command(script, cluster).read();
    Ok(missing_roles(&cluster.log()?[before..]))
}

fn missing_roles(messages: &str) -> BTreeSet<String> {
    let name = |line: &str| {
        Some(line.split_once("ERROR:  role \"")?.1.rsplit_once("\" does not exist")?.0.to_owned())
    };
    messages.lines().filter_map(name).collect()
}

/// The benchmark's own settings are on the command line, and would win.
fn apply_alter_system(cluster: &mut Cluster) -> Result<()> {
    let sql =
        "select name, setting from pg_file_settings where sourcefile like '%/postgresql.auto.conf'";
    for row in superuser(cluster)?.query(sql, &[])? {
        let (name, value): (&str, &str) = (row.get(0), row.get(1));
        if NOT_THE_USERS.contains(&name) {
            eprintln!("warning: ignoring the setup's {name}, since the server must stay private");
        } else {
            cluster.set(name, value);
        }
    }
    cluster.stop();
    cluster.start().context("with the setup's ALTER SYSTEM")
}

/// Checks one of `--set`'s arguments.
pub fn setting(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    let name = name.to_lowercase().replace('-', "_");
    anyhow::ensure!(
        !NOT_THE_USERS.contains(&&*name),
        "the servers listen only on a private socket"
    );
    Ok((name, value.into()))
}
