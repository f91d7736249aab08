//! The server's headers as the series leaves them, which is what the library is written against.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use crate::{Headers, Result, files, out_dir};

impl Headers {
    /// The headers in which the patches declare their functions.
    pub fn of_patches(&self) -> Result<Vec<PathBuf>> {
        let each_dir = self.dirs.iter().map(|dir| files(dir, "*/pg_amapi_*.h"));
        Ok(each_dir.collect::<Result<Vec<_>>>()?.concat())
    }

    /// If these are a stock server's, puts patched copies in front of those that the series changes.
    pub fn patch(&mut self) -> Result {
        if !self.of_patches()?.is_empty() {
            return Ok(());
        }
        let (copies, diff) = (out_dir().join("patched"), out_dir().join("headers.diff"));
        let (mut text, mut names) = (String::new(), Vec::new());
        for patch in
            files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../pg-patch"), "*.patch")?
        {
            println!("cargo::rerun-if-changed={}", patch.display());
            for file in fs::read_to_string(patch)?.split("diff --git a/") {
                if let Some((name, _)) =
                    file.strip_prefix("src/include/").and_then(|it| it.split_once(' '))
                {
                    names.push(name.to_owned());
                    text += &format!("diff --git a/{file}");
                }
            }
        }
        fs::write(&diff, text)?;
        for name in &names {
            let copy = copies.join(name);
            fs::create_dir_all(copy.with_file_name(""))?;
            let stock = self.dirs.iter().find_map(|dir| fs::read(dir.join(name)).ok());
            fs::write(copy, stock.unwrap_or_default())?;
        }
        let mut patch = Command::new("patch");
        let output =
            patch.args(["-p3", "--force", "-d"]).arg(&copies).arg("-i").arg(diff).output()?;
        if !output.status.success() {
            let report = String::from_utf8_lossy(&output.stdout);
            return Err(format!(
                "the patches do not fit the headers in {:?}:\n{report}",
                self.dirs
            )
            .into());
        }
        // cargo would take a file that is newer than this run for one that has changed since.
        names
            .iter()
            .try_for_each(|name| File::open(copies.join(name))?.set_modified(UNIX_EPOCH))?;
        self.dirs.insert(0, copies);
        Ok(())
    }
}
