//! The benchmark, given a user's own files.

use std::fs;
use std::path::Path;

use bench::workload::Workload;
use bench::{Contender, Plan};

use crate::harness::Build;

/// Runs a short benchmark, and returns its error if it has one.
fn run(dir: &Path, setup: &str, script: &str) -> Result<(), String> {
    let [setup, script] = [("setup.sql", setup), ("a script@2.sql", script)].map(|(name, text)| {
        fs::write(dir.join(name), text).unwrap();
        dir.join(name)
    });
    let mut contenders = [("stock", Build::Stock), ("<a|b>", Build::Patched)]
        .map(|(name, build)| Contender::new(name, &build.prefix()).unwrap());
    let plan = Plan { seconds: 1, rounds: 2, clients: vec![2], sweep: vec![10], sweep_rounds: 1 };
    let workload = Workload::read(Some(&setup), &[script], &[]).unwrap();
    bench::run(&mut contenders, &[workload], &plan, &dir.join("out"))
        .map(drop)
        .map_err(|error| format!("{error:#}"))
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "starts its own servers")]
fn files_from_windows_give_a_whole_report() {
    let dir = tempfile::tempdir().unwrap();
    let script =
        "\u{feff}\\set n random(1, \\\r\n 9)\r\nselect * from t where i = :n -- no semicolon";
    run(
        dir.path(),
        "\u{feff}create table t (i int);\r\ncopy t from stdin;\r\n1\r\n\\.\r\n",
        script,
    )
    .unwrap();

    let read = |name| fs::read_to_string(dir.path().join("out").join(name)).unwrap();
    let json: serde_json::Value = serde_json::from_str(&read("results.json")).unwrap();
    assert_eq!(json["format_version"], 1);
    assert_eq!(json["cells"][1]["mode"], "prepared");
    assert!(json["cells"][1]["runs"][1]["tps"][1].as_f64().unwrap() > 0.0);
    assert!(json["servers"][1]["idle_kb"].as_u64().unwrap() > 100);
    assert!(read("report.md").contains(r"| \<a\|b\> "));
    assert!(read("throughput.svg").contains("&lt;a|b&gt;"));
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "starts its own servers")]
fn a_failure_is_never_a_number() {
    let conflict = "begin isolation level serializable;\nselect * from t;\n\\sleep 5 ms\nupdate t set i = i + 1;\ncommit;";
    for (setup, script, reason) in [
        ("select from missing", "select 1", "relation \"missing\" does not exist"),
        ("", "select from missing", "relation \"missing\" does not exist"),
        ("", "-- nothing", "empty command list"),
        ("create sequence s", "select 1 / (50 - nextval('s'))", "division by zero"),
        ("create table t as select 1 i", conflict, "serialization failure"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let error = run(dir.path(), setup, script).unwrap_err();
        assert!(error.contains(reason), "{error}");
        assert!(!dir.path().join("out").exists());
    }
}
