//! A user's extension, built from its source with PGXS.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::process::{Run, copy_tree, make};

/// An extension's files, which every PostgreSQL 18 of ours can use.
pub struct Extension {
    /// The `DESTDIR` of its `make install`.
    files: TempDir,
    directories: [String; 2],
}

impl Extension {
    /// Builds a copy of the source for the server at `prefix`. Neither of those is written to.
    pub fn build(source: &Path, prefix: &Path) -> Result<Self> {
        ensure!(source.join("Makefile").is_file(), "{} has no Makefile", source.display());
        let (copy, files) = (tempfile::tempdir()?, tempfile::tempdir()?);
        copy_tree(source, copy.path())?;
        let (mut make, pg_config) = (make(copy.path()), prefix.join("bin/pg_config"));
        for (name, path) in [("PG_CONFIG=", &*pg_config), ("DESTDIR=", files.path())] {
            let mut variable = OsString::from(name);
            variable.push(path);
            make.arg(variable);
        }
        let built = make.args(["USE_PGXS=1", "install"]).read();
        built.with_context(|| format!("could not build {}", source.display()))?;
        Ok(Self { files, directories: directories(prefix)? })
    }

    /// Has the cluster find it from its next start on.
    pub fn provide(&self, cluster: &mut Cluster) -> Result<()> {
        let dir = cluster.dir().join("extensions");
        let is_first = !dir.exists();
        copy_tree(self.files.path(), &dir)?;
        crate::user::hand_over(&dir)?;
        if is_first {
            let (dir, [lib, share]) = (dir.display(), &self.directories);
            cluster.set("dynamic_library_path", &format!("{dir}{lib}:$libdir"));
            cluster.set("extension_control_path", &format!("{dir}{share}:$system"));
        }
        Ok(())
    }
}

/// The `pkglibdir` and `sharedir` of the server at `prefix`, in which `make install` puts an extension below its `DESTDIR`.
pub(crate) fn directories(prefix: &Path) -> Result<[String; 2]> {
    let pg_config = prefix.join("bin/pg_config");
    let ask = |option| Command::new(&pg_config).arg(option).read().map(|it| it.trim().into());
    Ok([ask("--pkglibdir")?, ask("--sharedir")?])
}
