//! Prepared statements that have settled on a generic plan, while an analyze keeps invalidating that.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;

use super::callgrind::{self, MARK};
use super::workloads;
use crate::contender::{Contender, STOCK};
use crate::mode::Mode;
use crate::workload::Workload;

/// Workloads of the suite, each with one of its partitions.
const CASES: [(&str, &str); 2] = [("replanned", "balance_7"), ("foreign-key", "customer_7")];
/// Enough to have opened nearly every partition.
const WARM_UP: u32 = 400;
const RUNS: u32 = 1000;
/// So many runs follow each analyze.
const GAPS: [u32; 4] = [RUNS, 100, 40, 10];

/// The instructions of a run on stock and with `prune_early`, for each of [`GAPS`].
#[derive(Serialize, Deserialize)]
pub struct Row {
    workload: String,
    stock: Vec<u64>,
    pruning: Vec<u64>,
}

pub fn table(rows: &[Row]) -> String {
    let rows = rows.iter().map(|row| {
        let cell = |at: usize| {
            format!(
                "{:.2} ({})",
                row.stock[at] as f64 / row.pruning[at] as f64,
                row.pruning[at] / 1000
            )
        };
        [row.workload.clone(), cell(0), cell(1), cell(2), cell(3)]
    });
    crate::table::table(["an analyze before every", "1,000 runs", "100", "40", "10"], rows)
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (name, partition) in CASES {
        let workload = Workload::suite(&[name.into()])?.remove(0);
        let mut contenders = [Contender::new(STOCK, stock)?, Contender::pruning(patched)?];
        workloads::load(&workload, &mut contenders)?;
        // This reads the pages that are needed, which would add the same to both sides of the first ratio.
        for Contender { cluster, .. } in &contenders {
            workloads::run(
                cluster,
                Mode::Prepared,
                WARM_UP + RUNS,
                &workload.arguments(cluster, "")?,
            )?;
        }
        let [stock, pruning] = contenders.each_ref().map(|it| {
            GAPS.iter()
                .map(|&gap| count(&it.cluster, &workload, partition, gap))
                .collect::<Result<_>>()
        });
        rows.push(Row { workload: name.into(), stock: stock?, pruning: pruning? });
    }
    Ok(rows)
}

/// The mean of all the runs, which includes making the plans again, but not the analyze itself.
fn count(cluster: &Cluster, workload: &Workload, partition: &str, gap: u32) -> Result<u64> {
    // An analyze invalidates plans only if it changes the table's row in pg_class.
    let ending = format!(
        "\\set done :done + 1\n\\if :done >= {WARM_UP} and (:done - {WARM_UP}) % {gap} = 0\n\
         \\if :done > {WARM_UP}\n{MARK};\n\\endif\n\
         select pg_clear_relation_stats('public', '{partition}');\nanalyze {partition};\n{MARK};\n\\endif\n"
    );
    workloads::run(
        cluster,
        Mode::Prepared,
        WARM_UP + RUNS,
        &workload.arguments(cluster, &ending)?,
    )?;
    Ok(callgrind::take_between_marks(cluster)? / u64::from(RUNS))
}
