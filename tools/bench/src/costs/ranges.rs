//! What key ranges cost where they skip nothing, and what they cost writers.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use testbed::project_dir;

use super::{callgrind, workloads};
use crate::contender::Contender;
use crate::mode::Mode;
use crate::workload::Workload;

const CASES: [(&str, &str); 9] = [
    ("a lookup, 100 ranges that overlap", "select * from mixed where id = 100001"),
    (
        "100 lookups in a nested loop",
        "select sum((select n from mixed where id = i)) from generate_series(100001, 100100) i",
    ),
    (
        "the same, each pruned to one partition",
        "select sum((select n from mixed where id = i and k = i % 100)) from generate_series(100001, 100100) i",
    ),
    ("a lookup in a plain table", "select * from plain where id = 100001"),
    (
        "100 of those in a nested loop",
        "select sum((select n from plain where id = i)) from generate_series(100001, 100100) i",
    ),
    ("INSERT of one row", "insert into log (n) values (1)"),
    ("INSERT of 1,000 rows", "insert into log (n) select generate_series(1, 1000)"),
    ("COPY of 1,000 rows", "copy log (n) from '../rows'"),
    ("the same into a plain table", "copy plain (n) from '../rows'"),
];
/// Gives every partition its range.
const LOOKUPS: &str = "select from mixed where id = 100001; select from log where id = 1";

#[derive(Serialize, Deserialize)]
pub struct Case {
    case: String,
    without: u64,
    off: u64,
    on: u64,
}

pub fn table(rows: &[Case]) -> String {
    let rows = rows.iter().map(|row| {
        let [off, without] = [row.off, row.without].map(|it| callgrind::change(it, row.on, 2));
        [row.case.clone(), (row.on / 1000).to_string(), off, without]
    });
    crate::table::table(
        ["prepared", "thousands of instructions", "over off", "over no patch"],
        rows,
    )
}

/// `without` is the series without this patch.
pub fn measure(without: &Path, patched: &Path) -> Result<Vec<Case>> {
    let mut contenders = [
        Contender::new("without", without)?,
        Contender::new("off", patched)?,
        Contender::new("on", patched)?,
    ];
    contenders[1].cluster.set("pg_amapi.key_ranges", "off");
    let dir = project_dir().join("benches/workloads/ascending-keys");
    let workload = Workload::read(Some(&dir.join("setup.sql")), &[dir.join("script.sql")], &[])?;
    workloads::load(&workload, &mut contenders)?;
    for Contender { cluster, .. } in &contenders {
        cluster.write("rows", "1\n".repeat(1000))?;
        cluster.connect()?.batch_execute(LOOKUPS)?;
    }
    let mut session = contenders[2].cluster.connect()?;
    session.batch_execute("create extension pg_amapi")?;
    let ranges = session.execute("table pg_amapi_key_ranges", &[])?;
    ensure!(ranges > 100, "only {ranges} indexes have a range");
    let case = |(case, sql): (&str, &str)| {
        let [without, off, on] =
            contenders.each_ref().map(|it| workloads::count_one(&it.cluster, Mode::Prepared, sql));
        Ok(Case { case: case.into(), without: without?, off: off?, on: on? })
    };
    CASES.into_iter().map(case).collect()
}
