//! `cargo xtask test` and `lint`: builds the servers that the tests need, and runs the tests.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::build::{Builder, RELOCATABLE, Recipe, System, series};
use crate::cache::Cache;
use crate::cluster::{clean_env, hand_over, unprivileged};
use crate::process::{Run, cargo, copy_tree, make};
use crate::{dist, project_dir, tools};

/// The tests in `tests/server` that every build must pass.
const CONFORMANCE: &[&str] =
    &["binary::", "catalog::", "conformance::", "extensions::", "module::"];
const CHECKED: &[&str] = &[
    "--enable-cassert",
    "--enable-tap-tests",
    "--enable-injection-points",
    "CFLAGS=-O1 -g1",
    "CPPFLAGS=-DUSE_VALGRIND",
];
const HARDENED: &[&str] = &[
    "CFLAGS=-O2 -flto=auto -fstack-protector-strong -fstack-clash-protection -Wformat -Werror=format-security",
    "CPPFLAGS=-D_FORTIFY_SOURCE=2",
    "LDFLAGS=-Wl,-z,relro -Wl,-z,now",
];

/// Which tests to run.
#[derive(clap::Args)]
pub struct Options {
    /// Run every part, not only the quick one
    #[arg(long)]
    full: bool,
    /// Run only this part; may be repeated
    #[arg(long, value_enum, conflicts_with = "full")]
    only: Vec<Part>,
    /// Your own PostgreSQL 18 tarball or source tree
    #[arg(long, value_name = "PATH")]
    source: Option<PathBuf>,
    /// Run only the tests in tests/server whose names contain one of these
    #[arg(conflicts_with_all = ["full", "only"])]
    filters: Vec<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// Unit, loom and in-server tests, and PostgreSQL's `make check`
    Quick,
    /// The first patch alone, and the first two
    Prefixes,
    /// conda-forge's pgvector and server; needs micromamba
    Conda,
    /// A packager's offline build from the source tarball, and the way back
    Dist,
    /// The in-server tests with assertions
    Checked,
    /// The same under Valgrind
    Valgrind,
    /// `make check-world` with assertions and TAP tests
    World,
    /// meson and clang
    Meson,
    /// A VPATH build with LLVM, with JIT on
    Llvm,
    /// LTO and hardening flags
    Hardened,
}

/// Runs the chosen parts, and stops at the first failure.
pub fn command(cache: &Cache, options: &Options) -> Result<()> {
    let suite = Suite { cache, source: options.source.clone(), scratch: public_scratch()? };
    if !options.filters.is_empty() {
        return suite
            .server_tests(&suite.builder(System::Make, &[])?)?
            .args(&options.filters)
            .show();
    }
    let parts = match &options.only[..] {
        [] if options.full => Part::value_variants(),
        [] => &[Part::Quick],
        only => only,
    };
    for &part in parts {
        let start = Instant::now();
        suite.run(part).with_context(|| format!("the part {part:?} failed"))?;
        println!("==> {part:?} passed in {} s", start.elapsed().as_secs());
    }
    Ok(())
}

/// Checks the format of all Rust code, and lints it and the shell scripts.
pub fn lint(cache: &Cache) -> Result<()> {
    tools::require(cache, &["shellcheck"])?;
    cargo().args(["fmt", "--all", "--check"]).show()?;
    let deny = ["--", "-D", "warnings"];
    let clippy = |args: &[&str]| {
        cargo_for_stock(cache)?.args(["clippy", "--locked"]).args(args).args(deny).show()
    };
    clippy(&["--workspace", "--all-targets"])?;
    clippy(&["--profile", "server", "--package", "pg_amapi", "--package", "pg_amapi_module"])?;
    loom("clippy").args(deny).show()?;
    let scripts = [".ci/run", "pg-patch/apply", "pg-patch/build-object", "pg-patch/check-tree"];
    Command::new("shellcheck").current_dir(project_dir()).args(scripts).show()
}

/// Has the library's build script generate the header, and copies it to `path`.
pub fn write_header(cache: &Cache, path: &Path) -> Result<()> {
    let messages = cargo_for_stock(cache)?
        .args(["check", "--locked", "--message-format=json-render-diagnostics"])
        .read()?;
    let header = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .filter_map(|message| Some(Path::new(message["out_dir"].as_str()?).join("pg_amapi.h")))
        .find(|header| header.exists());
    fs::copy(header.context("the build script wrote no header")?, path)?;
    Ok(())
}

fn cargo_for_stock(cache: &Cache) -> Result<Command> {
    let mut cargo = cargo();
    cargo.env("PG_CONFIG", Builder::new(cache, &Recipe::default())?.stock()?.join("bin/pg_config"));
    Ok(cargo)
}

