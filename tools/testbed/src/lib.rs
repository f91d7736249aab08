//! The source, builds, clusters and processes that tests and benchmarks share.

use std::path::{Path, PathBuf};

pub mod build;
pub mod c_module;
pub mod cache;
pub mod cluster;
pub mod extension;
pub mod faults;
mod initdb;
pub mod kernel;
mod libraries;
pub mod mirror;
pub mod module;
pub mod packages;
pub mod pgaudit;
pub mod podman;
pub mod process;
pub mod prune;
pub mod series;
pub mod source;
pub mod user;

/// The top of the checkout.
pub fn project_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is inside the project")
}

/// Where cargo builds.
pub fn target_dir() -> PathBuf {
    project_dir().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
