//! What lazy scans cost where they have least to gain.

use std::path::Path;

use anyhow::{Result, ensure};
use postgres::Client;
use serde::{Deserialize, Serialize};
use testbed::cluster::Cluster;

use super::callgrind::{self, MARK};

const PARTITIONS: [u32; 3] = [2, 8, 100];
const RUNS: usize = 6;

/// Each partition has one more row than a lazy scan watches, which is the worst case.
const SETUP: &str = "
    create table t# (k int, a int, h int, n name, r int4range, s text, tags int[], b int) partition by range (k);
    do $$ begin for p in 0..# - 1 loop
        execute format('create table t#_%s partition of t# for values from (%s) to (%s)', p, p * 25, p * 25 + 25);
    end loop; end $$;
    insert into t# select i, i, i, i, int4range(i, i + 1), i, array[i], i from generate_series(0, # * 25 - 1) i;
    create index on t# (a); create index on t# (n); create index on t# using hash (h);
    create index on t# using gist (r); create index on t# using gist (point(k, 0));
    create index on t# using spgist (s); create index on t# using gin (tags); create index on t# using brin (b)";

/// In a query, `$t` is the table, `$filter` has ten functions, `$twice(CONDITION)` is a lookup that is
/// rescanned, and `$branches` has a query of its own for each partition.
const SHAPES: [(&str, &str, &str); 21] = [
    (
        "refused: a volatile function",
        "Index Scan",
        "select k from $t where a = -1 and $filter and random() < 2",
    ),
    (
        "refused: a subquery",
        "Index Scan",
        "select k from $t where a = -1 and $filter and b > (select k)",
    ),
    ("refused: a whole row", "Index Scan", "select $t from $t where a = -1 and $filter"),
    (
        "refused: an ordering operator",
        "Index Scan",
        "select k from $t order by point(k, 0) <-> point(0, 0) limit 1",
    ),
    ("refused: a name from an index", "Index Only Scan", "select n from $t where n = 'none'"),
    ("refused: every child differs", "Index Scan", "$branches"),
    ("run twice: btree", "Index Scan", "$twice(a = i)"),
    ("run twice: hash", "Index Scan", "$twice(h = i)"),
    ("run twice: GiST", "Index Scan", "$twice(r @> i)"),
    ("run twice: SP-GiST", "Index Scan", "$twice(s = i::text)"),
    ("run twice: GIN", "Bitmap Heap Scan", "$twice(tags @> array[i])"),
    ("run twice: BRIN", "Bitmap Heap Scan", "$twice(b = i)"),
    ("run twice: sequential", "Seq Scan", "$twice(a = i)"),
    (
        "run 100 times: btree",
        "Index Scan",
        "select sum(k) from generate_series(1, 100) i, lateral (select k from $t where a = i offset 0) s",
    ),
    (
        "run 100 times: GIN",
        "Bitmap Heap Scan",
        "select sum(k) from generate_series(1, 100) i, lateral (select k from $t where tags @> array[i] offset 0) s",
    ),
    ("every row: index scan", "Index Scan", "select sum(b) from $t where a >= 0"),
    ("every row: index-only scan", "Index Only Scan", "select count(*) from $t where a >= 0"),
    ("every row: bitmap scan", "Bitmap Heap Scan", "select sum(b) from $t where a >= 0"),
    ("every row: sequential scan", "Seq Scan", "select count(*) from $t"),
    ("every row: MergeAppend", "Index Scan", "select a, b from $t order by a offset 1e9"),
    (
        "every row: MergeAppend, computed",
        "Index Scan",
        "select a, b + 1 from $t order by a offset 1e9",
    ),
];

