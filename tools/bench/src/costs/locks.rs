//! What a generic plan's locks cost, and what bulk locks cost those who do not gain by them.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use postgres::Client;
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;
use testbed::project_dir;

use super::{callgrind, workloads};
use crate::contender::{Contender, PATCHED, STOCK};
use crate::mode::Mode::{self, Prepared, Simple};
use crate::stats::{Ratio, median};
use crate::workload::{self, Workload};

/// `$half` is a day that half the partitions come after.
const CONDITIONS: [(&str, &str); 4] = [
    ("a parameter", "at = :day"),
    ("now()", "at = now()::date - 3"),
    ("a setting", "at = current_setting('app.day')::date"),
    ("a parameter, half pruned by a constant", "at = :day and at > '$half'"),
];
const COMMANDS: [(&str, &str); 2] = [
    ("SELECT", "select value from $table where device = 3 and $condition"),
    ("UPDATE", "update $table set value = 1 where device = 3 and $condition"),
];

const ON_PLAIN_TABLES: [(&str, Mode, &str); 5] = [
    ("a lookup", Simple, "select n from small where id = 7"),
    ("a lookup", Prepared, "select n from small where id = 7"),
    ("an UPDATE", Prepared, "update small set n = 1 where id = 7"),
    ("a join of 4 tables", Prepared, "select from small a $join b using (id) $join c using (id) $join d using (id) where id = 7"),
    (
        "a join of 8 tables",
        Prepared,
        "select from small a $join b using (id) $join c using (id) $join d using (id) $join e using (id)
         $join f using (id) $join g using (id) $join h using (id) where id = 7",
    ),
];

const HOLDERS: u32 = 100;
const ROUNDS: u32 = 30;
const LOCKS_A_ROUND: u32 = 200;

/// A generic plan's instructions.
#[derive(Serialize, Deserialize)]
pub struct Generic {
    query: String,
    stock: u64,
    patched: u64,
    plain: u64,
}

/// A query's instructions with `pg_amapi.bulk_locks` on and off.
#[derive(Serialize, Deserialize)]
pub struct Plain {
    query: String,
    on: u64,
    off: u64,
}

/// The time of a strong lock beside [`HOLDERS`] backends.
#[derive(Serialize, Deserialize)]
pub struct Strong {
    lock: String,
    stock_us: f64,
    patched_us: f64,
    ratio: Ratio,
}

pub fn generic_table(rows: &[Generic]) -> String {
    let rows = rows.iter().map(|row| {
        let [stock, patched, plain] =
            [row.stock, row.patched, row.plain].map(|it| (it / 1000).to_string());
        [
            row.query.clone(),
            stock,
            patched,
            plain,
            format!("{:.2}", row.patched as f64 / row.plain as f64),
        ]
    });
    crate::table::table(
        ["thousands of instructions", STOCK, PATCHED, "plain table", "times that"],
        rows,
    )
}

pub fn plain_table(rows: &[Plain]) -> String {
    let rows = rows.iter().map(|row| {
        [row.query.clone(), (row.on / 1000).to_string(), callgrind::change(row.off, row.on, 2)]
    });
    crate::table::table(["on plain tables", "thousands of instructions", "over off"], rows)
}

pub fn strong_table(rows: &[Strong]) -> String {
    let rows = rows.iter().map(|row| {
        let [stock, patched] = [row.stock_us, row.patched_us].map(|it| format!("{it:.1}"));
        [row.lock.clone(), stock, patched, row.ratio.to_string()]
    });
    crate::table::table(["a strong lock", "stock, µs", "pg_amapi, µs", "times stock's (95%)"], rows)
}

fn setup() -> Workload {
    Workload::unscripted(&project_dir().join("benches/workloads/generic-locks/setup.sql"))
}

