//! The project's commands, and the servers that its tests and benchmarks run on.

use std::path::{Path, PathBuf};

pub mod bench;
pub mod build;
pub mod c_module;
pub mod cache;
pub mod cluster;
pub mod costs;
pub mod dist;
pub mod process;
pub mod procfs;
mod source;
pub mod suite;
mod table;
mod tools;

/// The top of the checkout.
pub fn project_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the project")
}

/// Where cargo builds.
pub fn target_dir() -> PathBuf {
    project_dir().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
