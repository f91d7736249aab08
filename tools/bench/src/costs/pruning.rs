//! How the instructions of a query that is pruned early grow with the partitions that it does not touch.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::workloads;
use crate::contender::Contender;
use crate::mode::Mode;
use crate::today;
use crate::workload::Workload;

const PARTITIONS: [u32; 2] = [100, 1000];

#[derive(Serialize, Deserialize)]
pub struct Growth {
    query: String,
    instructions: Vec<u64>,
}

pub fn table(rows: &[Growth]) -> String {
    let rows = rows.iter().map(|Growth { query, instructions }| {
        let [few, many] = [0, 1].map(|it| instructions[it] as f64 / 1000.0);
        [query.clone(), format!("{few:.0}"), format!("{many:.0}"), format!("{:.2}", many / few)]
    });
    crate::table::table(
        ["thousands of instructions", "100 partitions", "1,000 partitions", "times"],
        rows,
    )
}

pub fn measure(patched: &Path) -> Result<Vec<Growth>> {
    let commands = [("SELECT", today::QUERY), ("UPDATE", today::UPDATE)];
    let cases = commands.map(|command| Mode::ALL.map(|mode| (command, mode))).concat();
    let name = |&((command, _), mode): &((&str, _), Mode)| format!("{command}, {}", mode.name());
    let mut rows: Vec<_> =
        cases.iter().map(|it| Growth { query: name(it), instructions: Vec::new() }).collect();
    for partitions in PARTITIONS {
        let mut contenders = [Contender::pruning(patched)?];
        workloads::load(&Workload::Today { partitions }, &mut contenders)?;
        let cluster = &contenders[0].cluster;
        for (row, ((_, sql), mode)) in rows.iter_mut().zip(&cases) {
            row.instructions.push(workloads::count_one(cluster, *mode, sql)?);
        }
    }
    Ok(rows)
}
