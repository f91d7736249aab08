//! Throughput: the servers take turns at each cell.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use testbed::kernel;
use testbed::process::{Job, cores, pause};

use crate::clients::{Clients, Work};
use crate::contender::{Contender, PATCHED, PLAIN, TUNED};
use crate::meter::Meter;
use crate::mode::Mode;
use crate::results::{Cell, Comparison, Results, Runs, Server};
use crate::stats::Ratio;
use crate::unpartition::unpartition;
use crate::workload::{self, WARM_UP, Workload};
use crate::{setup, statements};

/// The seconds of idling after which a backend's memory is read.
pub const IDLE_SECONDS: u32 = 15;
const TURN: Duration = Duration::from_millis(100);
const TURNS_A_SECOND: usize = 10;
/// The warm-up of a cell ends after this many turns for each second of a round, done or not.
const MOST_WARM_UP_TURNS: usize = 50;

/// A turn lasts until its queries have ended, so a few more see a pooled connection's sort through.
const SORT_TURNS: usize = 4;

/// How much to measure.
pub struct Plan {
    /// How long each server runs in each round.
    pub seconds: u32,
    /// How many rounds each cell has.
    pub rounds: u32,
    /// The client counts.
    pub clients: Vec<u32>,
    /// The partition counts, for a workload whose size can be chosen.
    pub sweep: Vec<u32>,
    /// How many rounds each of those has.
    pub sweep_rounds: u32,
}

pub(super) fn all(
    contenders: &mut Vec<Contender>,
    workloads: &[Workload],
    plan: &Plan,
) -> Result<Results> {
    let connections = plan.clients.iter().max().map_or(0, |most| most + 10).max(100);
    for contender in contenders.iter_mut() {
        let ours =
            [format!("max_connections={connections}"), "max_locks_per_transaction=1024".into()];
        contender.cluster.settings.splice(..0, ours);
    }

    let (mut cells, mut pooled, mut idle) = (Vec::new(), Vec::new(), Vec::new());
    let mut statements = Vec::new();
    for workload in workloads {
        let settings: Vec<_> = contenders.iter().map(|it| it.cluster.settings.clone()).collect();
        if let Err(error) = workload.provide(contenders) {
            eprintln!("warning: leaving {} out: {error:#}", workload.name().unwrap_or_default());
            continue;
        }
        workload::load_everywhere(workload, contenders)?;
        if workload.is_users() {
            contenders.retain(|it| it.name != PLAIN || has_plain_tables(it, workload));
        }
        // A faster server would otherwise have more rows, and older statistics, in each later cell.
        let writes = workload.is_users() && statements::any_writes(&contenders[0], workload)?;
        if writes {
            contenders.iter_mut().try_for_each(|it| it.cluster.save_data())?;
        }
        let undo_writes = |contenders: &mut [Contender]| {
            contenders.iter_mut().filter(|_| writes).try_for_each(|it| it.cluster.restore_data())
        };
        for &mode in workload.modes() {
            for &clients in &plan.clients {
                let cell = Cell::new(workload, mode, clients, plan.seconds);
                cells.push(measure(contenders, workload, cell, plan.rounds)?);
                undo_writes(contenders)?;
            }
            if workload.is_users() {
                let first = &cells[cells.len() - plan.clients.len()];
                let times = statements::measure(contenders, workload, first, plan.rounds, writes)?;
                statements.extend(times);
                undo_writes(contenders)?;
            }
        }
        for &mode in workload.modes().iter().filter(|_| workload.name().is_none()) {
            let cell =
                Cell { pooled: true, ..Cell::new(workload, mode, plan.clients[0], plan.seconds) };
            pooled.push(measure(contenders, workload, cell, plan.rounds)?);
            undo_writes(contenders)?;
        }
        if idle.is_empty() {
            idle = idle_memory(contenders, workload)?;
        }
        // What one workload of the suite has set is not for the next.
        if workloads.len() > 1 {
            contenders.iter_mut().zip(settings).for_each(|(it, old)| it.cluster.settings = old);
        }
    }

    let mut sweep = Vec::new();
    for workload in plan.sweep.iter().filter_map(|&partitions| workloads[0].resized(partitions)) {
        workload::load_everywhere(&workload, contenders)?;
        for mode in Mode::ALL {
            let cell = Cell::new(&workload, mode, 1, plan.seconds);
            sweep.push(measure(contenders, &workload, cell, plan.sweep_rounds)?);
        }
    }

    let scripts = workloads.iter().flat_map(Workload::scripts).map(|(text, _)| text);
    Ok(Results {
        script: scripts.collect::<Vec<_>>().join("\n"),
        servers: contenders
            .iter()
            .zip(idle)
            .map(|(contender, kb)| Server::describe(contender, kb))
            .collect::<Result<_>>()?,
        overall: compare(contenders, &cells),
        cells,
        pooled_overall: if pooled.is_empty() { Vec::new() } else { compare(contenders, &pooled) },
        pooled,
        sweep,
        statements,
        ..Results::empty()
    })
}

/// Puts the server's rows into plain tables, and says whether that has worked and the scripts run on those.
fn has_plain_tables(Contender { cluster, .. }: &Contender, workload: &Workload) -> bool {
    let outcome = unpartition(cluster).and_then(|()| {
        let meter = Meter { cluster, tools: &cluster.prefix };
        let transactions =
            format!("--transactions={}", WARM_UP as usize * workload.scripts().len());
        meter.run(meter.command().args(workload.arguments(cluster, "")?).arg(transactions))
    });
    outcome.inspect_err(|error| eprintln!("warning: leaving plain tables out: {error:#}")).is_ok()
}

