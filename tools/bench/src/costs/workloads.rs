//! The instructions of the benchmark's own workloads, which unlike their times do not vary.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use testbed::process::Run;

use super::callgrind::{self, MARK};
use crate::meter::Meter;
use crate::workload::{self, Workload};
use crate::{Contender, PATCHED, STOCK, measure};

const RUNS: u32 = 5;

#[derive(Serialize, Deserialize)]
pub struct Cell {
    cell: String,
    stock: u64,
    patched: u64,
}

pub fn table(rows: &[Cell]) -> String {
    let rows = rows.iter().map(|row| {
        let [stock, patched] = [row.stock, row.patched].map(|count| (count / 1000).to_string());
        [row.cell.clone(), stock, patched, callgrind::change(row.stock, row.patched, 1)]
    });
    crate::table::table(["thousands of instructions a query", "stock", "pg_amapi", "change"], rows)
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Cell>> {
    let mut rows = Vec::new();
    for workload in [Workload::Reference { partitions: 100 }].into_iter().chain(Workload::suite()?)
    {
        let mut contenders = [Contender::new(STOCK, stock)?, Contender::new(PATCHED, patched)?];
        contenders.iter_mut().for_each(|it| it.cluster.set("max_locks_per_transaction", "1024"));
        workload.provide(&mut contenders)?;
        workload::load_everywhere(&workload, &mut contenders)?;
        for Contender { cluster, .. } in &mut contenders {
            cluster.stop();
            callgrind::wrap(cluster);
            cluster.start()?;
        }
        for mode in workload.modes() {
            let [before, after] = contenders.each_ref().map(|Contender { cluster, .. }| -> Result<u64> {
                let ending = format!(
                    "\n;\n\\set done :done + 1\n\\if :done = {0} or :done = {0} + {RUNS}\n{MARK};\n\\endif\n",
                    measure::WARM_UP
                );
                let mut pgbench = Meter { cluster, tools: stock }.command();
                pgbench.args(workload.arguments(cluster, &ending)?).args(["--protocol", mode.name()]);
                pgbench.args(["--define=done=0", "--random-seed=1", "--transactions"]);
                pgbench.arg((measure::WARM_UP + RUNS).to_string()).read()?;
                Ok(callgrind::take_between_marks(cluster)? / u64::from(RUNS))
            });
            let cell = format!("{}, {}", workload.name().unwrap_or("reference"), mode.name());
            rows.push(Cell { cell, stock: before?, patched: after? });
        }
    }
    Ok(rows)
}
