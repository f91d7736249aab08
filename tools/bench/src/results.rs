//! What a benchmark measured. This is also the format of `results.json`.

use std::process::Command;

use anyhow::Result;
use procfs::{CpuInfo, Current, Meminfo};
use serde::Serialize;
use testbed::process::{Run, cores};

use crate::Contender;
use crate::costs::Costs;
use crate::stats::Ratio;

/// Raise this when a field is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

/// A whole benchmark.
#[derive(Serialize)]
pub struct Results {
    pub(super) format_version: u32,
    pub(super) pg_amapi_version: &'static str,
    pub(super) machine: Machine,
    pub(super) script: String,
    pub(super) servers: Vec<Server>,
    pub(super) cells: Vec<Cell>,
    pub(super) overall: Vec<Comparison>,
    pub(super) sweep: Vec<Cell>,
    pub(super) costs: Costs,
}

impl Results {
    /// This machine, with nothing measured yet.
    pub(super) fn empty() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            pg_amapi_version: env!("CARGO_PKG_VERSION"),
            machine: Machine::describe(),
            script: String::new(),
            servers: Vec::new(),
            cells: Vec::new(),
            overall: Vec::new(),
            sweep: Vec::new(),
            costs: Costs::default(),
        }
    }
}

/// pgbench's query mode.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Planned for each execution.
    Simple,
    /// Planned once.
    Prepared,
}

impl Mode {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Simple, Self::Prepared];

    /// As pgbench spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Simple => "simple",
            Self::Prepared => "prepared",
        }
    }
}

#[derive(Serialize)]
pub(super) struct Machine {
    pub cpu: String,
    pub cores: usize,
    pub memory: String,
    pub system: String,
    pub libc: String,
    pub rustc: String,
}

#[derive(Serialize)]
pub(super) struct Server {
    pub name: String,
    pub version: String,
    pub configure: String,
    pub cflags: String,
    pub environment: Vec<(String, String)>,
    pub settings: Vec<String>,
    /// A backend's private memory once it has run the script and then idled.
    pub idle_kb: u64,
}

/// One way to run the script, on every server.
#[derive(Serialize)]
pub(super) struct Cell {
    pub mode: Mode,
    pub clients: u32,
    pub partitions: Option<u32>,
    pub seconds: u32,
    /// In the order of `servers`.
    pub runs: Vec<Runs>,
}

/// One server's runs of a cell, one for each round.
#[derive(Serialize)]
pub(super) struct Runs {
    pub server: String,
    pub tps: Vec<f64>,
    pub faults_per_transaction: Vec<f64>,
    pub ratio_to_stock: Option<Ratio>,
}

/// Throughput over all cells.
#[derive(Serialize)]
pub(super) struct Comparison {
    pub server: String,
    pub baseline: String,
    pub ratio: Option<Ratio>,
}

impl Machine {
    fn describe() -> Self {
        let cpu = CpuInfo::current().ok().and_then(|info| info.model_name(0).map(String::from));
        let memory = Meminfo::current().map(|info| format!("{} kB", info.mem_total / 1024));
        Self {
            cpu: cpu.unwrap_or(UNKNOWN.into()),
            cores: cores(),
            memory: memory.unwrap_or(UNKNOWN.into()),
            system: ask(Command::new("uname").arg("-srm")),
            libc: ask(Command::new("getconf").arg("GNU_LIBC_VERSION")),
            rustc: ask(Command::new("rustc").arg("-V")),
        }
    }
}

impl Server {
    pub fn describe(contender: &Contender, idle_kb: u64) -> Result<Self> {
        let cluster = &contender.cluster;
        Ok(Self {
            name: contender.name.clone(),
            version: cluster.connect()?.query_one("select version()", &[])?.get(0),
            configure: ask(cluster.client("pg_config").arg("--configure")),
            cflags: ask(cluster.client("pg_config").arg("--cflags")),
            environment: cluster.env.clone(),
            settings: cluster.settings.clone(),
            idle_kb,
        })
    }
}

const UNKNOWN: &str = "unknown";

fn ask(command: &mut Command) -> String {
    command.read().unwrap_or(UNKNOWN.into())
}