/// Fills in the runs of `cell`.
fn measure(
    contenders: &[Contender],
    workload: &Workload,
    mut cell: Cell,
    rounds: u32,
) -> Result<Cell> {
    eprintln!("==> measuring {}", cell.label());
    let failed = |index: usize| format!("the script failed on {}", contenders[index].name);
    let (mut all, mut slowest) = (Vec::new(), Duration::ZERO);
    for (index, Contender { cluster, .. }) in contenders.iter().enumerate() {
        let meter = Meter { cluster, tools: &contenders[0].cluster.prefix };
        let pgbench = |pooled: bool| -> Result<_> {
            let mut pgbench = meter.command();
            let scripts = if pooled {
                workload.pooled_arguments(cluster)
            } else {
                workload.arguments(cluster, "")
            };
            pgbench.args(scripts?).args(["--protocol", cell.mode.name()]);
            pgbench.args([
                format!("--client={}", cell.clients),
                format!("--jobs={}", cores().div_ceil(2)),
            ]);
            Ok(pgbench)
        };
        // This trial tells how long the warm-up must be.
        let start = Instant::now();
        meter.run(pgbench(false)?.arg("--transactions=2")).with_context(|| failed(index))?;
        slowest = slowest.max(start.elapsed());
        let pgbench = pgbench(cell.pooled)?;
        all.push(Clients::start(meter, pgbench, cell.clients).with_context(|| failed(index))?);
    }

    let warm_up = ((slowest * WARM_UP).div_duration_f64(TURN) as usize)
        .clamp(3, MOST_WARM_UP_TURNS * cell.seconds as usize)
        + if cell.pooled { SORT_TURNS } else { 0 };
    let round_length = cell.seconds as usize * TURNS_A_SECOND;
    let random = &mut fastrand::Rng::with_seed(1);
    let mut order: Vec<_> = (0..all.len()).collect();
    for _ in 0..warm_up + rounds as usize * round_length {
        // No server always follows the same other one.
        random.shuffle(&mut order);
        order
            .iter()
            .try_for_each(|&index| all[index].take_turn(TURN).with_context(|| failed(index)))?;
    }

    for (index, clients) in all.into_iter().enumerate() {
        let (turns, warmed) = clients.finish(warm_up).with_context(|| failed(index))?;
        let rounds = || turns[warm_up..].chunks(round_length);
        let sums =
            |figure: fn(&Work) -> f64| rounds().map(move |it| it.iter().map(figure).sum::<f64>());
        ensure!(
            sums(|turn| turn.transactions).all(|sum| sum > 0.0),
            "no transaction finished in a round on {}; try more --seconds",
            contenders[index].name
        );
        let per = |what, unit| sums(what).zip(sums(unit)).map(|(what, unit)| what / unit).collect();
        cell.runs.push(Runs {
            server: contenders[index].name.clone(),
            tps: per(|it| it.transactions, |it| it.seconds),
            faults_per_transaction: per(|it| it.faults, |it| it.transactions),
            cpu_ms_per_transaction: per(|it| 1000.0 * it.cpu_seconds, |it| it.transactions),
            warmed_up: warmed >= WARM_UP,
            ratio_to_stock: None,
        });
    }
    let stock = cell.runs[0].tps.clone();
    for runs in &mut cell.runs[1..] {
        runs.ratio_to_stock = Ratio::of([(&runs.tps[..], &stock[..])]);
    }
    Ok(cell)
}

/// Every server against stock and tuned stock, the patched server against the rest, and each server
/// with the module or a setting against the same without it.
fn compare(contenders: &[Contender], cells: &[Cell]) -> Vec<Comparison> {
    let mut comparisons = Vec::new();
    for (baseline, other) in contenders.iter().enumerate() {
        for (server, this) in
            contenders.iter().enumerate().skip(1).filter(|&(server, _)| server != baseline)
        {
            let adds_to_it = this.baseline.as_ref() == Some(&other.name);
            if baseline == 0 || other.name == TUNED || this.name == PATCHED || adds_to_it {
                let pairs = cells
                    .iter()
                    .map(|cell| (&cell.runs[server].tps[..], &cell.runs[baseline].tps[..]));
                let (server, baseline) = (this.name.clone(), other.name.clone());
                comparisons.push(Comparison { server, baseline, ratio: Ratio::of(pairs) });
            }
        }
    }
    comparisons
}

/// Each server's private kB in a backend that has run a script once and then idled.
fn idle_memory(contenders: &[Contender], workload: &Workload) -> Result<Vec<u64>> {
    eprintln!("==> letting a backend idle for {IDLE_SECONDS} s");
    let mut sleepers = Vec::new();
    for Contender { cluster, .. } in contenders {
        let mut pgbench = Meter { cluster, tools: &contenders[0].cluster.prefix }.command();
        pgbench.arg("--transactions=1").args(workload.arguments(cluster, "\\sleep 1000 s\n")?);
        sleepers.push(Job::spawn(pgbench.stdout(Stdio::null()))?);
    }
    let idle_backend = format!(
        "select pid from pg_stat_activity where application_name = 'pgbench' and state like 'idle%' \
         and state_change < now() - interval '{IDLE_SECONDS} s'"
    );
    let read = |(contender, sleeper): (&Contender, &mut Job)| {
        let mut session = setup::superuser(&contender.cluster)?;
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