fn loom(subcommand: &str) -> Command {
    let mut cargo = cargo();
    cargo.args([subcommand, "--locked", "--package", "pg_amapi_table", "--test", "loom"]);
    cargo.env("RUSTFLAGS", "--cfg loom").env("CARGO_TARGET_DIR", crate::target_dir().join("loom"));
    cargo
}

/// A temporary directory that the servers' user can enter.
fn public_scratch() -> Result<TempDir> {
    Ok(tempfile::Builder::new()
        .prefix("pg_amapi")
        .permissions(fs::Permissions::from_mode(0o755))
        .tempdir()?)
}

struct Suite<'a> {
    cache: &'a Cache,
    source: Option<PathBuf>,
    /// The tests' clusters go here, so that they are removed even after Ctrl-C.
    scratch: TempDir,
}

impl Suite<'_> {
    fn run(&self, part: Part) -> Result<()> {
        let plain = || self.builder(System::Make, &[]);
        let checked = || {
            tools::require(self.cache, &["libipc-run-perl"])?;
            self.builder(System::Make, CHECKED)
        };
        let conforms = |builder: Builder| self.server_tests(&builder)?.args(CONFORMANCE).show();
        match part {
            Part::Quick => {
                let builder = plain()?;
                self.cargo_test(&builder, &builder.patched()?)?
                    .args(["--", "--test-threads=4"])
                    .show()?;
                loom("test").show()?;
                self.regress(builder, series()?.len(), "check")
            }
            Part::Prefixes => (1..series()?.len()).try_for_each(|count| {
                let builder = plain()?;
                let mut tests = self.cargo_test(&builder, &builder.with_patches(count)?)?;
                tests.args(["--test", "server", "--", "binary::", "catalog::", "conformance::"]);
                tests
                    .args(if count == 1 { &["--skip", "relcache"] } else { &["extensions::"][..] })
                    .show()?;
                self.regress(builder, count, "check")
            }),
            Part::Conda => self
                .server_tests(&plain()?)?
                .env("TEST_CONDA", self.conda()?)
                .args(["--ignored", "conda::"])
                .show(),
            Part::Dist => self.packager(&plain()?),
            Part::Checked => {
                self.server_tests(&checked()?)?.arg("--include-ignored").args(CONFORMANCE).show()
            }
            Part::Valgrind => {
                tools::require(self.cache, &["valgrind"])?;
                let builder = checked()?;
                let mut tests = self.server_tests(&builder)?;
                tests.env("TEST_VALGRIND", builder.stock_source().join("src/tools/valgrind.supp"));
                tests
                    .args(["conformance::", "extensions::", "module::", "--skip", "faults_at_once"])
                    .show()
            }
            Part::World => self.regress(checked()?, series()?.len(), "check-world"),
            Part::Meson => {
                tools::require(self.cache, &["clang"])?;
                let flags =
                    ["CC=clang", "-Dauto_features=disabled", "-Doptimization=0", "-Ddebug=false"];
                conforms(self.builder(System::Meson, &flags)?)
            }
            Part::Llvm => {
                tools::require(self.cache, &["clang", "g++", "llvm-dev"])?;
                let builder = self.builder(System::Vpath, &["--with-llvm", "CFLAGS=-O0"])?;
                self.server_tests(&builder)?.args(["--ignored", "jit::"]).show()?;
                conforms(builder)
            }
            Part::Hardened => conforms(self.builder(System::Make, HARDENED)?),
        }
    }

    fn builder(&self, system: System, flags: &[&str]) -> Result<Builder> {
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        Builder::new(self.cache, &Recipe { source: self.source.clone(), system, flags })
    }

    /// `cargo test`, told where the servers are.
    fn cargo_test(&self, builder: &Builder, patched: &Path) -> Result<Command> {
        let stock = builder.stock()?;
        let mut cargo = cargo();
        cargo
            .args(["test", "--locked", "--workspace"])
            .env("PG_CONFIG", stock.join("bin/pg_config"));
        cargo
            .env("TEST_STOCK", stock)
            .env("TEST_PATCHED", patched)
            .env("TEST_SOURCE", builder.stock_source());
        cargo.env("TMPDIR", self.scratch.path());
        Ok(cargo)
    }

    /// The same for `tests/server` alone; further arguments go to the test harness.
    fn server_tests(&self, builder: &Builder) -> Result<Command> {
        let mut cargo = self.cargo_test(builder, &builder.patched()?)?;
        cargo.args(["--test", "server", "--"]);
        Ok(cargo)
    }

    /// Runs one of PostgreSQL's own test targets in a copy of the tree with `count` patches.
    fn regress(&self, builder: Builder, count: usize, target: &str) -> Result<()> {
        let scratch = public_scratch()?;
        let tree = scratch.path().join("tree");
        copy_tree(&builder.work_tree(count)?, &tree)?;
        check_dependencies(&tree)?;
        drop(builder);
        hand_over(&tree)?;

        let mut make = make(&tree);
        make.args([target, "--output-sync=target", RELOCATABLE]);
        make.args(
            ["abs_top_builddir", "abs_top_srcdir"].map(|name| format!("{name}={}", tree.display())),
        );
        unprivileged(clean_env(&mut make), &tree)?;
        let log = self.cache.log(target)?;
        if let Err(error) = log.step(&format!("running PostgreSQL's make {target}"), &mut make) {
            return Err(error.context(format!(
                "the tree with its test logs is in {}",
                scratch.keep().display()
            )));
        }

        let text = log.text()?;
        let count_after = |marker: &str| -> (usize, u64) {
            let counts = text.lines().filter_map(|line| {
                line.split_once(marker)?.1.split([' ', ',']).next()?.parse().ok()
            });
            counts
                .filter(|&count: &u64| count > 0)
                .fold((0, 0), |(suites, sum), count| (suites + 1, sum + count))
        };
        let ((suites, scripts), (tap_suites, tap_tests)) =
            (count_after("# All "), count_after(", Tests="));
        ensure!(scripts > 0, "make {target} ran no test");
        println!(
            "make {target}: {scripts} SQL tests in {suites} suites and {tap_tests} TAP tests in {tap_suites} suites passed"
        );
        Ok(())
    }

    /// Follows docs/install.md from the tarball, offline and under a path with spaces.
    fn packager(&self, builder: &Builder) -> Result<()> {
        let scratch = public_scratch()?;
        let at = |name: &str| scratch.path().join(name);
        fs::create_dir(at("a packager's files"))?;
        Command::new("tar")
            .arg("-xf")
            .arg(dist::tarball()?)
            .arg("-C")
            .arg(at("a packager's files"))
            .read()?;
        let (ours, tree) = (at("a packager's files").join(dist::NAME), at("tree"));
        let stock = builder.stock()?;
        copy_tree(&builder.stock_source(), &tree)?;

        let log = self.cache.log("packager")?;
        let offline_make = |dir: &Path| {
            let mut make = make(dir);
            make.env("CARGO_HOME", at("empty"))
                .env("CARGO_NET_OFFLINE", "true")
                .env("CARGO_TARGET_DIR", at("target"));
            make
        };
        let install = |name: &str| {
            let mut make = offline_make(&tree);
            make.args(["install-world-bin", RELOCATABLE]).env("DESTDIR", at(name));
            (make, at(name).join("usr/local/pgsql"))
        };
        log.step("applying the series", Command::new(ours.join("pg-patch/apply")).arg(&tree))?;
        let (mut server, patched) = install("patched");
        log.step(
            "building from the tarball",
            server.arg(format!("PG_AMAPI_DIR={}", ours.display())),
        )?;
        let mut module = offline_make(&ours.join("crates/module"));
        log.step(
            "installing the module",
            module.arg("install").env("PG_CONFIG", patched.join("bin/pg_config")),
        )?;
        self.cargo_test(builder, &patched)?
            .args(["--test", "server", "--"])
            .args(CONFORMANCE)
            .show()?;

        log.step(
            "taking the series out",
            Command::new(ours.join("pg-patch/apply")).arg("--reverse").arg(&tree),
        )?;
        let (mut server, reverted) = install("reverted");
        log.step("building stock again", &mut server)?;
        let binary = |prefix: &Path| fs::read(prefix.join("bin/postgres"));
        ensure!(
            binary(&reverted)? == binary(&stock)?,
            "the server differs from stock after --reverse"
        );
        Ok(())
    }

    /// An environment with conda-forge's PostgreSQL 18 and pgvector.
    fn conda(&self) -> Result<PathBuf> {
        let dir = self.cache.dir("conda")?;
        let (prefix, complete) = (dir.join("env"), dir.join("complete"));
        if !complete.exists() {
            let mut create = Command::new(
                which::which("micromamba").context("this part needs micromamba on PATH")?,
            );
            create
                .args([
                    "create",
                    "--yes",
                    "--override-channels",
                    "--channel=conda-forge",
                    "--prefix",
                ])
                .arg(&prefix);
            self.cache.log("conda")?.step(
                "installing conda-forge's binaries",
                create.args(["postgresql=18", "pgvector"]),
            )?;
            fs::write(complete, "")?;
        }
        Ok(prefix)
    }
}

/// Checks that a plain `make` in a built tree runs cargo if, and only if, a Rust source changed.
fn check_dependencies(tree: &Path) -> Result<()> {
    let would_build = |changed: &str| -> Result<bool> {
        let mut make = make(&tree.join("src/backend"));
        make.args(["--dry-run", "pg_amapi.o", "--what-if"]).arg(project_dir().join(changed));
        Ok(make.read()?.contains("build-object"))
    };
    ensure!(
        would_build("crates/table/src/table.rs")?,
        "make does not notice a changed Rust source"
    );
    ensure!(!would_build("README.md")?, "make runs cargo though nothing changed");
    Ok(())
}
