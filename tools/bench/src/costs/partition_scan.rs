//! What `partition_scan` gains on stock with the module, and what it costs where it stands aside.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::{kernel, project_dir};

use super::callgrind::{self, MARK};
use super::{plain, workloads};
use crate::contender::{Contender, SCANNING, STOCK};
use crate::mode::Mode;
use crate::workload::Workload;

const NEWEST_TEN: &str = "select level, machine, at from machine_sample order by at desc limit 10";
const EARLIEST: &str = "select * from reading where probe = 7 order by t limit 20";
const LATEST_OF_DEVICE: &str = "select * from event where device = 7 order by at desc limit 10";
/// Further queries on the table of `by-id`.
const OTHERS: [(&str, &str); 3] = [
    (
        "two sets of partitions in turn",
        "\\set month 1 + :done % 2\nselect * from event where device = 7 and at >= '2025-0:month-01' order by at desc limit 10",
    ),
    ("a constant leaves one partition", "select * from event where at = '2025-01-03 00:00:40'"),
    ("a plain table", "select relname from pg_class where oid = 1259"),
];

#[derive(Serialize, Deserialize)]
pub struct Row {
    cell: String,
    stock: u64,
    scanning: u64,
}

pub fn table(rows: &[Row]) -> String {
    let rows = rows.iter().map(|row| {
        let [stock, scanning] = [row.stock, row.scanning].map(|it| (it / 1000).to_string());
        [
            row.cell.clone(),
            stock,
            scanning,
            format!("{:.2}", row.stock as f64 / row.scanning as f64),
        ]
    });
    crate::table::table(["thousands of instructions", STOCK, SCANNING, "stock over that"], rows)
}

pub fn memory_table(rows: &[Row]) -> String {
    let megabytes = |kb: u64| format!("{:.1}", kb as f64 / 1024.0);
    let rows =
        rows.iter().map(|row| [row.cell.clone(), megabytes(row.stock), megabytes(row.scanning)]);
    crate::table::table(["a backend's private MB", STOCK, SCANNING], rows)
}

/// The two servers, and the settings that each had at first.
struct Pair([Contender; 2], [Vec<String>; 2]);

impl Pair {
    fn new(stock: &Path) -> Result<Self> {
        let servers = [Contender::new(STOCK, stock)?, Contender::scanning(stock)?];
        let settings = servers.each_ref().map(|it| it.cluster.settings.clone());
        Ok(Self(servers, settings))
    }

    fn load(&mut self, workload: &Workload) -> Result<()> {
        // What one workload has set is not for the next.
        for (Contender { cluster, .. }, settings) in self.0.iter_mut().zip(&self.1) {
            cluster.wrapper.clear();
            cluster.settings.clone_from(settings);
        }
        workloads::load(workload, &mut self.0)
    }

    fn row(&self, cell: String, count: impl Fn(&Cluster) -> Result<u64>) -> Result<Row> {
        Ok(Row { cell, stock: count(&self.0[0].cluster)?, scanning: count(&self.0[1].cluster)? })
    }

    fn query(&self, name: &str, mode: Mode, sql: &str) -> Result<Row> {
        self.row(format!("{name}, {}", mode.name()), |it| workloads::count_runs(it, mode, sql, 6))
    }
}

fn setup(file: &str) -> Workload {
    Workload::unscripted(&project_dir().join("benches/workloads").join(file))
}

/// The reference workload, the suite, and what those lack.
pub fn measure(stock: &Path) -> Result<Vec<Row>> {
    let (mut pair, mut rows) = (Pair::new(stock)?, Vec::new());
    for workload in workloads::all()? {
        pair.load(&workload)?;
        let name = workload.name().unwrap_or("reference");
        for &mode in workload.modes() {
            rows.push(pair.row(format!("{name}, {}", mode.name()), |it| {
                workloads::count_opened(it, &workload, mode)
            })?);
        }
        if matches!(name, "latest" | "by-id") {
            rows.push(
                pair.row(format!("{name}, a connection's first"), |it| first_query(it, &workload))?,
            );
        }
        if name == "by-id" {
            for (name, sql) in OTHERS {
                rows.push(pair.query(name, Mode::Simple, sql)?);
            }
            rows.push(beside_a_writer(&mut pair)?);
        }
    }
    pair.load(&setup("newest-ten/made-in-advance.sql"))?;
    rows.push(pair.query("newest-ten with a default and 30 empty", Mode::Simple, NEWEST_TEN)?);
    Ok(rows)
}

/// Two of the suite on other unpatched servers, each of which has a name.
pub fn measure_peers(peers: &[(String, PathBuf)]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (peer, prefix) in peers {
        let mut pair = Pair::new(prefix)?;
        for workload in Workload::suite(&["newest-ten".into(), "by-id".into()])? {
            pair.load(&workload)?;
            for &mode in workload.modes() {
                let cell =
                    format!("{peer}, {}, {}", workload.name().unwrap_or_default(), mode.name());
                rows.push(pair.row(cell, |it| workloads::count_opened(it, &workload, mode))?);
            }
        }
    }
    Ok(rows)
}

fn first_query(cluster: &Cluster, workload: &Workload) -> Result<u64> {
    let script =
        format!("{MARK};\n{}", crate::workload::followed_by(workload.scripts()[0].0, MARK));
    cluster.write("script.sql", script)?;
    workloads::run(cluster, Mode::Simple, 1, &["--file=script.sql".into()])?;
    callgrind::take_between_marks(cluster)
}

/// Stock's count does not depend on the writer, and would take minutes for as many runs.
fn beside_a_writer(pair: &mut Pair) -> Result<Row> {
    let stock = workloads::count_one(&pair.0[0].cluster, Mode::Simple, LATEST_OF_DEVICE)?;
    let cluster = &mut pair.0[1].cluster;
    let insert =
        "insert into event select 300000, '2025-04-10 13:00', 7 from generate_series(1, 20)";
    let count = |it: &Cluster| workloads::count_runs(it, Mode::Simple, LATEST_OF_DEVICE, 2000);
    let (scanning, rounds) = plain::beside_a_writer(cluster, insert, "event_99", count)?;
    Ok(Row {
        cell: format!("a device's latest, beside a writer and {rounds} autovacuums"),
        stock,
        scanning,
    })
}

/// What a backend keeps of an ordered query on 1,000 and 10,000 partitions, and that query's instructions on the latter.
pub fn measure_many(stock: &Path) -> Result<[Vec<Row>; 2]> {
    let (mut pair, mut memory) = (Pair::new(stock)?, Vec::new());
    for (name, directory) in
        [("1,000 partitions", "thousand-partitions"), ("10,000", "ten-thousand")]
    {
        pair.0.iter_mut().for_each(|it| it.cluster.set("max_locks_per_transaction", "1024"));
        crate::workload::load_everywhere(&setup(&format!("{directory}/setup.sql")), &mut pair.0)?;
        memory.push(pair.row(name.into(), |cluster| {
            let (mut db, pid) = cluster.connect_with_pid()?;
            (0..10).try_for_each(|_| db.batch_execute(EARLIEST))?;
            std::thread::sleep(Duration::from_millis(100));
            kernel::private_kb(pid)
        })?);
    }
    workloads::restart_counting(&mut pair.0)?;
    let count = |it: &Cluster| workloads::count_second_run(it, "", EARLIEST);
    Ok([memory, vec![pair.row("10,000 partitions, simple".into(), count)?]])
}
