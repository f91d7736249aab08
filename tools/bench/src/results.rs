//! What a benchmark measured. This is also the format of `results.json`.

use std::process::Command;

use anyhow::Result;
use procfs::{CpuInfo, Current, Meminfo};
use serde::{Deserialize, Serialize};
use testbed::process::{Run, cores};

use crate::contender::Contender;
use crate::costs::all::Costs;
use crate::mode::Mode;
use crate::statements::Statement;
use crate::stats::Ratio;
use crate::workload::Workload;

/// Raise this when a field is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

/// A whole benchmark.
#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub(super) format_version: u32,
    pub(super) pg_amapi_version: String,
    pub(super) machine: Machine,
    pub(super) script: String,
    pub(super) servers: Vec<Server>,
    pub(super) cells: Vec<Cell>,
    pub(super) overall: Vec<Comparison>,
    /// The same two for connections that have run one large sort.
    #[serde(default)]
    pub(super) pooled: Vec<Cell>,
    #[serde(default)]
    pub(super) pooled_overall: Vec<Comparison>,
    pub(super) sweep: Vec<Cell>,
    /// Those of a user's own scripts.
    #[serde(default)]
    pub(super) statements: Vec<Statement>,
    #[serde(default)]
    pub(super) costs: Costs,
}

impl Results {
    /// This machine, with nothing measured yet.
    pub(super) fn empty() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            pg_amapi_version: env!("CARGO_PKG_VERSION").into(),
            machine: Machine::describe(),
            ..Self::default()
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Machine {
    pub cpu: String,
    pub cores: usize,
    pub memory: String,
    pub system: String,
    pub libc: String,
    pub rustc: String,
}

#[derive(Serialize, Deserialize)]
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
#[derive(Serialize, Deserialize)]
pub(super) struct Cell {
    /// Its name in the suite.
    pub workload: Option<String>,
    pub mode: Mode,
    pub clients: u32,
    pub partitions: Option<u32>,
    /// Whether each connection began with one large sort.
    #[serde(default)]
    pub pooled: bool,
    pub seconds: u32,
    /// In the order of `servers`.
    pub runs: Vec<Runs>,
}

/// One server's runs of a cell, one for each round.
#[derive(Serialize, Deserialize)]
pub(super) struct Runs {
    pub server: String,
    pub tps: Vec<f64>,
    pub faults_per_transaction: Vec<f64>,
    /// The backends' own, without pgbench's.
    #[serde(default)]
    pub cpu_ms_per_transaction: Vec<f64>,
    /// Whether every client was past its first transactions when the first round began.
    #[serde(default)]
    pub warmed_up: bool,
    pub ratio_to_stock: Option<Ratio>,
}

/// Throughput over all cells.
#[derive(Serialize, Deserialize)]
pub(super) struct Comparison {
    pub server: String,
    pub baseline: String,
    pub ratio: Option<Ratio>,
}

impl Cell {
    pub fn new(workload: &Workload, mode: Mode, clients: u32, seconds: u32) -> Self {
        let partitions = workload.partitions();
        let workload = workload.name().map(String::from);
        Self { workload, mode, clients, partitions, pooled: false, seconds, runs: Vec::new() }
    }

    pub fn label(&self) -> String {
        let (mode, clients) = (self.mode.name(), self.clients);
        let label = match &self.workload {
            Some(workload) if clients == 1 => format!("{workload}, {mode}"),
            Some(workload) => format!("{workload}, {mode}, {clients} clients"),
            None => format!("{mode}, {clients} client{}", if clients == 1 { "" } else { "s" }),
        };
        if self.pooled { label + ", pooled" } else { label }
    }

    pub fn runs_of(&self, server: &str) -> Option<&Runs> {
        self.runs.iter().find(|runs| runs.server == server)
    }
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
        // Neither place says anything to a reader of the report.
        let general = |text: &str| {
            let text = text.replace(&*cluster.dir().to_string_lossy(), "$CLUSTER");
            text.replace(&*cluster.prefix.to_string_lossy(), "$PREFIX")
        };
        Ok(Self {
            name: contender.name.clone(),
            version: cluster.connect()?.query_one("select version()", &[])?.get(0),
            configure: general(&ask(cluster.client("pg_config").arg("--configure"))),
            cflags: general(&ask(cluster.client("pg_config").arg("--cflags"))),
            environment: cluster.env.clone(),
            settings: cluster.settings.iter().map(|setting| general(setting)).collect(),
            idle_kb,
        })
    }
}

const UNKNOWN: &str = "unknown";

fn ask(command: &mut Command) -> String {
    command.read().unwrap_or(UNKNOWN.into())
}
