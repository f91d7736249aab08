//! `cargo xtask test`: builds the servers that the tests need, and runs the tests.

mod arm64;
mod conda;
mod debian;
mod filters;
mod images;
mod other_plans;
mod packager;
mod parts;
mod regress;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use filters::RunTests;
use parts::Part;
use tempfile::TempDir;
use testbed::build::{Builder, Recipe, System};
use testbed::cache::Cache;
use testbed::packages;
use testbed::process::{self, Run, cargo};
use testbed::series::Selection;

/// The tests in `tests/server` that every build must pass.
const CONFORMANCE: &[&str] =
    &["binary::", "catalog::", "conformance::", "extensions::", "module::"];
/// And those that an optimizer could break too.
const FAST_PATHS: &[&str] = &[
    "bulk_locks::",
    "fast_lookups::",
    "fast_planning::",
    "join_costs::",
    "key_ranges::",
    "lazy_scans::",
    "partition_scan::",
    "prune_early::",
    "pruning_fixes::",
    "remember_sizes::",
    "--skip",
    "differential::",
    "--skip",
    "lazy_scans::memory",
];
/// Those that reach the most of our unsafe code. A test takes some 20 s of a core under Valgrind.
const MEMCHECK: &[&str] = &[
    "routines::conformance::",
    "bulk_locks::holding::a_subtransaction",
    "bulk_locks::holding::a_prepared_transaction",
    "fast_lookups::random_locking",
    "fast_planning::children_that_only_look_alike",
    "join_costs::a_subquery",
    "key_ranges::differential::",
    "lazy_scans::differential::",
    "partition_scan::differential::random_queries_give_stocks_rows_with",
    "prune_early::check::the_assumptions_survive",
    "prune_early::differential::",
    "prune_early::generic::two_runs",
    "pruning_fixes::differential::",
    "remember_sizes::a_file_number",
];
/// How many patches the core has.
const CORE: usize = 2;
/// The patches that each selection lacks. Some features call another's code if it is there, and the module stands in for one.
const SUBSETS: [&[&str]; 3] = [
    &["relcache", "lazy_scans", "remember_sizes", "prune_early", "pruning_fixes", "join_costs"],
    &["keep_memory", "fast_lookups", "key_ranges"],
    &["fast_planning", "bulk_locks", "partition_scan"],
];
/// The minutes that one step may take, such as a build or a run of all the tests.
const STEP_DEADLINE: u64 = 100;
/// Those of each server and each program that a test starts.
const TEST_DEADLINE: u64 = 20;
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
    /// Run every part but valgrind, arm64 and containers, not only the quick one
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

