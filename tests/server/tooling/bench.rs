//! The benchmark, given a user's own files.

use std::fs;
use std::path::Path;

use bench::workload::{Workload, load_everywhere};
use bench::{Contender, Plan};
use testbed::extension::Extension;
use testbed::process::Run;

use crate::harness::Build;

/// Runs a short benchmark, and returns its error if it has one.
fn run(dir: &Path, setup: &str, script: &str) -> Result<(), String> {
    let [setup, script] = [("setup.sql", setup), ("a script@2.sql", script)].map(|(name, text)| {
        fs::write(dir.join(name), text).unwrap();
        dir.join(name)
    });
    let mut contenders = [("stock", Build::Stock), ("<a|b>", Build::Patched)]
        .map(|(name, build)| Contender::new(name, &build.prefix()).unwrap())
        .into();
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
    assert!(json["cells"][1]["runs"][1]["cpu_ms_per_transaction"][1].as_f64().unwrap() > 0.0);
    assert_eq!(json["cells"][1]["runs"][1]["warmed_up"], true);
    assert_eq!(json["statements"][1]["text"], "select * from t where i = :n -- no semicolon");
    assert_eq!(
        [&json["pooled"][1]["pooled"], &json["pooled"][1]["runs"][1]["warmed_up"]],
        [true; 2]
    );
    assert!(read("throughput.svg").contains("&lt;a|b&gt;"));
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "starts its own servers")]
fn a_setup_with_an_extension_and_a_role_gets_plain_tables_and_a_mark_for_what_is_slower() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        fs::write(dir.path().join(name), text).unwrap();
        dir.path().join(name)
    };
    write(
        "Makefile",
        "EXTENSION = mine\nMODULES = mine\nDATA = mine--1.sql\nPGXS := $(shell $(PG_CONFIG) --pgxs)\ninclude $(PGXS)\n",
    );
    write("mine.control", "default_version = 1\nmodule_pathname = '$libdir/mine'\n");
    write("mine--1.sql", "create function one() returns int language c as 'MODULE_PATHNAME';");
    write(
        "mine.c",
        "#include \"postgres.h\"\n#include \"fmgr.h\"\nPG_MODULE_MAGIC;\nPG_FUNCTION_INFO_V1(one);
         Datum one(PG_FUNCTION_ARGS) { PG_RETURN_INT32(1); }\n",
    );
    let setup = write(
        "setup",
        "create extension mine; create table t (k int primary key) partition by hash (k);
         create table t0 partition of t for values with (modulus 1, remainder 0); insert into t values (1);
         create view v as select k, rank() over (\n)\n from t;
         create role plain; grant select on t, t0, v to plain; alter database postgres set role = plain",
    );
    // The second statement takes longer where the setting is on, and the third where the partition has no row.
    let script = write(
        "script",
        "select 1 / (user = 'plain' and (select k from v) = one())::int;
         select pg_sleep(0.01) where current_setting('pg_amapi.prune_early', true) = 'on';
         select pg_sleep(0.01) where not exists (table t0)",
    );
    let [stock, patched] = Build::BOTH.map(Build::prefix);
    let contenders = [
        Contender::new(bench::STOCK, &stock),
        Contender::new(bench::PATCHED, &patched),
        Contender::pruning(&patched),
        Contender::new(bench::PLAIN, &stock),
    ];
    let mut contenders: Vec<_> = contenders.map(Result::unwrap).into();
    let extension = Extension::build(dir.path(), &stock).unwrap();
    contenders.iter_mut().for_each(|it| extension.provide(&mut it.cluster).unwrap());
    let plan = Plan { seconds: 1, rounds: 4, clients: vec![1], sweep: vec![], sweep_rounds: 1 };
    let workload = Workload::read(Some(&setup), &[script], &[]).unwrap();
    let results = bench::run(&mut contenders, &[workload], &plan, &dir.path().join("out")).unwrap();

    let sections = bench::sections(&results);
    let [(_, statements), (_, verdict)] = &sections[sections.len() - 2..] else { panic!() };
    let rows: Vec<Vec<_>> =
        statements.lines().map(|row| row.split('|').map(str::trim).collect()).collect();
    assert_eq!(rows[0][3..7], ["stock", "pg_amapi", "prune_early", "plain table"]);
    assert!(rows.len() == 8 && rows[3][5].ends_with(" **slower**"), "{statements}");
    assert!(rows[4][6].parse::<f64>().unwrap() >= 10.0, "{statements}");
    assert!(verdict.starts_with("**") && !verdict.contains("prune_early"), "{verdict}");
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "starts its own servers")]
fn what_a_script_writes_is_undone_before_the_next_cell() {
    // A prepared run fails if it finds the rows of the simple ones, which come first.
    let script = "insert into t select exists (table pg_prepared_statements);
         select 1 / (count(*) < 100 or not exists (table pg_prepared_statements))::int
         from (select from t where not is_prepared limit 100)";
    let dir = tempfile::tempdir().unwrap();
    run(dir.path(), "create table t (is_prepared bool)", script).unwrap();
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn the_verdict_tells_fresh_connections_from_pooled_ones() {
    let dir = tempfile::tempdir().unwrap();
    let [stock, patched] = Build::BOTH.map(Build::prefix);
    let mut contenders = Contender::standing(&stock, &patched).unwrap();
    let plan = Plan { seconds: 1, rounds: 2, clients: vec![1], sweep: vec![], sweep_rounds: 1 };
    let workloads = [Workload::Reference { partitions: 100 }];
    let results = bench::run(&mut contenders, &workloads, &plan, dir.path()).unwrap();
    let (_, verdict) = bench::sections(&results).pop().unwrap();
    assert!(verdict.contains("Stock is on the cliff, but only on fresh connections."), "{verdict}");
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

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "starts its own servers")]
fn an_ordinary_dump_gives_the_server_that_was_meant() {
    let origin = Build::Stock.start();
    origin.session().run("create role \"App's \"\"owner\"\"\"; create role reader");
    origin.session().run("create database \"my shop\"");
    let schema = "create table t as select generate_series(1, 5000) i; create index on t (i);
        alter table t owner to \"App's \"\"owner\"\"\"; grant select on t to reader";
    origin.connect_to("my shop").unwrap().batch_execute(schema).unwrap();
    let dir = tempfile::tempdir().unwrap();
    let at = |name: &str| dir.path().join(name);
    fs::write(at("script.sql"), "select").unwrap();
    fs::write(at("outer.sql"), "\\ir plain\nalter system set fsync = on;\nalter system set shared_buffers = '20MB';\nalter system set port = 1").unwrap();
    for (name, option) in [
        ("plain", "-Fp"),
        ("create", "-C"),
        ("custom", "-Fc"),
        ("directory", "-Fd"),
        ("tar", "-Ft"),
    ] {
        origin.client("pg_dump").args([option, "my shop", "--file"]).arg(at(name)).read().unwrap();
    }

    for setup in ["plain", "create", "custom", "directory", "tar", "outer.sql"] {
        let workload = Workload::read(Some(&at(setup)), &[at("script.sql")], &[]).unwrap();
        let mut contenders = [Contender::new("stock", &origin.prefix).unwrap()];
        load_everywhere(&workload, &mut contenders).unwrap();
        let sql = "select current_database(), relowner::regrole, reltuples, relallvisible > 0,
            current_setting('fsync'), current_setting('shared_buffers') from pg_class where relname = 't'";
        let database = if setup == "create" { "my shop" } else { "postgres" };
        let settings = if setup == "outer.sql" { "on|20MB" } else { "off|128MB" };
        assert_eq!(
            contenders[0].cluster.client("psql").args(["-XAtc", sql]).read().unwrap(),
            format!("{database}|\"App's \"\"owner\"\"\"|5000|t|{settings}")
        );
    }
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "starts its own servers")]
fn scripts_have_weights_and_variables_and_a_cold_run_is_flagged() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        fs::write(dir.path().join(name.split('@').next().unwrap()), text).unwrap();
        dir.path().join(name)
    };
    let scripts = [
        write("never@0", "select 1 / 0"),
        write("slow@3", "select count(*) from t, pg_sleep(:pause)"),
    ];
    let setup = write("setup", "create table t as select");
    let workload = Workload::read(Some(&setup), &scripts, &["pause=0.7".into()]).unwrap();
    let mut contenders = vec![Contender::new("stock", &Build::Stock.prefix()).unwrap()];
    let plan = Plan { seconds: 1, rounds: 2, clients: vec![1], sweep: vec![], sweep_rounds: 1 };
    let results = bench::run(&mut contenders, &[workload], &plan, &dir.path().join("out")).unwrap();
    let sections = bench::sections(&results);
    assert!(
        sections
            .iter()
            .any(|(title, text)| *title == "Verdict" && text.contains("never left warm-up"))
    );
}
