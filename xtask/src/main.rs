//! `cargo xtask`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use nix::sys::stat::{Mode, umask};
use xtask::build::{Builder, Recipe};
use xtask::cache::Cache;
use xtask::{bench, costs, dist, process, project_dir, suite};

/// Builds, tests and benchmarks PostgreSQL 18 with pg_amapi.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build and install the patched server with contrib, and print its prefix
    Build {
        /// Build unpatched PostgreSQL instead
        #[arg(long)]
        stock: bool,
        /// Apply only the first N patches
        #[arg(long, value_name = "N", conflicts_with = "stock", value_parser = clap::value_parser!(u8).range(1..))]
        first: Option<u8>,
        #[command(flatten)]
        recipe: Recipe,
    },
    /// Run pgbench against stock and patched servers, and write a report
    Bench {
        #[command(flatten)]
        options: bench::Options,
        #[command(flatten)]
        recipe: Recipe,
    },
    /// Measure lookups, memory, and what other workloads pay
    Costs {
        /// Take only this measurement; may be repeated
        #[arg(long, value_enum)]
        only: Vec<costs::Part>,
        #[command(flatten)]
        recipe: Recipe,
    },
    /// Run the tests
    Test(suite::Options),
    /// Run rustfmt, clippy and shellcheck
    Lint,
    /// Write include/pg_amapi.h again
    Header,
    /// Make a source tarball with vendored crates, and print its path
    Dist,
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    process::catch_interrupts()?;
    // Root's servers run as another user, who must be able to read what we build.
    umask(Mode::S_IWGRP | Mode::S_IWOTH);
    match task {
        Task::Build { stock, first, recipe } => {
            let builder = Builder::new(&Cache::open()?, &recipe)?;
            let prefix = match first {
                Some(count) => builder.with_patches(count.into())?,
                None if stock => builder.stock()?,
                None => builder.patched()?,
            };
            println!("{}", prefix.display());
        }
        Task::Bench { options, recipe } => bench::command(&Cache::open()?, &recipe, &options)?,
        Task::Costs { only, recipe } => costs::command(&Cache::open()?, &recipe, &only)?,
        Task::Test(options) => suite::command(&Cache::open()?, &options)?,
        Task::Lint => suite::lint(&Cache::open()?)?,
        Task::Header => {
            suite::write_header(&Cache::open()?, &project_dir().join("include/pg_amapi.h"))?
        }
        Task::Dist => println!("{}", dist::tarball()?.display()),
    }
    Ok(())
}
