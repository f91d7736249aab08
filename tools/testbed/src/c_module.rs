//! Compiling a C file into a module that a server can load.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::project_dir;

/// The shared object for `source`, a path in the project, built against the server at `prefix`.
pub fn compile(prefix: &Path, source: &str) -> Result<Vec<u8>> {
    let headers = Command::new(prefix.join("bin/pg_config")).arg("--includedir-server").read()?;
    let dir = tempfile::tempdir()?;
    let output = dir.path().join("module.so");
    // A server built on glibc before 2.26, such as conda-forge's, includes this former header.
    std::fs::write(dir.path().join("xlocale.h"), "#include <locale.h>\n")?;
    // The servers may be for another processor.
    Command::new(std::env::var_os("TEST_CC").unwrap_or("cc".into()))
        .current_dir(project_dir())
        .args([
            "-O2",
            "-Wall",
            "-Werror",
            "-D_GNU_SOURCE",
            "-fno-strict-aliasing",
            "-fwrapv",
            "-fPIC",
            "-shared",
        ])
        .args(["-idirafter".as_ref(), dir.path()])
        .args(["-Iinclude", "-I", &headers, source, "-o"])
        .arg(&output)
        .read()?;
    Ok(std::fs::read(output)?)
}
