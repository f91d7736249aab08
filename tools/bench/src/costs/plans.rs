//! The queries of `benches/plans`, on which one plan for all partitions could be far worse than stock's plan for each.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use testbed::project_dir;

use super::workloads;
use crate::contender::Contender;
use crate::text::read_text;
use crate::workload::Workload;

/// A file's set-up comes before this line, and a query on each line after it.
const SEPARATOR: &str = "-- queries\n";
/// If planning alone takes less than so many times as long, and the plan is stock's, the query need not be run.
const GOOD_ENOUGH: f64 = 1.15;

#[derive(Serialize, Deserialize)]
pub struct Row {
    file: String,
    queries: usize,
    /// How many of them use the node.
    scanned: usize,
    /// The instructions with the setting on over those with it off.
    least: f64,
    greatest: f64,
}

pub fn table(rows: &[Row]) -> String {
    let rows = rows.iter().map(|it| {
        [
            it.file.clone(),
            it.queries.to_string(),
            it.scanned.to_string(),
            format!("{:.2}", it.least),
            format!("{:.2}", it.greatest),
        ]
    });
    crate::table::table(["file", "queries", "with the node", "least, times off", "greatest"], rows)
}

pub fn measure(stock: &Path) -> Result<Vec<Row>> {
    let mut server = [Contender::scanning(stock)?];
    server[0].cluster.set("max_parallel_workers_per_gather", "0");
    let files = pg_amapi_headers::files(&project_dir().join("benches/plans"), "*.sql");
    files
        .map_err(anyhow::Error::from_boxed)?
        .iter()
        .map(|path| measure_file(path, &mut server))
        .collect()
}

fn measure_file(path: &Path, server: &mut [Contender; 1]) -> Result<Row> {
    let text = read_text(path)?;
    let (setup, queries) =
        text.split_once(SEPARATOR).with_context(|| format!("{} has no queries", path.display()))?;
    let settings: String = setup.lines().filter(|line| line.starts_with("set ")).collect();
    let scratch = tempfile::NamedTempFile::new()?;
    std::fs::write(&scratch, setup)?;
    server[0].cluster.wrapper.clear();
    workloads::load(&Workload::unscripted(scratch.path()), server)?;
    let cluster = &server[0].cluster;

    let file = path.file_stem().unwrap_or_default().to_string_lossy().into();
    let mut row = Row { file, queries: 0, scanned: 0, least: f64::INFINITY, greatest: 0.0 };
    let mut db = cluster.connect()?;
    db.batch_execute(&settings)?;
    for query in queries.lines() {
        let explain = format!("explain (costs off) {query}");
        let has_node = db
            .query(&explain, &[])?
            .iter()
            .any(|it| it.get::<_, &str>(0).contains("PartitionScan"));
        let ratio = |sql: &str| -> Result<f64> {
            let count = |setting| {
                workloads::count_second_run(
                    cluster,
                    &format!("{settings} set pg_amapi.partition_scan = {setting}"),
                    sql,
                )
            };
            Ok(count("on")? as f64 / count("off")? as f64)
        };
        let planning = if has_node { None } else { Some(ratio(&explain)?) };
        let ratio = planning.filter(|&it| it < GOOD_ENOUGH).map_or_else(|| ratio(query), Ok)?;
        eprintln!("{ratio:.2} {query}");
        row.queries += 1;
        row.scanned += usize::from(has_node);
        (row.least, row.greatest) = (row.least.min(ratio), row.greatest.max(ratio));
    }
    Ok(row)
}