pub fn count(stock: &Path, patched: &Path) -> Result<(Vec<Generic>, Vec<Plain>)> {
    let mut contenders = [Contender::new(STOCK, stock)?, Contender::new(PATCHED, patched)?];
    workloads::load(&setup(), &mut contenders)?;
    let [stock, patched] = contenders.each_ref().map(|it| &it.cluster);
    let mut db = patched.connect()?;
    let days = db.query_one(
        "select (current_date - 500)::text, to_char(current_date - 7, 'YYYYMMDD')",
        &[],
    )?;
    let (half, recent): (&str, &str) = (days.get(0), days.get(1));

    let mut generic = Vec::new();
    for (command, sql) in COMMANDS {
        for (by, condition) in CONDITIONS {
            let sql = sql.replace("$condition", condition).replace("$half", half);
            let count = |cluster, table| {
                let script = format!("\\set day {recent}\n{}", sql.replace("$table", table));
                workloads::count_one(cluster, Prepared, &script)
            };
            generic.push(Generic {
                query: format!("{command} by {by}"),
                stock: count(stock, "daily")?,
                patched: count(patched, "daily")?,
                plain: count(patched, "plain")?,
            });
        }
    }

    let mut plain = Vec::new();
    for (query, mode, sql) in ON_PLAIN_TABLES {
        let mut count = |setting| {
            db.batch_execute(&format!(
                "alter database postgres set pg_amapi.bulk_locks = {setting}"
            ))?;
            // An update leaves a row version that the next count would have to step over.
            db.batch_execute("vacuum small")?;
            workloads::count_one(patched, mode, &sql.replace("$join", "join small"))
        };
        plain.push(Plain {
            query: format!("{query}, {}", mode.name()),
            on: count("on")?,
            off: count("off")?,
        });
    }
    Ok((generic, plain))
}

/// Each holder has all the partitions' locks but that of `daily_500`, whose OID lies in their midst.
pub fn time_strong_locks(stock: &Path, patched: &Path) -> Result<Vec<Strong>> {
    let mut contenders = [Contender::new(STOCK, stock)?, Contender::new(PATCHED, patched)?];
    for Contender { cluster, .. } in &mut contenders {
        cluster.set("max_connections", &(HOLDERS + 10).to_string());
        cluster.set("max_locks_per_transaction", "1024");
    }
    let workload = setup();
    workload.provide(&mut contenders)?;
    workload::load_everywhere(&workload, &mut contenders)?;
    let [stock, patched] = contenders.each_ref().map(|it| hold(&it.cluster));
    let ((mut stock, _stock_holders), (mut patched, _patched_holders)) = (stock?, patched?);

    let mut rows = Vec::new();
    for (lock, table, mode) in [
        ("on another table", "small", "access exclusive"),
        ("on a table whose OID is among theirs", "daily_500", "access exclusive"),
        ("on a partition that they hold", "daily_7", "share"),
    ] {
        let sql = format!(
            "do $$ begin for n in 1..{LOCKS_A_ROUND} loop lock {table} in {mode} mode; rollback; end loop; end $$"
        );
        let time = |db: &mut Client| -> Result<f64> {
            let start = Instant::now();
            db.batch_execute(&sql)?;
            Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(LOCKS_A_ROUND))
        };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            before.push(time(&mut stock)?);
            after.push(time(&mut patched)?);
        }
        let ratio = Ratio::of([(&after[..], &before[..])]).context("too few rounds")?;
        rows.push(Strong {
            lock: lock.into(),
            stock_us: median(&before),
            patched_us: median(&after),
            ratio,
        });
    }
    Ok(rows)
}

/// A new session, and the holders.
fn hold(cluster: &Cluster) -> Result<(Client, Vec<Client>)> {
    let mut db = cluster.connect()?;
    db.batch_execute("alter table daily detach partition daily_500")?;
    let holder = |_| {
        let mut holder = cluster.connect()?;
        holder
            .batch_execute("prepare q as select from daily where at = current_date; execute q")?;
        holder.batch_execute("begin; execute q")?;
        Ok(holder)
    };
    Ok((db, (0..HOLDERS).map(holder).collect::<Result<_>>()?))
}