/// Runs the chosen parts, and stops at the first failure.
pub fn command(cache: &Cache, options: &Options) -> Result<()> {
    process::set_deadline(Duration::from_secs(STEP_DEADLINE * 60));
    if options.full {
        return parts::full(cache, options.source.as_deref());
    }
    let suite = Suite { cache, source: options.source.clone(), scratch: public_scratch()? };
    if !options.filters.is_empty() {
        return suite
            .server_tests(&suite.builder(System::Make, &[])?)?
            .args(&options.filters)
            .run_tests();
    }
    let parts = match &options.only[..] {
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

/// cargo, aimed at the table's loom tests.
pub fn loom(subcommand: &str) -> Command {
    let mut cargo = cargo();
    cargo.args([subcommand, "--locked", "--package", "pg_amapi_table", "--test", "loom"]);
    cargo
        .env("RUSTFLAGS", "--cfg loom")
        .env("CARGO_TARGET_DIR", testbed::target_dir().join("loom"));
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
            packages::require(self.cache, &["libipc-run-perl"])?;
            self.builder(System::Make, CHECKED)
        };
        // These builds are not optimized, and differ from the others only in how the library is linked.
        let conforms =
            |builder: Builder| self.server_tests(&builder)?.args(CONFORMANCE).run_tests();
        match part {
            Part::Quick => {
                let builder = plain()?;
                self.cargo_test(&builder, &builder.patched()?)?
                    .args(["--", "--test-threads=4"])
                    .show()?;
                loom("test").show()?;
                self.regress(builder, &Selection::default(), "check")
            }
            Part::Scans => {
                let mut tests = self.watched_tests(&checked()?, "test-assertions")?;
                tests
                    .args([
                        "bulk_locks::",
                        "lazy_scans::",
                        "key_ranges::",
                        "fast_planning::",
                        "prune_early::",
                        "pruning_fixes::",
                        "join_costs::",
                        "partition_scan::",
                        "second_thread",
                    ])
                    .run_tests()
            }
            Part::Long => {
                let seed = std::env::var("TEST_SEED").unwrap_or(std::process::id().to_string());
                let mut tests = self.server_tests(&plain()?)?;
                let scale = std::env::var("TEST_SCALE").unwrap_or("3".into());
                tests.env("TEST_SEED", seed).env("TEST_SCALE", scale);
                tests
                    .args([
                        "--test-threads=3",
                        "differential::",
                        "mixed::",
                        "random_locking",
                        "skew::",
                        "soak::",
                    ])
                    .run_tests()
            }
            Part::Core => self.part_of_series(&Selection::first(CORE)),
            Part::Subsets => SUBSETS.iter().try_for_each(|lacking| {
                self.part_of_series(&Selection {
                    first: None,
                    without: lacking.iter().map(|&it| it.into()).collect(),
                })
            }),
            Part::Majors => self.module_for_older_majors(),
            Part::Conda => self.conda_servers(&plain()?),
            Part::Audit => self.server_tests(&plain()?)?.args(["--ignored", "pgaudit"]).run_tests(),
            Part::Exporter => {
                self.server_tests(&plain()?)?.args(["--ignored", "exporter::"]).run_tests()
            }
            Part::Surroundings => {
                self.server_tests(&plain()?)?.args(["--ignored", "surroundings::"]).run_tests()
            }
            Part::OldRust => self.old_rust(&plain()?),
            Part::Package => self
                .server_tests(&plain()?)?
                .args(["--ignored", "--test-threads=1", "packages::"])
                .run_tests(),
            Part::Dist => self.packager(&plain()?),
            Part::Checked => self.watched_tests(&checked()?, "test-assertions")?.run_tests(),
            Part::Memcheck | Part::Valgrind => {
                packages::require(self.cache, &["valgrind"])?;
                let filters = if part == Part::Memcheck { MEMCHECK } else { &[] };
                self.watched_tests(&checked()?, "test-valgrind")?.args(filters).run_tests()
            }
            Part::Pruned => self.regress_with(checked()?, &other_plans::PRUNED),
            Part::Forced => self.regress_with(checked()?, &other_plans::FORCED),
            Part::World => self.regress(checked()?, &Selection::default(), "check-world"),
            Part::Meson => {
                packages::require(self.cache, &["clang"])?;
                let flags =
                    ["CC=clang", "-Dauto_features=disabled", "-Doptimization=0", "-Ddebug=false"];
                conforms(self.builder(System::Meson, &flags)?)
            }
            Part::Llvm => {
                packages::require(self.cache, &["clang", "g++", "llvm-dev"])?;
                let builder = self.builder(System::Vpath, &["--with-llvm", "CFLAGS=-O0"])?;
                self.server_tests(&builder)?.args(["--ignored", "jit"]).run_tests()?;
                conforms(builder)
            }
            Part::Hardened => {
                let mut tests = self.server_tests(&self.builder(System::Make, HARDENED)?)?;
                tests.args(CONFORMANCE).args(FAST_PATHS).run_tests()
            }
            Part::Arm64 => self.arm64(&plain()?),
            Part::Containers => self.containers(plain),
        }
    }

    fn part_of_series(&self, selection: &Selection) -> Result<()> {
        let names: Vec<_> = selection.patches()?.into_iter().map(|patch| patch.name).collect();
        println!("==> with the patches {}", names.join(", "));
        let builder = self.builder(System::Make, &[])?;
        let mut tests = self.cargo_test(&builder, &builder.with_patches(selection)?)?;
        tests.env("TEST_PATCHES", names.join(",")).args(["--test", "server", "--"]);
        tests.args(["binary::", "catalog::", "conformance::", "features::"]);
        let relcache = names.iter().any(|name| name == "relcache");
        tests.args(if relcache { &["extensions::"][..] } else { &["--skip", "relcache"] });
        tests.run_tests()?;
        self.regress(builder, selection, "check")
    }

    fn builder(&self, system: System, flags: &[&str]) -> Result<Builder> {
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        let builder =
            Builder::new(self.cache, &Recipe { source: self.source.clone(), system, flags })?;
        // Every part needs stock. Building that first saves patching the work tree twice.
        builder.stock()?;
        Ok(builder)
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
        cargo.env(process::DEADLINE_VARIABLE, (TEST_DEADLINE * 60).to_string());
        Ok(cargo)
    }

    /// The same for `tests/server` alone; further arguments go to the test harness.
    fn server_tests(&self, builder: &Builder) -> Result<Command> {
        let mut cargo = self.cargo_test(builder, &builder.patched()?)?;
        cargo.args(["--test", "server", "--"]);
        Ok(cargo)
    }

    /// Every test in `tests/server` that does not opt out of the cargo feature `watch`.
    fn watched_tests(&self, builder: &Builder, watch: &str) -> Result<Command> {
        let mut cargo = self.cargo_test(builder, &builder.patched()?)?;
        cargo.args(["--features", watch, "--test", "server", "--", "--test-threads=3"]);
        Ok(cargo)
    }
}