/// The instructions of one shape on so many partitions.
#[derive(Serialize, Deserialize)]
struct Count {
    partitions: u32,
    stock: u64,
    patched: u64,
    /// The patched server with `lazy_scans` off.
    off: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Shape {
    shape: String,
    counts: [Count; PARTITIONS.len()],
}

pub fn table(rows: &[Shape]) -> String {
    let rows = rows.iter().map(|Shape { shape, counts }| {
        let [few, some, many] = counts.each_ref().map(|count| {
            let [stock, off] =
                [count.stock, count.off].map(|it| callgrind::change(it, count.patched, 1));
            format!("{stock} / {off}")
        });
        [shape.clone(), few, some, many]
    });
    crate::table::table(
        ["against stock / lazy_scans off", "2 partitions", "8 partitions", "100 partitions"],
        rows,
    )
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Shape>> {
    eprintln!("==> counting the instructions of scans");
    let clusters = [start(stock)?, start(patched)?];
    // What a query on many partitions leaves in a backend's lock table would count for one on few.
    let connect = |_| Ok([clusters[0].connect()?, clusters[1].connect()?]);
    let mut sessions = PARTITIONS.map(connect).into_iter().collect::<Result<Vec<_>>>()?;
    let mut rows = Vec::new();
    for (shape, scan, template) in SHAPES {
        let mut count = |size: usize| -> Result<Count> {
            let (partitions, sessions) = (PARTITIONS[size], &mut sessions[size]);
            let mut on = |server: usize, lazy: bool| {
                let sql = query(template, partitions);
                sessions[server].batch_execute(&format!("set pg_amapi.lazy_scans = {lazy}"))?;
                instructions(&clusters[server], &mut sessions[server], scan, &sql)
            };
            Ok(Count { partitions, stock: on(0, true)?, patched: on(1, true)?, off: on(1, false)? })
        };
        let [few, some, many] = [0, 1, 2].map(&mut count);
        rows.push(Shape { shape: shape.into(), counts: [few?, some?, many?] });
    }
    Ok(rows)
}

fn start(prefix: &Path) -> Result<Cluster> {
    let mut cluster = Cluster::new(prefix)?;
    for (name, value) in
        [("max_parallel_workers_per_gather", "0"), ("jit", "off"), ("enable_sort", "off")]
    {
        cluster.set(name, value);
    }
    cluster.start()?;
    let mut session = cluster.connect()?;
    for partitions in PARTITIONS {
        session.batch_execute(&SETUP.replace('#', &partitions.to_string()))?;
    }
    session.batch_execute("vacuum analyze")?;
    drop(session);
    cluster.stop();
    callgrind::wrap(&mut cluster);
    cluster.start()?;
    Ok(cluster)
}

fn query(template: &str, partitions: u32) -> String {
    let sql = match template.strip_prefix("$twice") {
        Some(condition) => format!(
            "select sum(k) from generate_series(1, 2) i, lateral (select k from $t where {condition} offset 0) s"
        ),
        None => template.into(),
    };
    let branch = |p| format!("select k from $t_{p} where a = -1 and $filter and k + b <> {p}");
    sql.replace("$branches", &(0..partitions).map(branch).collect::<Vec<_>>().join(" union all "))
        .replace("$filter", "abs(k + b) * 2 - b / 3 % 5 <> length(s) # (k << 1)")
        .replace("$t", &format!("t{partitions}"))
}

/// Runs `sql` prepared, so that planning does not dilute the difference, and with only scans of this kind.
fn instructions(cluster: &Cluster, session: &mut Client, scan: &str, sql: &str) -> Result<u64> {
    let (index, bitmap) = (scan.starts_with("Index"), scan.starts_with("Bitmap"));
    session.batch_execute(&format!(
        "set enable_indexscan = {index}; set enable_bitmapscan = {bitmap}; set enable_seqscan = {};
         deallocate all; prepare q as {sql}",
        !index && !bitmap
    ))?;
    let plan = session.query("explain execute q", &[])?;
    let scans = plan.iter().filter(|line| line.get::<_, &str>(0).contains(scan)).count();
    ensure!(scans >= 2, "the plan has no {scan} of each partition: {sql}");
    // The least leaves out the first runs, and any in which the backend sends its statistics.
    let mut count = |sql: &str| -> Result<u64> {
        let run = |_| {
            session.batch_execute(sql)?;
            session.batch_execute(MARK)?;
            callgrind::take(cluster)
        };
        Ok((0..RUNS).map(run).collect::<Result<Vec<_>>>()?.into_iter().min().unwrap_or(0))
    };
    Ok(count("execute q")? - count("")?)
}
