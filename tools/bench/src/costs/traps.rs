//! Queries on which a feature could lose to stock: skipping that gains nothing, skewed values, and bad estimates.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use testbed::project_dir;

use super::workloads;
use crate::contender::{Contender, PATCHED, PRUNING, STOCK};
use crate::mode::Mode::{self, Extended, Prepared, Simple};
use crate::workload::{WARM_UP, Workload};

/// `:is_warm` is 0 while a statement is warmed up, and 1 while it is counted.
const TRAPS: [(&str, Mode, &str); 13] = [
    (
        "a nested loop whose second key is null",
        Prepared,
        "select (select count(*) from line where id = o.id and line = o.line) from wanted o",
    ),
    (
        "a nested loop whose keys contradict each other",
        Prepared,
        "select (select count(*) from line where id = o.id and id > 95000) from wanted o",
    ),
    (
        "the same with a list",
        Prepared,
        "select (select count(*) from line where id in (o.id, 7) and id > 95000) from wanted o",
    ),
    (
        "a list of 2,000 whose last lie in range",
        Prepared,
        "select count(*) from line where id = any ((select list from ids)::int[])",
    ),
    (
        "a rare value after common ones, with LIMIT $2",
        Prepared,
        "\\set n 5\nselect id from line where status = :is_warm order by id desc limit :n",
    ),
    (
        "the same with LIKE",
        Prepared,
        "\\set n 5\nselect id from line where name like (array['c%', 'r%'])[:is_warm + 1] order by id desc limit :n",
    ),
    (
        "the same with $2 IS NULL OR id = $2",
        Prepared,
        "\\set n 5\nselect id from line where :is_warm = 0 or id = :is_warm order by id desc limit :n",
    ),
    (
        "a lookup with two joins",
        Prepared,
        "select from line join d on d.v = line.v join d d2 on d2.v = line.v + 2 where id = :done",
    ),
    (
        "a lookup with six joins",
        Prepared,
        "select from line l join d on d.v = l.v join d d2 on d2.v = l.v + 2 join d d3 on d3.v = l.v + 3
         join d d4 on d4.v = l.v + 4 join d d5 on d5.v = l.v + 5 join d d6 on d6.v = l.v + 6 where id = :done",
    ),
    ("a write by statement_timestamp()", Extended, BY_STATEMENT_TIME),
    ("the same", Prepared, BY_STATEMENT_TIME),
    (
        FAILING,
        Simple,
        "set app.n = 0; select from line where k <= current_setting('app.n')::int + 18 and v > length(login()) and name = 'rare1'",
    ),
    (
        "a join to 40,000 rows that were taken for 10",
        Simple,
        "select count(*) from unnest((select array_agg(n) from generate_series(1, 40000) n)) n join line on id = n and k = n / 5000",
    ),
];
const BY_STATEMENT_TIME: &str =
    "update day set v = 1 where at > statement_timestamp() + interval '200 hours'";
/// A value that has failed its check is tried again after 32 plans.
const FAILING: &str = "a value that fails every check";

#[derive(Serialize, Deserialize)]
pub struct Row {
    query: String,
    stock: u64,
    patched: u64,
    pruning: u64,
}

pub fn table(rows: &[Row]) -> String {
    let rows = rows.iter().map(|row| {
        let [patched, pruning] =
            [row.patched, row.pruning].map(|it| format!("{:.2}", it as f64 / row.stock as f64));
        [row.query.clone(), (row.stock / 1000).to_string(), patched, pruning]
    });
    crate::table::table(["times stock's instructions", "stock, thousands", PATCHED, PRUNING], rows)
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Row>> {
    let mut contenders = [
        Contender::new(STOCK, stock)?,
        Contender::new(PATCHED, patched)?,
        Contender::new(PRUNING, patched)?,
    ];
    contenders[2].cluster.set("pg_amapi.prune_early", "on");
    let setup = project_dir().join("benches/workloads/traps/setup.sql");
    workloads::load(&Workload::unscripted(&setup), &mut contenders)?;
    let row = |(query, mode, sql): (&str, Mode, &str)| {
        let script = format!("\\set is_warm case when :done < {WARM_UP} then 0 else 1 end\n{sql}");
        let runs = if query == FAILING { 33 } else { 2 };
        let [stock, patched, pruning] =
            contenders.each_ref().map(|it| workloads::count_runs(&it.cluster, mode, &script, runs));
        let query = format!("{query}, {}", mode.name());
        Ok(Row { query, stock: stock?, patched: patched?, pruning: pruning? })
    };
    TRAPS.into_iter().map(row).collect()
}
