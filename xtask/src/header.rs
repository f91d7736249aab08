//! `cargo xtask header`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use testbed::cache::Cache;
use testbed::process::Run;
use testbed::project_dir;

use crate::cargo_for_stock;

/// Has the library's build script generate the header, and copies it to `include`.
pub fn command(cache: &Cache) -> Result<()> {
    let messages = cargo_for_stock(cache)?
        .args(["check", "--locked", "--message-format=json-render-diagnostics"])
        .read()?;
    let header = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .filter_map(|message| Some(Path::new(message["out_dir"].as_str()?).join("pg_amapi.h")))
        .find(|header| header.exists());
    fs::copy(
        header.context("the build script wrote no header")?,
        project_dir().join("include/pg_amapi.h"),
    )?;
    Ok(())
}
