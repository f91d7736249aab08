//! The time of a warm lookup inside a backend.

use std::path::Path;

use anyhow::{Context, Result};
use postgres::Client;
use serde::{Deserialize, Serialize};
use testbed::c_module;
use testbed::cluster::Cluster;

use crate::stats::{Ratio, median};

#[derive(Serialize, Deserialize)]
pub struct Lookup {
    lookup: String,
    stock_ns: f64,
    patched_ns: f64,
    ratio: Ratio,
}

pub fn table(rows: &[Lookup]) -> String {
    let rows = rows.iter().map(|row| {
        let [stock, patched] = [row.stock_ns, row.patched_ns].map(|ns| format!("{ns:.1}"));
        [row.lookup.clone(), stock, patched, row.ratio.to_string()]
    });
    let header = ["lookup", "stock ns, with pfree", "pg_amapi ns", "times as fast (95%)"];
    crate::table::table(header, rows)
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Lookup>> {
    eprintln!("==> timing lookups");
    let module = c_module::compile(stock, "benches/lookup.c")?;
    let open = |prefix| -> Result<(Client, Cluster)> {
        let mut cluster = Cluster::new(prefix)?;
        cluster.settings.push(format!("dynamic_library_path={}:$libdir", cluster.dir().display()));
        cluster.write("lookup.so", &module)?;
        cluster.start()?;
        let mut session = cluster.connect()?;
        session.batch_execute(
            "create extension bloom;
             create function time_lookups(oid, int, bool) returns float8 as 'lookup' language c",
        )?;
        Ok((session, cluster))
    };
    let (mut stock, mut patched) = (open(stock)?, open(patched)?);

    let mut rows = Vec::new();
    for (name, am, free) in [
        ("btree", "btree", false),
        ("btree, with pfree", "btree", true),
        ("bloom, with pfree", "bloom", true),
        ("a user's AM with btree's handler", "user1", false),
        ("the same among 2,000", "user2000", false),
    ] {
        if let Some(count) = am.strip_prefix("user") {
            let create_and_look_up = format!(
                "do $$ begin for n in (select count(*) + 1 from pg_am where amname like 'user%')..{count} loop
                     execute format('create access method user%s type index handler bthandler', n);
                 end loop; end $$;
                 select time_lookups(oid, 1, true) from pg_am where amtype = 'i'"
            );
            stock.0.batch_execute(&create_and_look_up)?;
            patched.0.batch_execute(&create_and_look_up)?;
        }
        let time = |session: &mut Client, free: bool| -> Result<f64> {
            let sql = "select time_lookups(oid, 1000000, $2) from pg_am where amname = $1";
            Ok(session.query_one(sql, &[&am, &free])?.get(0))
        };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for _ in 0..30 {
            before.push(time(&mut stock.0, true)?);
            after.push(time(&mut patched.0, free)?);
        }
        let ratio = Ratio::of([(&before[..], &after[..])]).context("too few rounds")?;
        let (stock_ns, patched_ns) = (median(&before), median(&after));
        rows.push(Lookup { lookup: name.into(), stock_ns, patched_ns, ratio });
    }
    Ok(rows)
}
