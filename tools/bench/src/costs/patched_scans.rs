//! What `partition_scan` costs on the patched server, beside a plain table and beside `prune_early`.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{callgrind, workloads};
use crate::contender::{Contender, PATCHED, PLAIN, PRUNING, SCANNING};
use crate::setup;
use crate::workload::Workload;

/// The first four are what `prune_early` cannot help, and the others what it does.
const WORKLOADS: [&str; 11] = [
    "newest-ten",
    "subscribed-ids",
    "highest-id",
    "latest",
    "by-id",
    "uuid-lookup",
    "unpruned-join",
    "tenant-role",
    "recent",
    "generic-plan",
    "few-partitions",
];

#[derive(Serialize, Deserialize)]
pub struct Row {
    cell: String,
    plain: u64,
    scanning: u64,
    pruning: u64,
    both: u64,
}

pub fn table(rows: &[Row]) -> String {
    let rows = rows.iter().map(|row| {
        let [plain, scanning, pruning] =
            [row.plain, row.scanning, row.pruning].map(|it| (it / 1000).to_string());
        let times = format!("{:.2}", row.scanning as f64 / row.plain as f64);
        [
            row.cell.clone(),
            plain,
            scanning,
            times,
            pruning,
            callgrind::change(row.pruning, row.both, 1),
        ]
    });
    let header =
        ["thousands of instructions", PLAIN, SCANNING, "times plain", PRUNING, "both, over that"];
    crate::table::table(header, rows)
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for workload in Workload::suite(&WORKLOADS.map(String::from))? {
        let mut servers = [Contender::new(PLAIN, stock)?, Contender::new(PATCHED, patched)?];
        workloads::load(&workload, &mut servers)?;
        let [plain, ours] = servers.each_ref().map(|it| &it.cluster);
        let mut db = setup::superuser(ours)?;
        for &mode in workload.modes() {
            let mut count = |prune_early: &str, partition_scan: &str| {
                db.batch_execute(&format!(
                    "alter database postgres set pg_amapi.prune_early = {prune_early};
                     alter database postgres set pg_amapi.partition_scan = {partition_scan}"
                ))?;
                workloads::count_opened(ours, &workload, mode)
            };
            rows.push(Row {
                cell: format!("{}, {}", workload.name().unwrap_or_default(), mode.name()),
                plain: workloads::count_opened(plain, &workload, mode)?,
                scanning: count("off", "on")?,
                pruning: count("on", "off")?,
                both: count("on", "on")?,
            });
        }
    }
    Ok(rows)
}
