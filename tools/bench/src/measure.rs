//! Throughput: the servers take turns at each cell.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use testbed::kernel;
use testbed::process::{Job, cores, pause};

use crate::meter::Meter;
use crate::results::{Cell, Comparison, Mode, Results, Runs, Server};
use crate::stats::Ratio;
use crate::workload::Workload;
use crate::{Contender, PATCHED};

/// The seconds of idling after which a backend's memory is read.
pub const IDLE_SECONDS: u32 = 15;
/// A connection's page faults are start-up costs for this many transactions.
const WARM_UP: u32 = 8;

/// How much to measure.
pub struct Plan {
    /// The length of a run, if not the shortest that is of use.
    pub seconds: Option<u32>,
    /// How often each server runs each cell.
    pub rounds: u32,
    /// The client counts.
    pub clients: Vec<u32>,
    /// The partition counts, for the reference workload.
    pub sweep: Vec<u32>,
    /// How often each server runs each of those.
    pub sweep_rounds: u32,
}

impl Plan {
    fn cell(&self, mode: Mode, clients: u32, partitions: Option<u32>) -> Cell {
        // Many clients spend much of the first second warming their caches.
        let seconds = self.seconds.unwrap_or(if clients > 4 { 2 } else { 1 });
        Cell { mode, clients, partitions, seconds, runs: Vec::new() }
    }
}

pub(super) fn all(
    contenders: &mut [Contender],
    workload: &Workload,
    plan: &Plan,
) -> Result<Results> {
    let connections = plan.clients.iter().max().map_or(0, |most| most + 10).max(100);
    for contender in contenders.iter_mut() {
        contender.cluster.settings.push(format!("max_connections={connections}"));
        contender.cluster.start()?;
        contender.cluster.write("script.sql", workload.script())?;
    }
    load(contenders, workload)?;

    let partitions = match workload {
        Workload::Reference { partitions } => Some(*partitions),
        Workload::Custom { .. } => None,
    };
    let mut cells = Vec::new();
    for mode in Mode::ALL {
        for &clients in &plan.clients {
            cells.push(measure(contenders, plan.cell(mode, clients, partitions), plan.rounds)?);
        }
    }

    let idle = idle_memory(contenders, workload)?;
    let mut sweep = Vec::new();
    for &partitions in plan.sweep.iter().filter(|_| partitions.is_some()) {
        load(contenders, &Workload::Reference { partitions })?;
        for mode in Mode::ALL {
            sweep.push(measure(
                contenders,
                plan.cell(mode, 1, Some(partitions)),
                plan.sweep_rounds,
            )?);
        }
    }

    Ok(Results {
        script: workload.script().into(),
        servers: contenders
            .iter()
            .zip(idle)
            .map(|(contender, kb)| Server::describe(contender, kb))
            .collect::<Result<_>>()?,
        overall: compare(contenders, &cells),
        cells,
        sweep,
        ..Results::empty()
    })
}

fn load(contenders: &[Contender], workload: &Workload) -> Result<()> {
    eprintln!("==> loading the data");
    let load =
        |it: &Contender| workload.load(&it.cluster).with_context(|| format!("on {}", it.name));
    std::thread::scope(|scope| {
        let loads: Vec<_> = contenders.iter().map(|it| scope.spawn(move || load(it))).collect();
        loads.into_iter().try_for_each(|load| load.join().expect("loading does not panic"))
    })
}

