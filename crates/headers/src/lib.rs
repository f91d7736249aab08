//! Finds the target server's headers, and sets bindgen and cc up to read them.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// A build script's result.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs a build script against the target server, and reports a failure in plain words.
pub fn build(script: impl FnOnce(&Headers) -> Result) {
    let result = check_platform(
        &var("CARGO_CFG_TARGET_OS"),
        &var("CARGO_CFG_TARGET_POINTER_WIDTH"),
        &var("TARGET"),
    )
    .and_then(|()| Headers::find())
    .and_then(|headers| script(&headers));
    if let Err(error) = result {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

/// Where a build script writes.
pub fn out_dir() -> PathBuf {
    var("OUT_DIR").into()
}

/// Writes the bindings where `include!(concat!(env!("OUT_DIR"), "/sys.rs"))` finds them.
pub fn write_bindings(bindings: bindgen::Builder) -> Result {
    Ok(bindings.generate()?.write_to_file(out_dir().join("sys.rs"))?)
}

/// A PostgreSQL 18 server's include directories and preprocessor flags.
pub struct Headers {
    dirs: Vec<PathBuf>,
    flags: Vec<String>,
}

impl Headers {
    /// bindgen, for `no_std` code.
    pub fn bindgen(&self) -> bindgen::Builder {
        bindgen::builder()
            .clang_args(self.args())
            .use_core()
            .generate_comments(false)
            .prepend_enum_name(false)
            .derive_debug(false)
            .rust_edition(bindgen::RustEdition::Edition2024)
            .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
    }

    /// The C compiler, with warnings as errors.
    pub fn cc(&self) -> cc::Build {
        let mut cc = cc::Build::new();
        cc.flags(self.args()).flags(["-fno-strict-aliasing", "-fwrapv"]);
        // -Wextra objects to PG_TRY.
        cc.warnings(true).extra_warnings(false).warnings_into_errors(true);
        cc
    }

    /// The server's directories come first, since its flags may lead to another version's headers.
    fn args(&self) -> Vec<String> {
        let dirs = self.dirs.iter().map(|dir| format!("-I{}", dir.display()));
        dirs.chain(self.flags.iter().cloned()).collect()
    }

    /// A build tree's headers if `PG_AMAPI_INCLUDE` lists them, else an install's.
    fn find() -> Result<Self> {
        for name in ["PG_AMAPI_INCLUDE", "PG_AMAPI_CPPFLAGS", "PG_CONFIG"] {
            println!("cargo::rerun-if-env-changed={name}");
        }
        let (dirs, flags) = match env::var_os("PG_AMAPI_INCLUDE") {
            Some(dirs) => (env::split_paths(&dirs).collect(), var("PG_AMAPI_CPPFLAGS")),
            None => (vec![pg_config("--includedir-server")?.into()], pg_config("--cppflags")?),
        };
        let mut flags =
            shlex::split(&flags).ok_or(format!("unbalanced quotes in CPPFLAGS: {flags}"))?;
        // A server built on glibc before 2.26, such as conda-forge's, includes this former header.
        fs::write(out_dir().join("xlocale.h"), "#include <locale.h>\n")?;
        flags.push(format!("-idirafter{}", out_dir().display()));
        let headers = Self { dirs, flags };
        headers.check_version()?;
        Ok(headers)
    }

    fn check_version(&self) -> Result {
        let dirs = &self.dirs;
        let config = dirs.iter().find_map(|dir| fs::read_to_string(dir.join("pg_config.h")).ok());
        let config = config.ok_or(format!("no PostgreSQL server headers in {dirs:?}; {HINT}"))?;
        let major = config.lines().find_map(|line| line.strip_prefix("#define PG_MAJORVERSION "));
        match major.unwrap_or("?").trim_matches('"') {
            "18" => Ok(()),
            other => {
                Err(format!("the headers in {dirs:?} are PostgreSQL {other}'s; {HINT}").into())
            }
        }
    }
}

const HINT: &str =
    "set PG_CONFIG to the pg_config of PostgreSQL 18 (`cargo xtask build --stock` makes one)";

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn pg_config(option: &str) -> Result<String> {
    let program = PathBuf::from(env::var_os("PG_CONFIG").unwrap_or("pg_config".into()));
    let failed = |why: String| format!("could not run {}: {why}; {HINT}", program.display());
    let output =
        Command::new(&program).arg(option).output().map_err(|error| failed(error.to_string()))?;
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
