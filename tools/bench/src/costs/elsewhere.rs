//! What workloads with nothing to gain pay.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::process::Run;

use super::callgrind;
use crate::meter::Meter;
use crate::stats::median;

/// Workloads that have nothing to gain, as pgbench's arguments.
const ELSEWHERE: [(&str, &str); 11] = [
    ("select-only", "--select-only --transactions=5000"),
    ("select-only, prepared", "--select-only --protocol=prepared --transactions=5000"),
    ("TPC-B", "--transactions=1000"),
    ("TPC-B, prepared", "--protocol=prepared --transactions=1000"),
    ("connection per transaction", "--select-only --connect --transactions=20"),
    ("large sort, once", "--file=sort.sql --transactions=1"),
    ("large sort, 3 times", "--file=sort.sql --transactions=3"),
    ("hash join, once", "--file=join.sql --transactions=1"),
    ("bulk load", "--file=load.sql --transactions=1"),
    ("nested loop over an Append", "--file=rescan.sql --transactions=3"),
    ("the same, pruned at run time", "--file=pruned.sql --transactions=3"),
];

/// What one workload costs one server.
#[derive(Serialize, Deserialize)]
struct Cost {
    instructions: u64,
    faults: f64,
    peak_kb: u64,
}

#[derive(Serialize, Deserialize)]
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
            callgrind::change(before.instructions, after.instructions, 2),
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
    let mut session = cluster.connect()?;
    session.batch_execute(
        "copy pgbench_accounts to program 'cat > ../accounts.txt';
         create table loaded (like pgbench_accounts including indexes);
         create table parted (k int, v int) partition by hash (k);
         do $$ begin for n in 0..7 loop
             execute format('create table parted%s partition of parted for values with (modulus 8, remainder %s)', n, n);
         end loop; end $$;
         insert into parted select i, i from generate_series(1, 100000) i;
         create index on parted (k); create index on parted (v)",
    )?;
    session.batch_execute("vacuum analyze parted")?;
    drop(session);
    cluster.write(
        "load.sql",
        "truncate loaded; copy loaded from '../accounts.txt' where aid <= 200000",
    )?;
    for (file, column) in [("rescan.sql", "v"), ("pruned.sql", "k")] {
        let inner = format!("select * from parted where {column} = i offset 0");
        cluster.write(
            file,
            format!("select max(k + v) from generate_series(1, 5000) i, lateral ({inner}) p"),
        )?;
    }
    let run = |cluster: &Cluster, args: &str| {
        let meter = Meter { cluster, tools: prefix };
        meter.run(meter.command().args(args.split(' ')).arg("--random-seed=1"))
    };

    let mut costs = Vec::new();
    for (name, args) in ELSEWHERE {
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
        ensure!(peak_kb > 0, "the backend of {name:?} ended unseen; is the machine busy?");
        let faults = (0..5).map(|_| run(&cluster, args)).collect::<Result<Vec<_>>>()?;
        costs.push(Cost { instructions: 0, faults: median(&faults), peak_kb });
    }

    cluster.stop();
    callgrind::wrap(&mut cluster);
    for ((name, args), cost) in ELSEWHERE.iter().zip(&mut costs) {
        eprintln!("==> counting instructions: {name}");
        // A backend writes its count as it ends, and a shutdown waits for that.
        cluster.start()?;
        run(&cluster, args)?;
        cluster.stop();
        cost.instructions = callgrind::take(&cluster)?;
    }
    Ok(costs)
}
