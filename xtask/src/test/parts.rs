//! The parts of the tests, and `--full`, which runs them in two processes.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use testbed::cache::Cache;
use testbed::process::Run;

/// Tests that need the same builds and tools.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Part {
    /// The first two patches alone: conformance and `make check`
    Core,
    /// The Debian package, installed in Debian's server, and the RPM; needs root or sudo
    Package,
    /// The metrics and alerts, with Debian's node_exporter and promtool
    Exporter,
    /// Keeping memory on Debian's newest glibc, and under made-up limits; needs user namespaces, and root or sudo
    Surroundings,
    /// Three selections of patches, which between them lack each patch that another works with
    Subsets,
    /// Builds the module against conda-forge's PostgreSQL 15 to 17; needs micromamba
    Majors,
    /// conda-forge's pgvector, and the module in its PostgreSQL 15 to 18; needs micromamba
    Conda,
    /// pgaudit, from Debian's source package
    Audit,
    /// A packager's offline build from the source tarball, and the way back
    Dist,
    /// The library and the module with the oldest supported Rust; needs micromamba
    OldRust,
    /// Unit, loom and in-server tests, and PostgreSQL's `make check`
    Quick,
    /// The tests of bulk locks, lazy scans, key ranges, planning and pruning, with assertions
    Scans,
    /// The random tests, at three times the length and with a new seed
    Long,
    /// The in-server tests with assertions
    Checked,
    /// The random tests and conformance under Valgrind
    Memcheck,
    /// PostgreSQL's regression and isolation suites with `prune_early` on, with assertions
    Pruned,
    /// The same with `partition_scan` used wherever it can run
    Forced,
    /// `make check-world` with assertions and TAP tests
    World,
    /// meson and clang
    Meson,
    /// A VPATH build with LLVM, with JIT on
    Llvm,
    /// LTO and hardening flags
    Hardened,
    /// All the in-server tests under Valgrind, which takes about an hour
    Valgrind,
    /// A cross build for arm64, under qemu; needs micromamba
    Arm64,
    /// The container images, on a base from debootstrap; needs root or sudo
    Containers,
}

/// These have builds of their own, and take about as long as those that share the default one, beside which they run.
const OWN_BUILD: [Part; 7] = [
    Part::Pruned,
    Part::Forced,
    Part::Memcheck,
    Part::Checked,
    Part::Hardened,
    Part::Llvm,
    Part::World,
];
/// `Checked` includes the first, and `Conda` the second. The others are slow or about other platforms, and run only if they are named.
const NOT_IN_FULL: [Part; 5] =
    [Part::Scans, Part::Majors, Part::Valgrind, Part::Arm64, Part::Containers];

/// Much of a part's time is spent waiting or on one core. Each process stops at its own first failure.
pub fn full(cache: &Cache, source: Option<&Path>) -> Result<()> {
    let only = |parts: &[Part]| -> Result<Command> {
        let mut xtask = Command::new(std::env::current_exe()?);
        xtask.arg("test").args(source.iter().flat_map(|path| ["--source".as_ref(), *path]));
        let names = parts.iter().filter_map(Part::to_possible_value);
        xtask.args(names.map(|it| format!("--only={}", it.get_name())));
        Ok(xtask)
    };
    let mut rest = Part::value_variants().to_vec();
    rest.retain(|part| !OWN_BUILD.contains(part) && !NOT_IN_FULL.contains(part));
    let (mut first, mut second, log) = (only(&rest)?, only(&OWN_BUILD)?, cache.log("full")?);
    second.env("CARGO_TARGET_DIR", testbed::target_dir().join("full"));
    let (mut shown, mut logged) = (Ok(()), Ok(()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            logged = log.step("running the parts that have their own builds", &mut second)
        });
        shown = first.show();
    });
    log.text()?
        .lines()
        .filter(|line| line.contains(" passed in "))
        .for_each(|line| println!("{line}"));
    logged.and(shown)
}
