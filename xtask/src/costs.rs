//! `cargo xtask costs`: the measurements that are not throughput.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use postgres::Client;

use crate::bench::stats::{Ratio, median};
use crate::bench::workload::{REFERENCE_QUERY, Workload};
use crate::bench::{Contender, Meter};
use crate::build::{Builder, Recipe};
use crate::cache::Cache;
use crate::cluster::Cluster;
use crate::process::{Run, pause};
use crate::table::table;
use crate::{c_module, procfs, tools};

/// A measurement.
#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// The time of a warm lookup inside a backend
    Lookups,
    /// Index memory, and the address space of 500 connections
    Memory,
    /// Instructions, page faults and peak memory of workloads that are not on the cliff
    Elsewhere,
}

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

/// Takes the measurements and prints them.
pub fn command(cache: &Cache, recipe: &Recipe, only: &[Part]) -> Result<()> {
    let builder = Builder::new(cache, recipe)?;
    let (stock, patched) = (builder.stock()?, builder.patched()?);
    for part in if only.is_empty() { Part::value_variants() } else { only } {
        let table = match part {
            Part::Lookups => lookups(&stock, &patched)?,
            Part::Memory => memory(&stock, &patched)?,
            Part::Elsewhere => {
                tools::require(cache, &["valgrind"])?;
                elsewhere(&stock, &patched)?
            }
        };
        println!("{table}");
    }
    Ok(())
}

fn lookups(stock: &Path, patched: &Path) -> Result<String> {
    eprintln!("==> timing lookups");
    let module = c_module::compile(stock, "benches/lookup.c")?;
    let open = |prefix| -> Result<(Client, Cluster)> {
        let mut cluster = Cluster::new(prefix)?;
        cluster.settings.push(format!("dynamic_library_path={}:$libdir", cluster.dir().display()));
        cluster.write("lookup.so", &module)?;
        cluster.start()?;
        let mut session = cluster.connect()?;
        session.batch_execute(
            "create extension bloom;
             create function time_lookups(oid, int, bool) returns float8 as 'lookup' language c",
        )?;
        Ok((session, cluster))
    };
    let (mut stock, mut patched) = (open(stock)?, open(patched)?);

    let mut rows = Vec::new();
    for (name, am, free) in [
        ("btree", "btree", false),
        ("btree, with pfree", "btree", true),
        ("bloom, with pfree", "bloom", true),
        ("a user's AM with btree's handler", "user1", false),
        ("the same among 2,000", "user2000", false),
    ] {
        if let Some(count) = am.strip_prefix("user") {
            let create_and_look_up = format!(
                "do $$ begin for n in (select count(*) + 1 from pg_am where amname like 'user%')..{count} loop
                     execute format('create access method user%s type index handler bthandler', n);
                 end loop; end $$;
                 select time_lookups(oid, 1, true) from pg_am where amtype = 'i'"
            );
            stock.0.batch_execute(&create_and_look_up)?;
            patched.0.batch_execute(&create_and_look_up)?;
        }
        let time = |session: &mut Client, free: bool| -> Result<f64> {
            let sql = "select time_lookups(oid, 1000000, $2) from pg_am where amname = $1";
            Ok(session.query_one(sql, &[&am, &free])?.get(0))
        };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for _ in 0..30 {
            before.push(time(&mut stock.0, true)?);
            after.push(time(&mut patched.0, free)?);
        }
        let ratio = Ratio::of([(&before[..], &after[..])]).context("too few rounds")?;
        rows.push([
            name.into(),
            format!("{:.1}", median(&before)),
            format!("{:.1}", median(&after)),
            ratio.to_string(),
        ]);
    }
    Ok(table(["lookup", "stock ns, with pfree", "pg_amapi ns", "times as fast (95%)"], rows))
}

fn memory(stock: &Path, patched: &Path) -> Result<String> {
    const CONNECTIONS: usize = 500;
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;

    let mut rows = Vec::new();
    for Contender { name, mut cluster } in Contender::standing(stock, patched)? {
        eprintln!("==> opening {CONNECTIONS} connections to {name}");
        cluster.settings.push(format!("max_connections={}", CONNECTIONS + 10));
        cluster.start()?;
        Workload::Reference { partitions: 100 }.load(&cluster)?;

        // VmData is the private writable address space, which strict overcommit charges for.
        let (mut sessions, mut busy_kb) = (Vec::new(), 0);
        for _ in 0..CONNECTIONS {
            let mut session = cluster.connect()?;
            let pid = session.query_one("select pg_backend_pid()", &[])?.get::<_, i32>(0) as u32;
            (0..3).try_for_each(|_| session.batch_execute(REFERENCE_QUERY))?;
            busy_kb += procfs::status(pid, "VmData")?;
            sessions.push((session, pid));
            pause(Duration::ZERO)?;
        }
        pause(Duration::from_secs(15))?;
        let idle_kb: u64 =
            sessions.iter().map(|&(_, pid)| procfs::status(pid, "VmData")).sum::<Result<_>>()?;
        let sql = "select sum(total_bytes)::int8 from pg_backend_memory_contexts \
                   where name = 'index info' and ident like 'pgbench%'";
        let index_bytes: i64 = sessions[0].0.query_one(sql, &[])?.get(0);
        rows.push([
            name,
            (index_bytes / 1024).to_string(),
            (busy_kb / 1024).to_string(),
            (idle_kb / 1024).to_string(),
        ]);
    }
    Ok(table(["server", "index info kB", "500 busy backends, committed MB", "the same idle"], rows))
}

/// What one workload costs one server.
struct Cost {
    instructions: u64,
    faults: f64,
    peak_kb: u64,
}

fn elsewhere(stock: &Path, patched: &Path) -> Result<String> {
    let (before, after) = (costs_elsewhere(stock)?, costs_elsewhere(patched)?);
    let rows = ELSEWHERE.iter().zip(before).zip(after).map(|(((name, _), before), after)| {
        [
            name.to_string(),
            format!(
                "{:+.2}%",
                (after.instructions as f64 / before.instructions as f64 - 1.0) * 100.0
            ),
            format!("{} / {}", before.faults, after.faults),
            format!("{} / {}", before.peak_kb / 1024, after.peak_kb / 1024),
        ]
    });
    Ok(table(
        ["workload", "instructions", "faults, stock / pg_amapi", "peak MB, stock / pg_amapi"],
        rows,
    ))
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
                    .flat_map(|&pid| procfs::status(pid, "VmHWM"))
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
