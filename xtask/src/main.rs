//! `cargo xtask`.

mod dist;
mod docs;
mod flags;
mod header;
mod lint;
mod series;
mod test;

use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use nix::sys::stat::{Mode, umask};
use testbed::build::{Builder, Recipe};
use testbed::cache::Cache;
use testbed::process;
use testbed::series::Selection;

/// Builds, tests and benchmarks PostgreSQL 18 with pg_amapi.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build and install the patched server with contrib, and print its prefix
    Build {
        /// Build unpatched PostgreSQL instead
        #[arg(long, conflicts_with_all = ["first", "without"])]
        stock: bool,
        #[command(flatten)]
        selection: Selection,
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
        #[command(flatten)]
        options: bench::CostsOptions,
        #[command(flatten)]
        recipe: Recipe,
    },
    /// Run the tests
    Test(test::Options),
    /// Run rustfmt, clippy and shellcheck, and check the series and the docs' tables
    Lint,
    /// Write include/pg_amapi.h again
    Header,
    /// Fill in the tables of docs/benchmarks.md from docs/results, and trim those to what the tables use
    Docs,
    /// Make a source tarball with vendored crates, and print its path
    Dist,
    /// Edit the patch series as git commits
    #[command(subcommand)]
    Series(series::Action),
    /// Remove the cache's installs of other versions of pg_amapi
    Prune {
        /// Remove every build and download
        #[arg(long)]
        all: bool,
    },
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

/// cargo, building against the default stock server.
fn cargo_for_stock(cache: &Cache) -> Result<Command> {
    let mut cargo = process::cargo();
    cargo.env("PG_CONFIG", Builder::new(cache, &Recipe::default())?.stock()?.join("bin/pg_config"));
    Ok(cargo)
}

fn run(task: Task) -> Result<()> {
    process::catch_interrupts()?;
    // Root's servers run as another user, who must be able to read what we build.
    umask(Mode::S_IWGRP | Mode::S_IWOTH);
    if let Task::Build { recipe, .. } | Task::Bench { recipe, .. } | Task::Costs { recipe, .. } =
        &task
    {
        let (all, name) = (Task::command(), std::env::args().nth(1).unwrap_or_default());
        flags::check(recipe, all.find_subcommand(name).unwrap_or(&all))?;
    }
    match task {
        Task::Build { stock, selection, recipe } => {
            // A wrong name is refused before anything is built.
            selection.patches()?;
            let builder = Builder::new(&Cache::open()?, &recipe)?;
            let prefix = if stock { builder.stock()? } else { builder.with_patches(&selection)? };
            println!("{}", prefix.display());
        }
        Task::Bench { options, recipe } => bench::command(&Cache::open()?, &recipe, &options)?,
        Task::Costs { options, recipe } => {
            bench::costs_command(&Cache::open()?, &recipe, &options)?
        }
        Task::Test(options) => test::command(&Cache::open()?, &options)?,
        Task::Lint => lint::command(&Cache::open()?)?,
        Task::Header => header::command(&Cache::open()?)?,
        Task::Docs => docs::write()?,
        Task::Series(action) => series::command(&Cache::open()?, &action)?,
        Task::Prune { all } => testbed::prune::prune(&Cache::open()?, all)?,
        Task::Dist => println!("{}", dist::tarball()?.display()),
    }
    Ok(())
}
