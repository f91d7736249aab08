//! Finds the target server's headers for the build scripts.

mod patched;
mod places;

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub use places::cache_dir;

/// A build script's result.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const HINT: &str =
    "set PG_CONFIG to the pg_config of PostgreSQL 18, or run `cargo xtask build --stock` once";

/// Runs a build script against a server of one of `majors`, and reports a failure in plain words.
pub fn build(majors: RangeInclusive<u32>, script: impl FnOnce(&mut Headers) -> Result) {
    let platform = ["CARGO_CFG_TARGET_OS", "CARGO_CFG_TARGET_POINTER_WIDTH", "TARGET"].map(var);
    let result = check_platform(&platform[0], &platform[1], &platform[2])
        .and_then(|()| script(&mut Headers::find()?.require(majors)?));
    if let Err(error) = result {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

/// Where a build script writes.
pub fn out_dir() -> PathBuf {
    var("OUT_DIR").into()
}

/// The files under `dir` that match the glob `pattern`, in order.
pub fn files(dir: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let dir = glob::Pattern::escape(dir.to_str().ok_or(format!("{dir:?} is not UTF-8"))?);
    Ok(glob::glob(&format!("{dir}/{pattern}"))?.flatten().collect())
}

/// A server's include directories and preprocessor flags.
pub struct Headers {
    /// The directories.
    pub dirs: Vec<PathBuf>,
    flags: Vec<String>,
}

impl Headers {
    /// The C compiler, with warnings as errors.
    pub fn cc(&self) -> cc::Build {
        let mut cc = cc::Build::new();
        cc.flags(self.args()).flags(["-fno-strict-aliasing", "-fwrapv"]);
        // -Wextra objects to PG_TRY.
        cc.warnings(true).extra_warnings(false).warnings_into_errors(true);
        cc
    }

    /// The server's directories come first, since its flags may lead to another version's headers.
    pub fn args(&self) -> Vec<String> {
        let dirs = self.dirs.iter().map(|dir| format!("-I{}", dir.display()));
        dirs.chain(self.flags.iter().cloned()).collect()
    }

    /// A build tree's headers if `PG_AMAPI_INCLUDE` lists them, else `PG_CONFIG`'s, else any 18's.
    fn find() -> Result<Self> {
        for name in ["PG_AMAPI_INCLUDE", "PG_AMAPI_CPPFLAGS", "PG_AMAPI_CACHE", "PG_CONFIG"] {
            println!("cargo::rerun-if-env-changed={name}");
        }
        if let Some(dirs) = env::var_os("PG_AMAPI_INCLUDE") {
            return Self::new(env::split_paths(&dirs).collect(), &var("PG_AMAPI_CPPFLAGS"));
        }
        if let Some(program) = env::var_os("PG_CONFIG") {
            return Self::of_install(program.as_ref());
        }
        let usable = |program: PathBuf| Self::of_install(&program).ok()?.require(18..=18).ok();
        let found = places::pg_configs().find_map(usable);
        Ok(found.ok_or(format!("found no server headers of PostgreSQL 18; {HINT}"))?)
    }

    fn of_install(program: &Path) -> Result<Self> {
        let dir = pg_config(program, "--includedir-server")?;
        Self::new(vec![dir.into()], &pg_config(program, "--cppflags")?)
    }

    fn new(dirs: Vec<PathBuf>, flags: &str) -> Result<Self> {
        let mut flags =
            shlex::split(flags).ok_or(format!("unbalanced quotes in CPPFLAGS: {flags}"))?;
        // A server built on glibc before 2.26, such as conda-forge's, includes this former header.
        fs::write(out_dir().join("xlocale.h"), "#include <locale.h>\n")?;
        flags.push(format!("-idirafter{}", out_dir().display()));
        Ok(Self { dirs, flags })
    }

    /// The server's major version.
    pub fn major(&self) -> Result<u32> {
        let dirs = &self.dirs;
        let config = dirs.iter().find_map(|dir| fs::read_to_string(dir.join("pg_config.h")).ok());
        let config = config.ok_or(format!("no PostgreSQL server headers in {dirs:?}; {HINT}"))?;
        let major = config.lines().find_map(|line| line.strip_prefix("#define PG_MAJORVERSION "));
        let major = major.unwrap_or("?").trim_matches('"');
        major.parse().map_err(|_| self.mismatch(major))
    }

    fn require(self, majors: RangeInclusive<u32>) -> Result<Self> {
        let major = self.major()?;
        if majors.contains(&major) { Ok(self) } else { Err(self.mismatch(major)) }
    }

    fn mismatch(&self, major: impl Display) -> Box<dyn std::error::Error + Send + Sync> {
        format!("the headers in {:?} are PostgreSQL {major}'s; {HINT}", self.dirs).into()
    }
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn pg_config(program: &Path, option: &str) -> Result<String> {
    let failed = |why: String| format!("could not run {}: {why}; {HINT}", program.display());
    let output =
        Command::new(program).arg(option).output().map_err(|error| failed(error.to_string()))?;
    if !output.status.success() {
        return Err(failed(String::from_utf8_lossy(&output.stderr).trim().into()).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

fn check_platform(os: &str, pointer_width: &str, target: &str) -> Result {
    match (os, pointer_width) {
        ("linux", "64") => Ok(()),
        _ => Err(format!("pg_amapi supports 64-bit Linux only, not {target}").into()),
    }
}

#[test]
fn other_platforms_are_refused_by_name() {
    assert!(check_platform("linux", "64", "aarch64-unknown-linux-musl").is_ok());
    for (os, width, target) in
        [("macos", "64", "aarch64-apple-darwin"), ("linux", "32", "i686-unknown-linux-gnu")]
    {
        assert!(check_platform(os, width, target).unwrap_err().to_string().contains(target));
    }
}
