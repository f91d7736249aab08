//! Index memory, and the address space of many connections.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use testbed::kernel;
use testbed::process::pause;

use crate::contender::Contender;
use crate::workload::{REFERENCE_QUERY, load_reference};

#[derive(Serialize, Deserialize)]
pub struct Memory {
    server: String,
    index_info_kb: u64,
    busy_committed_kb: u64,
    idle_committed_kb: u64,
}

pub fn table(rows: &[Memory]) -> String {
    let rows = rows.iter().map(|row| {
        let [busy, idle] =
            [row.busy_committed_kb, row.idle_committed_kb].map(|kb| (kb / 1024).to_string());
        [row.server.clone(), row.index_info_kb.to_string(), busy, idle]
    });
    let header = ["server", "index info kB", "500 busy backends, committed MB", "the same idle"];
    crate::table::table(header, rows)
}

pub fn measure(stock: &Path, patched: &Path) -> Result<Vec<Memory>> {
    const CONNECTIONS: usize = 500;

    let mut rows = Vec::new();
    for Contender { name, mut cluster, .. } in Contender::standing(stock, patched)? {
        eprintln!("==> opening {CONNECTIONS} connections to {name}");
        cluster.settings.push(format!("max_connections={}", CONNECTIONS + 10));
        cluster.start()?;
        load_reference(&cluster, 100)?;

        let (mut sessions, mut busy_kb) = (Vec::new(), 0);
        for _ in 0..CONNECTIONS {
            let (mut session, pid) = cluster.connect_with_pid()?;
            (0..10).try_for_each(|_| session.batch_execute(REFERENCE_QUERY))?;
            busy_kb += kernel::committed_kb(pid)?;
            sessions.push((session, pid));
            pause(Duration::ZERO)?;
        }
        pause(Duration::from_secs(15))?;
        let idle_kb: u64 =
            sessions.iter().map(|&(_, pid)| kernel::committed_kb(pid)).sum::<Result<_>>()?;
        let sql = "select sum(total_bytes)::int8 from pg_backend_memory_contexts \
                   where name = 'index info' and ident like 'pgbench%'";
        let index_bytes: i64 = sessions[0].0.query_one(sql, &[])?.get(0);
        rows.push(Memory {
            server: name,
            index_info_kb: index_bytes as u64 / 1024,
            busy_committed_kb: busy_kb,
            idle_committed_kb: idle_kb,
        });
    }
    Ok(rows)
}
