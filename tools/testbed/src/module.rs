//! Building the loadable module for a server.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::cluster::Cluster;
use crate::process::{Run, make};
use crate::project_dir;

/// The command that builds the loadable module for the server at `prefix` and installs it there.
pub fn install(prefix: &Path) -> Command {
    let mut make = make(&project_dir().join("crates/module"));
    make.arg("install").env("PG_CONFIG", prefix.join("bin/pg_config"));
    make.env("CARGO_TARGET_DIR", crate::target_dir());
    make
}

/// Builds the module for the cluster's install, and has the next start preload it from the
/// cluster's own directory.
pub fn preload(cluster: &mut Cluster) -> Result<()> {
    let staging = cluster.dir().join("module");
    install(&cluster.prefix).env("DESTDIR", &staging).read()?;
    let find = |name: &str| {
        let mut files = walkdir::WalkDir::new(&staging).into_iter().flatten();
        files
            .find(|file| file.file_name() == name)
            .map(walkdir::DirEntry::into_path)
            .context("the module is incomplete")
    };
    let (library, control) = (find("pg_amapi.so")?, find("pg_amapi.control")?);
    let share = control.ancestors().nth(2).unwrap_or(&staging);
    cluster.settings.extend([
        format!("dynamic_library_path={}:$libdir", library.parent().unwrap_or(&staging).display()),
        "shared_preload_libraries=pg_amapi".into(),
    ]);
    // An older server finds the extension's SQL only in its own install.
    if cluster
        .client("postgres")
        .arg("--describe-config")
        .read()?
        .contains("extension_control_path")
    {
        cluster.settings.push(format!("extension_control_path={}:$system", share.display()));
    }
    Ok(())
}