/// Fills in the runs of `cell`.
fn measure(contenders: &[Contender], mut cell: Cell, rounds: u32) -> Result<Cell> {
    let (mode, clients) = (cell.mode.name(), cell.clients);
    let partitions =
        cell.partitions.map(|count| format!(", partitions {count}")).unwrap_or_default();
    eprintln!("==> measuring {mode}, clients {clients}{partitions}");
    let pgbench = |contender: &Contender, clients: u32, length: String| {
        let meter = Meter { cluster: &contender.cluster, tools: &contenders[0].cluster.prefix };
        let jobs = format!("--jobs={}", cores().div_ceil(2));
        let args = [
            "--file=script.sql",
            "--protocol",
            mode,
            &format!("--client={clients}"),
            &jobs,
            &length,
        ];
        meter.pgbench(&args).with_context(|| format!("the script failed on {}", contender.name))
    };

    // What a short run costs is taken off each run's faults, which leaves the steady state.
    let mut warm_ups = Vec::new();
    for contender in contenders {
        pgbench(contender, 1, "--transactions=1".into())?;
        warm_ups.push(pgbench(contender, clients, format!("--transactions={WARM_UP}"))?);
        let server = contender.name.clone();
        cell.runs.push(Runs {
            server,
            tps: Vec::new(),
            faults_per_transaction: Vec::new(),
            ratio_to_stock: None,
        });
    }
    for round in 0..rounds as usize {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            let (run, warm_up) = (
                pgbench(&contenders[index], clients, format!("--time={}", cell.seconds))?,
                &warm_ups[index],
            );
            let faults = match run.transactions - warm_up.transactions {
                later if later >= warm_up.transactions / 2.0 => {
                    (run.faults - warm_up.faults).max(0.0) / later
                }
                _ => run.faults / run.transactions,
            };
            cell.runs[index].tps.push(run.tps);
            cell.runs[index].faults_per_transaction.push(faults);
        }
    }
    let stock = cell.runs[0].tps.clone();
    for runs in &mut cell.runs[1..] {
        runs.ratio_to_stock = Ratio::of([(&runs.tps[..], &stock[..])]);
    }
    Ok(cell)
}

/// Every server against the first, and the patched server against the rest.
fn compare(contenders: &[Contender], cells: &[Cell]) -> Vec<Comparison> {
    let patched = contenders.iter().position(|contender| contender.name == PATCHED);
    let others = 1..contenders.len();
    let against_stock = others.clone().map(|server| (server, 0));
    let against_peers =
        others.filter_map(|peer| Some((patched.filter(|&patched| patched != peer)?, peer)));
    let comparison = |(server, baseline): (usize, usize)| Comparison {
        server: contenders[server].name.clone(),
        baseline: contenders[baseline].name.clone(),
        ratio: Ratio::of(
            cells.iter().map(|cell| (&cell.runs[server].tps[..], &cell.runs[baseline].tps[..])),
        ),
    };
    against_stock.chain(against_peers).map(comparison).collect()
}

/// Each server's private kB in a backend that has run the script once and then idled.
fn idle_memory(contenders: &[Contender], workload: &Workload) -> Result<Vec<u64>> {
    eprintln!("==> letting a backend idle for {IDLE_SECONDS} s");
    let mut sleepers = Vec::new();
    for Contender { cluster, .. } in contenders {
        let script =
            cluster.write("idle.sql", format!("{}\n;\n\\sleep 1000 s\n", workload.script()))?;
        let mut pgbench = cluster.client_from(&contenders[0].cluster.prefix, "pgbench");
        pgbench
            .args(["--no-vacuum", "--transactions=1", "--file"])
            .arg(script)
            .stdout(Stdio::null());
        sleepers.push(Job::spawn(&mut pgbench)?);
    }
    let idle_backend = format!(
        "select pid from pg_stat_activity where application_name = 'pgbench' and state like 'idle%' \
         and state_change < now() - interval '{IDLE_SECONDS} s'"
    );
    let read = |(contender, sleeper): (&Contender, &mut Job)| {
        let mut session = contender.cluster.connect()?;
        while sleeper.child().try_wait()?.is_none() {
            if let Some(row) = session.query(&idle_backend, &[])?.first() {
                return kernel::private_kb(row.get::<_, i32>(0) as u32);
            }
            pause(Duration::from_millis(200))?;
        }
        bail!("the script failed on {} before its backend had idled", contender.name)
    };
    contenders.iter().zip(&mut sleepers).map(read).collect()
}
