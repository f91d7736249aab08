//! The time of each statement of a user's scripts, as pgbench reports it.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::process::Run;

use crate::contender::{Contender, baseline_of};
use crate::meter::{Meter, check_summary};
use crate::mode::Mode;
use crate::results::Cell;
use crate::setup;
use crate::stats::{Ratio, median};
use crate::table::{escape, table_of};
use crate::workload::{WARM_UP, Workload, followed_by};

/// A statement is slower if it surely takes so many times as long.
const SLOWER: f64 = 1.1;
/// The least number of times that a round runs each script, on average, after its warm-up.
const LEAST_RUNS: u32 = 2 * WARM_UP;
/// So many characters of a statement are shown.
const WIDTH: usize = 60;

#[derive(Serialize, Deserialize)]
pub struct Statement {
    pub mode: Mode,
    /// Its first line.
    pub text: String,
    /// Each server's name, and the statement's mean milliseconds there in each round.
    pub times: Vec<(String, Vec<f64>)>,
}

impl Statement {
    fn on(&self, server: &str) -> Option<&[f64]> {
        Some(&self.times.iter().find(|it| it.0 == server)?.1)
    }

    pub fn is_slower(&self, server: &str, baseline: &str) -> bool {
        let ratio = self.on(server).zip(self.on(baseline)).and_then(|pair| Ratio::of([pair]));
        ratio.is_some_and(|it| it.low > 1.0 && it.mean > SLOWER)
    }

    pub fn label(&self) -> String {
        escape(&self.text.chars().take(WIDTH).collect::<String>())
    }
}

pub fn table(statements: &[Statement]) -> String {
    let servers: Vec<_> = statements[0].times.iter().map(|it| escape(&it.0)).collect();
    let row = |statement: &Statement| {
        let cell = |(server, times): &(String, Vec<f64>)| {
            let is_slower = baseline_of(server).is_some_and(|it| statement.is_slower(server, it));
            format!("{:.3}{}", median(times), if is_slower { " **slower**" } else { "" })
        };
        let start = [statement.label(), statement.mode.name().into()];
        start.into_iter().chain(statement.times.iter().map(cell)).collect()
    };
    let header: Vec<_> =
        ["ms, one client", "sent as"].into_iter().chain(servers.iter().map(|it| &**it)).collect();
    table_of(&header, &statements.iter().map(row).collect::<Vec<_>>())
}

/// Whether a few runs of each script write anything.
pub fn any_writes(
    Contender { name, cluster, .. }: &Contender,
    workload: &Workload,
) -> Result<bool> {
    let mut session = setup::superuser(cluster)?;
    let mut next_xid = || -> Result<String> {
        Ok(session.query_one("select pg_snapshot_xmax(pg_current_snapshot())::text", &[])?.get(0))
    };
    let before = next_xid()?;
    time_each(Meter { cluster, tools: &cluster.prefix }, workload, Mode::Simple, 0)
        .with_context(|| format!("the script failed on {name}"))?;
    Ok(next_xid()? != before)
}

/// The servers take turns. Each runs as many transactions as one of its clients did in a round of `cell`. If the scripts write,
/// each runs as many as the first server, so that all have the same rows.
pub fn measure(
    contenders: &[Contender],
    workload: &Workload,
    cell: &Cell,
    rounds: u32,
    writes: bool,
) -> Result<Vec<Statement>> {
    let mode = cell.mode;
    eprintln!("==> measuring each statement, {}", mode.name());
    let mut statements = Vec::<Statement>::new();
    for _ in 0..rounds {
        for (server, contender) in contenders.iter().enumerate() {
            let meter = Meter { cluster: &contender.cluster, tools: &contenders[0].cluster.prefix };
            let pace = &cell.runs[if writes { 0 } else { server }];
            let each_second = median(&pace.tps) / f64::from(cell.clients);
            let times =
                time_each(meter, workload, mode, (each_second * f64::from(cell.seconds)) as u32)
                    .with_context(|| format!("the script failed on {}", contender.name))?;
            for (number, (text, ms)) in times.into_iter().enumerate() {
                if number == statements.len() {
                    let times = contenders.iter().map(|it| (it.name.clone(), Vec::new())).collect();
                    statements.push(Statement { mode, text, times });
                }
                statements[number].times[server].1.push(ms);
            }
        }
    }
    // A branch that was not taken has no time.
    statements.retain(|it| it.times.iter().all(|(_, rounds)| rounds.iter().all(|&ms| ms > 0.0)));
    Ok(statements)
}

/// Each script has two copies, of which a connection runs the first until it is warm. Only the second counts.
fn time_each(
    meter: Meter,
    workload: &Workload,
    mode: Mode,
    transactions: u32,
) -> Result<Vec<(String, f64)>> {
    let mut pgbench = meter.command();
    let scripts: Vec<_> = workload.scripts().into_iter().filter(|it| it.1 > 0).collect();
    for (number, (text, _)) in scripts.iter().enumerate() {
        let runs = format!("pg_amapi_runs{number}");
        let [cold, warm] = ["\\else\n", "\\endif\n"].map(|ending| followed_by(text, ending));
        let script = format!("\\set {runs} :{runs} + 1\n\\if :{runs} <= {WARM_UP}\n{cold}{warm}");
        pgbench.arg("--file").arg(meter.cluster.write(&format!("statements{number}.sql"), script)?);
        pgbench.arg(format!("--define={runs}=0"));
    }
    let transactions = transactions.max((WARM_UP + LEAST_RUNS) * scripts.len() as u32);
    pgbench.args(workload.variables()).args(["--report-per-command", "--random-seed=1"]);
    pgbench.args(["--protocol", mode.name(), &format!("--transactions={transactions}")]);
    // pgbench reads the clock again only if it has had to wait. A backend that took the core from it and answered at once would
    // have its time charged to the next statement. Under this policy, a backend that wakes up lets pgbench go on.
    set_policy(meter.cluster, "--batch")?;
    let output = pgbench.read()?;
    set_policy(meter.cluster, "--other")?;
    check_summary(&output)?;
    parse(&output)
}

/// Sets the scheduling policy of the server's next backends.
fn set_policy(cluster: &Cluster, policy: &str) -> Result<()> {
    let postmaster = cluster.pid()?.to_string();
    Command::new("chrt").args([policy, "--pid", "0", &postmaster]).read().map(drop)
}

/// The statements of each script's second copy.
fn parse(output: &str) -> Result<Vec<(String, f64)>> {
    let mut statements = Vec::new();
    for script in output.split("statement latencies in milliseconds").skip(1) {
        let command = |line: &str| {
            let (ms, rest) = line.trim_start().split_once(' ')?;
            let (_failures, text) = rest.trim_start().split_once(' ')?;
            Some((text.trim().to_owned(), ms.parse::<f64>().ok()?))
        };
        let commands: Vec<_> = script.lines().skip(1).filter_map(command).collect();
        ensure!(commands.len() >= 4, "pgbench has not reported each command:\n{output}");
        // Two commands come before the first copy, and one after each.
        let second = commands[commands.len() / 2 + 1..].iter();
        statements.extend(second.filter(|it| !it.0.starts_with('\\')).cloned());
    }
    Ok(statements)
}
