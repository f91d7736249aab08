//! Building the loadable module for a server.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::cluster::Cluster;
use crate::extension::directories;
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
    let (staging, [lib, share]) = (staging.display(), directories(&cluster.prefix)?);
    cluster.settings.extend([
        format!("dynamic_library_path={staging}{lib}:$libdir"),
        "shared_preload_libraries=pg_amapi".into(),
    ]);
    // An older server finds the extension's SQL only in its own install.
    if cluster
        .client("postgres")
        .arg("--describe-config")
        .read()?
        .contains("extension_control_path")
    {
        cluster.settings.push(format!("extension_control_path={staging}{share}:$system"));
    }
    Ok(())
}
