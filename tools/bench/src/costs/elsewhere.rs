//! What workloads with nothing to gain pay.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use testbed::cluster::Cluster;
use testbed::process::Run;

use crate::meter::Meter;
use crate::stats::median;

/// Workloads that have nothing to gain, as pgbench's arguments.
const ELSEWHERE: [(&str, &str); 8] = [
    ("select-only", "--select-only --transactions=5000"),
    ("select-only, prepared", "--select-only --protocol=prepared --transactions=5000"),
    ("TPC-B", "--transactions=1000"),
    ("TPC-B, prepared", "--protocol=prepared --transactions=1000"),
    ("connection per transaction", "--select-only --connect --transactions=20"),
    ("large sort, once", "--file=sort.sql --transactions=1"),
    ("large sort, 3 times", "--file=sort.sql --transactions=3"),
    ("hash join, once", "--file=join.sql --transactions=1"),
];

/// What one workload costs one server.
#[derive(Serialize)]
struct Cost {
    instructions: u64,
    faults: f64,
    peak_kb: u64,
}

#[derive(Serialize)]
pub struct Elsewhere {
    workload: String,
    stock: Cost,
    patched: Cost,
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Elsewhere>> {
    let costs = costs_elsewhere(stock)?.into_iter().zip(costs_elsewhere(patched)?);
    let row = |((name, _), (stock, patched)): ((&str, _), _)| Elsewhere {
        workload: name.into(),
        stock,
        patched,
    };
    Ok(ELSEWHERE.into_iter().zip(costs).map(row).collect())
}

pub fn table(rows: &[Elsewhere]) -> String {
    let rows = rows.iter().map(|Elsewhere { workload, stock: before, patched: after }| {
        [
            workload.clone(),
            format!(
                "{:+.2}%",
                (after.instructions as f64 / before.instructions as f64 - 1.0) * 100.0
            ),
            format!("{} / {}", before.faults, after.faults),
            format!("{} / {}", before.peak_kb / 1024, after.peak_kb / 1024),
        ]
    });
    crate::table::table(
        ["workload", "instructions", "faults, stock / pg_amapi", "peak MB, stock / pg_amapi"],
        rows,
    )
}

fn costs_elsewhere(prefix: &Path) -> Result<Vec<Cost>> {
    let mut cluster = Cluster::new(prefix)?;
    cluster.settings.extend(
        ["work_mem=256MB", "max_parallel_workers_per_gather=0", "enable_mergejoin=off"]
            .map(String::from),
    );
    cluster.start()?;
    cluster.client("pgbench").args(["--initialize", "--scale=5"]).read()?;
    cluster
        .write("sort.sql", "select * from pgbench_accounts order by hashint4(aid) offset 500000")?;
    cluster.write("join.sql", "select max(b.filler) from pgbench_accounts a join pgbench_accounts b on a.aid + 1 = b.aid - 1")?;
    let run = |cluster: &Cluster, args: &str| {
        let args: Vec<_> = args.split(' ').chain(["--random-seed=1"]).collect();
        Meter { cluster, tools: prefix }.pgbench(&args)
    };

    let mut costs = Vec::new();
    for (_, args) in ELSEWHERE {
        // The first run watches the peak, and warms the buffers for the others.
        let mut peak_kb = 0;
        std::thread::scope(|scope| {
            let pgbench = scope.spawn(|| run(&cluster, args));
            while !pgbench.is_finished() {
                let backends = Meter { cluster: &cluster, tools: prefix }.backends()?;
                peak_kb = backends
                    .iter()
                    .filter_map(|backend| backend.status().ok()?.vmhwm)
                    .fold(peak_kb, u64::max);
            }
            pgbench.join().map_err(|_| anyhow!("pgbench's thread panicked"))?
        })?;
        let faults = (0..5).map(|_| Ok(run(&cluster, args)?.faults)).collect::<Result<Vec<_>>>()?;
        costs.push(Cost { instructions: 0, faults: median(&faults), peak_kb });
    }

    cluster.stop();
    let callgrind = [
        "valgrind",
        "--tool=callgrind",
        "--toggle-collect=BackendMain",
        "--callgrind-out-file=callgrind.%p",
    ];
    cluster.wrapper = callgrind.map(String::from).into();
    for ((name, args), cost) in ELSEWHERE.iter().zip(&mut costs) {
        eprintln!("==> counting instructions: {name}");
        // A backend writes its count as it ends, and a shutdown waits for that.
        cluster.start()?;
        run(&cluster, args)?;
        cluster.stop();
        cost.instructions = take_instruction_counts(cluster.dir())?;
    }
    Ok(costs)
}

/// Adds up and removes callgrind's files.
fn take_instruction_counts(dir: &Path) -> Result<u64> {
    let mut total = 0;
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.file_stem().is_some_and(|stem| stem == "callgrind") {
            let profile = fs::read_to_string(&path)?;
            let count = profile.lines().find_map(|line| line.strip_prefix("totals: "));
            total += count.context("a profile has no total")?.trim().parse::<u64>()?;
            fs::remove_file(path)?;
        }
    }
    Ok(total)
}
