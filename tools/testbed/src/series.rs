//! The patch series, and choosing from it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::Run;
use crate::project_dir;

/// One patch.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    /// What `--without` calls it.
    pub name: String,
    /// Its file.
    pub path: PathBuf,
}

impl Patch {
    /// The files of PostgreSQL's that it changes or adds.
    pub fn files(&self) -> Result<Vec<String>> {
        let text = fs::read_to_string(&self.path)?;
        Ok(text.lines().filter_map(|line| line.strip_prefix("+++ b/")).map(String::from).collect())
    }
}

/// Which patches to apply. The default is all of them.
#[derive(Clone, Default, clap::Args)]
pub struct Selection {
    /// Apply only the first N patches
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    pub first: Option<u8>,
    /// Leave this patch out; may be repeated
    #[arg(long, value_name = "NAME")]
    pub without: Vec<String>,
}

impl Selection {
    /// The first `count` patches.
    pub fn first(count: usize) -> Self {
        Self { first: Some(count as u8), without: Vec::new() }
    }

    /// All but one, and any that need it.
    pub fn without(patch: &Patch) -> Result<Self> {
        let mut without = vec![patch.name.clone()];
        for other in all()? {
            if fs::read_to_string(&other.path)?
                .contains(&format!("\nPatch-needs: {}\n", patch.name))
            {
                without.push(other.name);
            }
        }
        Ok(Self { first: None, without })
    }

    /// `pg-patch/apply` with this selection.
    pub fn apply(&self) -> Command {
        let mut apply = Command::new(project_dir().join("pg-patch/apply"));
        if let Some(count) = self.first {
            apply.arg("--first").arg(count.to_string());
        }
        apply.args(self.without.iter().flat_map(|name| ["--without", name]));
        apply
    }

    /// The selected patches, in order.
    pub fn patches(&self) -> Result<Vec<Patch>> {
        if let Some(count) = self.first {
            let length = all()?.len();
            ensure!(usize::from(count) <= length, "the series has only {length} patches");
        }
        let list = self.apply().arg("--list").read()?;
        let patch = |(name, file): (&str, &str)| Patch {
            name: name.into(),
            path: project_dir().join("pg-patch").join(file),
        };
        Ok(list.lines().filter_map(|line| line.split_once('\t')).map(patch).collect())
    }
}

/// The whole series.
pub fn all() -> Result<Vec<Patch>> {
    Selection::default().patches()
}
