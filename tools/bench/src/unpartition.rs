//! A user's database with the same rows in plain tables, by way of a dump.

use std::fs;

use anyhow::{Result, ensure};
use testbed::cluster::Cluster;
use testbed::process::Run;

use crate::setup;

/// Whether there is a partitioned table, and whether a partition has an index of its own, which the plain table would lack.
const CHECK: &str = "select exists (select from pg_class where relkind = 'p'),
    exists (select from pg_index join pg_class t on t.oid = indrelid join pg_class i on i.oid = indexrelid
            where t.relispartition and not i.relispartition)";

/// Makes the cluster's database again. Each partition stays as an empty table of its own.
pub fn unpartition(cluster: &Cluster) -> Result<()> {
    let row = cluster.client("psql").args(["-XAtc", CHECK]).read()?;
    ensure!(row.starts_with('t'), "there is no partitioned table");
    ensure!(row.ends_with('f'), "a partition has an index that its table lacks");
    let client = |program| {
        let mut client = cluster.client(program);
        client.env("PGOPTIONS", "-c role=none").env("PGCLIENTENCODING", "UTF8");
        client
    };
    let mut psql = client("psql");
    psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname=template1"]);
    for (section, options) in [
        ("pre-data", &["--create", "--clean"][..]),
        ("data", &["--load-via-partition-root"]),
        ("post-data", &[]),
    ] {
        let file = cluster.dir().join(format!("{section}.sql"));
        client("pg_dump")
            .args(["--section", section])
            .args(options)
            .arg("--file")
            .arg(&file)
            .read()?;
        if section != "data" {
            fs::write(&file, without_partitioning(&fs::read_to_string(&file)?))?;
        }
        psql.arg("--file").arg(file);
    }
    psql.read()?;
    setup::vacuum(cluster)
}

/// In a dump, each object follows a comment that gives its type.
fn without_partitioning(dump: &str) -> String {
    let (mut type_, mut lines) = ("", Vec::new());
    for line in dump.lines() {
        let heading = line.strip_prefix("-- Name: ").and_then(|it| it.split_once("; Type: "));
        if let Some((_, rest)) = heading {
            type_ = rest.split(';').next().unwrap_or_default();
        }
        if type_ == "TABLE" && line.starts_with("PARTITION BY ") {
            lines.push(if line.ends_with(';') { ";" } else { "" });
        } else if !(type_.ends_with(" ATTACH") && line.starts_with("ALTER ")) {
            lines.push(line);
        }
    }
    lines.join("\n")
}
