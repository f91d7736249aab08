//! The directory outside the checkout that holds downloads, builds and logs.

use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::process::{Log, pause};

/// The cache. All that is in it can be made again.
pub struct Cache(PathBuf);

impl Cache {
    /// Opens `$PG_AMAPI_CACHE` or the default place, creating it if need be.
    pub fn open() -> Result<Self> {
        let dir = pg_amapi_headers::cache_dir().map_err(anyhow::Error::from_boxed)?;
        let plain = |byte: &u8| {
            !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte)
        };
        ensure!(
            dir.as_os_str().as_bytes().iter().all(plain),
            "PostgreSQL's makefiles cannot build under {dir:?}, because the path has a space or \
             a shell character; set PG_AMAPI_CACHE to a directory without one"
        );
        Ok(Self(dir))
    }

    /// A directory in the cache, created if need be.
    pub fn dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.0.join(name);
        fs::create_dir_all(&dir).with_context(|| format!("could not create {}", dir.display()))?;
        Ok(dir)
    }

    /// The file or directory `name` in the cache's directory `dir`. If that is not there yet, `make` makes
    /// it in a scratch directory and returns its path, so that it appears only when complete.
    pub fn once(
        &self,
        dir: &str,
        name: &str,
        make: impl FnOnce(&Path) -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        let dir = self.dir(dir)?;
        let (_lock, path) = (lock(&dir)?, dir.join(name));
        if !path.exists() {
            fs::rename(make(tempfile::tempdir_in(&dir)?.path())?, &path)?;
        }
        Ok(path)
    }

    /// A fresh log.
    pub fn log(&self, name: &str) -> Result<Log> {
        Log::create(self.dir("logs")?.join(format!("{name}.log")))
    }
}

/// Keeps other runs out of `dir` until the result is dropped.
pub fn lock(dir: &Path) -> Result<File> {
    let file = File::create(dir.join("lock"))
        .with_context(|| format!("could not lock {}", dir.display()))?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(fs::TryLockError::Error(error)) => return Err(error.into()),
            Err(fs::TryLockError::WouldBlock) => pause(Duration::from_millis(200))?,
        }
        if !std::mem::replace(&mut told, true) {
            eprintln!("==> waiting for another run that uses {}", dir.display());
        }
    }
}

/// Removes one of our own directories, if it is there.
pub fn discard(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("could not remove {}", dir.display())),
    }
}

/// A digest of all that affects a cached result.
#[derive(Default)]
pub struct Key(Sha256);

impl Key {
    /// Adds one value.
    pub fn add(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(value.as_ref().len().to_le_bytes());
        self.0.update(value);
        self
    }

    /// Adds the environment variables of these names.
    pub fn add_env(&mut self, names: &[&str]) -> &mut Self {
        for name in names {
            self.add(format!("{name}={:?}", env::var_os(name)));
        }
        self
    }

    /// Adds the names and contents of the files at or under `path`, except git's own.
    pub fn add_files(&mut self, path: &Path) -> Result<&mut Self> {
        let walk = WalkDir::new(path).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
            let path_in_tree = entry?.into_path();
            if path_in_tree.is_file() {
                let content = fs::read(&path_in_tree)
                    .with_context(|| format!("could not read {}", path_in_tree.display()))?;
                self.add(path_in_tree.strip_prefix(path)?.as_os_str().as_bytes()).add(content);
            }
        }
        Ok(self)
    }

    /// The digest, short enough for a directory name.
    pub fn name(&self) -> String {
        format!("{:x}", self.0.clone().finalize())[..16].to_owned()
    }
}
