//! Making room in the cache.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::build::current_install_name;
use crate::cache::{Cache, discard, lock};

/// Removes the patched installs that the checkout no longer gives, or with `all` every build and
/// download. A directory that a program runs from, or that holds a cluster, stays.
pub fn prune(cache: &Cache, all: bool) -> Result<()> {
    let current = current_install_name()?;
    let mut freed = 0;
    for recipe in subdirectories(&cache.dir("builds")?)? {
        let _lock = lock(&recipe)?;
        if all {
            fs::write(recipe.join("work.series"), "")?;
        }
        for dir in subdirectories(&recipe)? {
            let name = dir.file_name().unwrap_or_default().to_string_lossy();
            let outdated = name.starts_with("patched-") && !name.starts_with(&current);
            let ours = name.starts_with("patched-") || OURS.contains(&&*name);
            if outdated || (all && ours) {
                freed += remove(&dir)?;
            }
        }
    }
    if all {
        for name in ["source", "conda", "containers", "logs"] {
            freed += remove(&cache.dir(name)?)?;
        }
    }
    println!("freed {} MB", freed >> 20);
    Ok(())
}

/// What a recipe's directory holds beside the patched installs.
const OURS: [&str; 5] = ["base", "base.partial", "staging", "stock", "work"];

fn subdirectories(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(dir).min_depth(1).max_depth(1).sort_by_file_name();
    let entries = entries.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(entries.into_iter().filter(|it| it.file_type().is_dir()).map(|it| it.into_path()).collect())
}

/// Returns the bytes freed.
fn remove(dir: &Path) -> Result<u64> {
    let files: Vec<_> = WalkDir::new(dir).into_iter().flatten().collect();
    let real_path = dir.canonicalize()?;
    let mut programs = procfs::process::all_processes()?.flatten().flat_map(|it| it.exe());
    let objection = if files.iter().any(|file| file.file_name() == "PG_VERSION") {
        "it holds a data directory"
    } else if programs.any(|program| program.starts_with(&real_path)) {
        "a program is running from it"
    } else {
        let bytes = files.iter().flat_map(|file| file.metadata()).map(|it| it.len()).sum();
        println!("removing {}", dir.display());
        return discard(dir).map(|()| bytes);
    };
    println!("keeping {}: {objection}", dir.display());
    Ok(0)
}
