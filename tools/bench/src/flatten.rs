//! A set-up of the suite with plain tables in place of its partitioned ones.

use std::path::Path;

use anyhow::Result;

use crate::text::read_text;

/// The suite's files end a table's line with its `partition by`, and make partitions with `\gexec`.
pub fn flatten(setup: &Path) -> Result<String> {
    let (mut flat, mut makes_partitions) = (String::new(), false);
    for line in read_text(setup)?.lines().filter(|line| !line.starts_with("--")) {
        if makes_partitions || line.contains(" partition of ") {
            makes_partitions = !line.ends_with("\\gexec");
        } else if let Some(included) = line.strip_prefix("\\ir ") {
            flat += &flatten(&setup.with_file_name(included))?;
        } else if let Some((table, _)) = line.split_once(" partition by ") {
            flat += &format!("{table};\n");
        } else {
            flat += &format!("{line}\n");
        }
    }
    Ok(flat)
}

#[test]
fn only_the_partitions_go() {
    let dir = tempfile::tempdir().unwrap();
    let included = "create table t (k int) partition by list (k);\n\
                    select format('create table t_%s partition of t for values in (%1$s)', k)\n\
                    from generate_series(0, 9) k \\gexec\n\
                    insert into t values (1);\n";
    std::fs::write(dir.path().join("included.sql"), included).unwrap();
    std::fs::write(dir.path().join("setup.sql"), "\\ir included.sql\nanalyze;\n").unwrap();
    assert_eq!(
        flatten(&dir.path().join("setup.sql")).unwrap(),
        "create table t (k int);\ninsert into t values (1);\nanalyze;\n"
    );
}

#[test]
fn every_workload_keeps_its_tables_and_loses_its_partitions() {
    for name in crate::workload::Workload::suite_names() {
        let setup = testbed::project_dir().join("benches/workloads").join(name).join("setup.sql");
        let flat = flatten(&setup).unwrap();
        assert!(flat.contains("create table") && !flat.contains("partition "), "{name}: {flat}");
    }
}
