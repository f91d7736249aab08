//! The table, the library and the module on arm64: cross-built, and run under qemu.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use testbed::build::{Builder, RELOCATABLE, System};
use testbed::process::{Run, copy_tree, make};
use testbed::{module, packages, project_dir, target_dir};

use super::filters::RunTests;
use super::{Suite, public_scratch};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const COMPILER: &str = "aarch64-linux-gnu-gcc";
const QEMU: &str = "qemu-aarch64-static -L /usr/aarch64-linux-gnu";
const FLAGS: &[&str] = &[
    "--host=aarch64-linux-gnu",
    "--with-system-tzdata=/usr/share/zoneinfo",
    "--without-icu",
    "--without-libxml",
    "--without-lz4",
    "--without-openssl",
    "--without-readline",
    "--without-zlib",
    "--without-zstd",
    "CFLAGS=-O0",
    // configure tries this flag by running a program, and so leaves it out of a cross build.
    "LDFLAGS_EX_BE=-Wl,--export-dynamic",
];
/// Conformance, and a file for each feature that compares the server's `char`s or reads its structs.
const TESTS: &[&str] = &[
    "catalog::",
    "conformance::",
    "extensions::",
    "features::a_feature_is_active",
    "prune_early::planning::",
    "lazy_scans::reasons::",
    "partition_scan::plans::",
    "bulk_locks::holding::",
    "views::",
];

impl Suite<'_> {
    pub fn arm64(&self, native: &Builder) -> Result<()> {
        let tools =
            ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "qemu-user-static", "tzdata"];
        packages::require(self.cache, &tools)?;
        let rust = self.conda(&["rust=1.90", &format!("rust-std-{TARGET}=1.90")])?.join("bin");
        let cross = |command: &mut Command| {
            command.env("CARGO", rust.join("cargo")).env("RUSTC", rust.join("rustc"));
            command
                .env("CARGO_BUILD_TARGET", TARGET)
                .env("CARGO_TARGET_DIR", target_dir().join("arm64"));
            command.env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "cc");
            command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", COMPILER);
            command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", QEMU);
        };
        let mut table = Command::new(rust.join("cargo"));
        cross(table.current_dir(project_dir()).args([
            "test",
            "--locked",
            "--tests",
            "--package=pg_amapi_table",
        ]));
        table.show()?;

        let (scratch, log) = (public_scratch()?, self.cache.log("arm64")?);
        let at = |name: &str| scratch.path().join(name);
        let (stock, patched) = (at("stock"), at("patched/usr/local/pgsql"));
        let builder = self.builder(System::Make, FLAGS)?;
        copy_tree(&builder.stock()?, &stock)?;
        copy_tree(&builder.stock_source(), &at("tree"))?;
        Command::new(project_dir().join("pg-patch/apply")).arg(at("tree")).read()?;
        let mut server = make(&at("tree"));
        server.args(["install-world-bin", RELOCATABLE]).env("DESTDIR", at("patched"));
        cross(server.env("PG_AMAPI_DIR", project_dir()));
        log.step("cross-building the patched server", &mut server)?;
        [&stock, &patched].into_iter().try_for_each(|prefix| emulate(prefix))?;
        let mut module = module::install(&patched);
        cross(&mut module);
        log.step("cross-building the module", &mut module)?;

        // arm64 kernels have pages of 4, 16 or 64 kB.
        for (page, tests) in [("4096", TESTS), ("65536", &["conformance::", "extensions::"])] {
            println!("==> with pages of {page} bytes");
            let mut cargo = self.cargo_test(native, &patched)?;
            cargo.env("TEST_STOCK", &stock).env("TEST_CC", COMPILER).env("QEMU_PAGESIZE", page);
            cargo.args(["--test", "server", "--"]).args(tests).run_tests()?;
        }
        Ok(())
    }
}

/// Puts a script that runs it under qemu in each program's place, so the kernel need not know of qemu.
fn emulate(prefix: &Path) -> Result<()> {
    for entry in fs::read_dir(prefix.join("bin"))?.collect::<Result<Vec<_>, _>>()? {
        let program = entry.path();
        fs::rename(&program, program.with_extension("arm64"))?;
        fs::write(&program, format!("#!/bin/sh\nexec {QEMU} -0 \"$0\" \"$0.arm64\" \"$@\"\n"))?;
        fs::set_permissions(program, fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}
