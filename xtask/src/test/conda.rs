//! The parts that use conda-forge's binaries.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use testbed::build::Builder;
use testbed::packages;
use testbed::process::Run;

use super::Suite;
use super::filters::RunTests;

impl Suite<'_> {
    /// pgvector in our servers, and the module in every supported version.
    pub fn conda_servers(&self, builder: &Builder) -> Result<()> {
        let mut tests = self.server_tests(builder)?;
        for major in 15..=18 {
            let server = format!("postgresql={major}");
            let packages = if major == 18 { &[&server, "pgvector"][..] } else { &[&*server] };
            tests.env(format!("TEST_CONDA_{major}"), self.conda(packages)?);
        }
        let oldest = include_str!("../../../crates/module/oldest-minors").lines().skip(1);
        for (major, release) in (15..).zip(oldest) {
            tests.env(
                format!("TEST_OLDEST_{major}"),
                self.conda(&[&format!("postgresql={release}")])?,
            );
        }
        packages::require(self.cache, &["openssl"])?;
        // These all build the module in one directory.
        tests.args(["--ignored", "--test-threads=1", "conda::", "packaged::"]).run_tests()?;
        // Those tests have put the module into each of these.
        for major in 15..=17 {
            self.scans_on_packaged(builder, self.conda(&[&format!("postgresql={major}")])?)?;
        }
        Ok(())
    }

    /// The tests of `partition_scan` that need only the module.
    fn scans_on_packaged(&self, builder: &Builder, prefix: PathBuf) -> Result<()> {
        let mut tests = self.server_tests(builder)?;
        tests.env("TEST_PACKAGED", prefix).args(["--test-threads=4", "partition_scan::"]);
        tests
            .args(["--skip", "patched", "--skip", "advice", "--skip", "beside_the_other_features"])
            .run_tests()
    }

    /// Only compiles the module.
    pub fn module_for_older_majors(&self) -> Result<()> {
        for major in 15..=17 {
            let pg_config = self.conda(&[&format!("postgresql={major}")])?.join("bin/pg_config");
            let mut cargo = testbed::process::cargo();
            cargo
                .env("PG_CONFIG", pg_config)
                .env("CARGO_TARGET_DIR", testbed::target_dir().join("majors"));
            cargo.args(["clippy", "--locked", "--profile=server", "--package=pg_amapi_module"]);
            cargo.args(["--", "-D", "warnings"]).show()?;
        }
        Ok(())
    }

    /// Builds what goes into a server with the version of Rust that the manifest names.
    pub fn old_rust(&self, builder: &Builder) -> Result<()> {
        let bin = self.conda(&["rust=1.85"])?.join("bin");
        let mut cargo = Command::new(bin.join("cargo"));
        cargo.current_dir(testbed::project_dir()).env("RUSTC", bin.join("rustc"));
        cargo.env("CARGO_TARGET_DIR", testbed::target_dir().join("old-rust"));
        cargo.env("PG_CONFIG", builder.patched()?.join("bin/pg_config"));
        cargo.env("RUSTFLAGS", "-Clinker=cc").args(["build", "--locked", "--profile=server"]);
        cargo.args(["--package=pg_amapi", "--package=pg_amapi_module"]).show()
    }

    /// An environment with these packages of conda-forge's.
    pub fn conda(&self, packages: &[&str]) -> Result<PathBuf> {
        let dir = self.cache.dir(&format!("conda/{}", packages.join("-").replace('=', "-")))?;
        let (prefix, complete) = (dir.join("env"), dir.join("complete"));
        if !complete.exists() {
            let mut create = Command::new(
                which::which("micromamba").context("this part needs micromamba on PATH")?,
            );
            create.args(["create", "--yes", "--override-channels", "--channel=conda-forge"]);
            create.arg("--prefix").arg(&prefix).args(packages);
            self.cache.log("conda")?.step("installing conda-forge's binaries", &mut create)?;
            fs::write(complete, "")?;
        }
        Ok(prefix)
    }
}
