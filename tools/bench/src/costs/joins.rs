//! A join on the partition key, as its outer side grows from one row to the whole table.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::project_dir;

use super::callgrind::{self, MARK};
use super::workloads;
use crate::contender::{Contender, STOCK};
use crate::workload::Workload;

const OUTER_ROWS: [u32; 9] = [1, 10, 30, 100, 300, 1000, 3000, 10_000, 48_000];
const TABLES: [&str; 4] = ["even", "skewed", "few", "hashed"];

/// The instructions of stock and of `prune_early` for each of [`TABLES`].
#[derive(Serialize, Deserialize)]
pub struct Row {
    outer_rows: u32,
    stock: Vec<u64>,
    pruning: Vec<u64>,
}

pub fn table(rows: &[Row]) -> String {
    let rows = rows.iter().map(|row| {
        let ratio = |at: usize| format!("{:.2}", row.stock[at] as f64 / row.pruning[at] as f64);
        [row.outer_rows.to_string(), ratio(0), ratio(1), ratio(2), ratio(3)]
    });
    crate::table::table(
        ["outer rows", "200 even partitions", "200 skewed", "10 even", "32 by hash"],
        rows,
    )
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Row>> {
    let setup = project_dir().join("benches/workloads/outer-rows/setup.sql");
    let mut contenders = [Contender::new(STOCK, stock)?, Contender::pruning(patched)?];
    workloads::load(&Workload::unscripted(&setup), &mut contenders)?;
    let (stock, pruning) = (sweep(&contenders[0].cluster)?, sweep(&contenders[1].cluster)?);
    let rows = OUTER_ROWS.into_iter().zip(stock).zip(pruning);
    Ok(rows.map(|((outer_rows, stock), pruning)| Row { outer_rows, stock, pruning }).collect())
}

/// Counts the second run of each query, which includes its planning.
fn sweep(cluster: &Cluster) -> Result<Vec<Vec<u64>>> {
    let mut session = cluster.connect()?;
    let mut count = |outer_rows, table| {
        let sql = format!(
            "select sum(kwh) from wanted_{outer_rows} join {table} using (meter, hour); {MARK}"
        );
        let mut run = || {
            session.batch_execute(&sql).map_err(Into::into).and_then(|()| callgrind::take(cluster))
        };
        run().and_then(|_| run())
    };
    OUTER_ROWS.iter().map(|rows| TABLES.iter().map(|table| count(rows, table)).collect()).collect()
}
