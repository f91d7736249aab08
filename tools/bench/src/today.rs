//! A workload that touches one partition, however many there are.

use anyhow::Result;
use testbed::cluster::Cluster;

pub const QUERY: &str = "select value from reading where device = 3 and at >= current_date";
pub const UPDATE: &str = "update reading set value = 0 where device = 3 and at >= current_date";

/// Loads ten rows for each of so many days up to today, into a partition each or into one plain table.
pub fn load(cluster: &Cluster, days: u32, partitioned: bool) -> Result<()> {
    let mut session = cluster.connect()?;
    let key = if partitioned { "partition by range (at)" } else { "" };
    session.batch_execute(&format!(
        "create table reading (at timestamptz, device int, value float8) {key};
         create index on reading (device, at)"
    ))?;
    if partitioned {
        session.batch_execute(&format!(
            "do $$ begin for n in 0..{days} - 1 loop
                 execute format('create table reading_%s partition of reading for values from (%L) to (%L)',
                     n, current_date - n, case when n = 0 then 'infinity' else current_date - n + 1 end);
                 commit;
             end loop; end $$"
        ))?;
    }
    session.batch_execute(&format!(
        "insert into reading select current_date - n, device, 1
         from generate_series(0, {days} - 1) n, generate_series(0, 9) device"
    ))?;
    Ok(session.batch_execute("vacuum analyze")?)
}
