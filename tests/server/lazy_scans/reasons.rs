//! A scan that is left to stock says why, in the counters and in `EXPLAIN`.

use super::patched;
use crate::harness::{Build, Session};

const LOOKUP: &str = "from t where a = 1500";

/// The counters of scans that started, as far as `sql` raises them.
fn started(db: &mut Session, sql: &str) -> String {
    let counters = "select substr(name, 12), value from pg_amapi_stats where name ~ '^lazy_scans.(deferred|stock_)'";
    db.raised(counters, |db| drop(db.ask(sql))).replace("stock_", "")
}

#[test]
fn each_reason_has_its_counter() {
    let (_server, mut db) = patched();
    db.run(
        "alter table t add n name; create index on t (n); create index on t using gist (point(a, 0));
         create domain lucky as int check (value + random() > -1);
         create extension citext; create type pair as (x int, y int); alter table t add p pair;
         create function mine(int) returns int language plpgsql stable as 'begin return $1; end'",
    );
    for (sql, counts) in [
        (format!("select mine(b), b::text, case when b > 0 then 1 end {LOOKUP}"), "deferred=19 first=1"),
        (format!("set local debug_parallel_query = on; set local max_parallel_workers = 0; select a {LOOKUP}"), "deferred=19 first=1"),
        ("select a from t where n = 'n'".into(), "deferred=19 first=1"),
        ("select n from t where n = 'n'".into(), "first=1 name_column=19"),
        (format!("select a {LOOKUP} and b > (select b)"), "first=1 subquery=19"),
        (format!("select t {LOOKUP}"), "first=1 whole_row=19"),
        ("select row_to_json(t1) from t1 where a = 0 union all select row_to_json(t1) from t1 where a = 0".into(), "first=1 whole_row=1"),
        (format!("select random() {LOOKUP}"), "first=1 volatile=19"),
        (format!("select a {LOOKUP} and random() < 2"), "first=1 volatile=19"),
        (format!("select b::lucky {LOOKUP}"), "first=1 volatile=19"),
        (format!("prepare q as select random() {LOOKUP}; execute q; execute q"), "first=2 volatile=38"),
        (format!("select table_of(ctid) {LOOKUP}"), "first=1 c_function=19"),
        (format!("prepare r as select table_of(ctid) {LOOKUP}; execute r; execute r"), "first=2 c_function=38"),
        (format!("select buffered_text(1), a {LOOKUP}"), "deferred=19 first=1"),
        (format!("select a {LOOKUP} and s::citext = 'row 1500'"), "deferred=19 first=1"),
        ("select a from t order by point(a, 0) <-> point(0, 0) limit 1".into(), "first=1 ordering=19"),
        (["a", "random()::int", "random()::int"].map(|it| format!("select {it} from t1")).join(" union all "), "first=1 different=1 volatile=1"),
        ("select 1 union all select 2".into(), "other_node=2"),
        (format!("explain select a {LOOKUP}"), "not_run=20"),
    ] {
        assert_eq!(started(&mut db, &sql), counts, "{sql}");
    }
}

#[test]
fn comparing_pauses_while_it_fails_but_never_for_good() {
    let (_server, mut db) = patched();
    let mut branches = |first: Vec<String>| {
        let rest = ["select a from t where a = 0"; 2].map(String::from);
        started(&mut db, &[first, rest.into()].concat().join(" union all "))
    };
    let different =
        |count| (0..count).map(|n| format!("select a from t1 where a = {}", n + 1)).collect();
    assert_eq!(branches(different(2)), "deferred=39 first=1 different=2");
    assert_eq!(branches(different(3)), "deferred=35 first=1 different=7");
    assert_eq!(branches(different(40)), "deferred=18 first=1 different=61");
    assert_eq!(
        branches(vec!["select a from t1 where random() < 2".into(); 2]),
        "deferred=24 first=1 different=1 volatile=16"
    );

    // A child is compared with the last four models, and one that borrows ends the count of misses.
    let mut turns = |keys: &[u8]| {
        let branch = |key| format!("select a from t1 where a = {key}");
        started(&mut db, &keys.iter().map(branch).collect::<Vec<_>>().join(" union all "))
    };
    assert_eq!(turns(&[1, 2, 2, 3, 3, 4, 4, 1]), "deferred=4 first=1 different=3");
    assert_eq!(turns(&[1, 2, 2, 3, 3, 4, 4, 5, 5, 1]), "deferred=4 first=1 different=5");
}

#[test]
fn a_first_child_that_reads_a_name_from_its_key_holds_no_sibling_back() {
    let (_server, mut db) = patched();
    db.run("alter table t add n name default 'n'; drop index t_a_idx; create index on t0 (a, n)");
    (1..20).for_each(|n| db.run(&format!("create index on t{n} (a) include (n)")));
    db.run("vacuum t");
    assert_eq!(
        started(&mut db, &format!("select a, n {LOOKUP}")),
        "deferred=18 first=1 different=1"
    );
}

#[test]
fn tables_of_another_access_method_hold_no_sibling_back() {
    let (server, mut db) = patched();
    db.run(
        "create access method counting type table handler heap_tableam_handler;
         do $$ declare n int; begin foreach n in array '{0, 5, 6, 7, 8}'::int[] loop
             execute format('alter table t%s set access method counting', n);
         end loop; end $$;
         update pg_am set amhandler = 'counting_handler' where amname = 'counting'",
    );
    let counts = started(&mut server.session(), &format!("select * {LOOKUP}"));
    assert_eq!(counts, "deferred=14 first=1 different=1 table_am=4");
}

#[test]
fn explain_shows_what_became_of_the_children_in_every_format() {
    let (_server, mut db) = patched();
    db.run("set pg_amapi.key_ranges = off");
    let mut explain = |options: &str, filter: &str| {
        db.ask(&format!("explain (analyze, timing off, summary off, buffers off, {options}) select a {LOOKUP} {filter}"))
    };
    let ours = "  Children Borrowed: 19\n  Children Lazy: 18\n  Children Left to Stock: 1\n  Stock First: 1\n";
    let (with, without) = (explain("pg_amapi", ""), explain("costs", ""));
    assert!(with.contains(ours), "{with}");
    let advice = "  Many Partitions: there is no condition on the partition key\n  Would Help: set pg_amapi.partition_scan = on\n";
    assert_eq!(
        [with.replace(ours, "").replace(advice, ""), explain("pg_amapi off", "")],
        [&*without; 2]
    );
    assert!(
        explain("pg_amapi", "and random() < 2")
            .contains("Children Left to Stock: 20\n  Stock First: 1\n  Stock Volatile: 19\n")
    );

    let json: serde_json::Value =
        serde_json::from_str(&explain("pg_amapi, format json", "")).unwrap();
    assert_eq!(
        ["Children Borrowed", "Children Lazy", "Stock First"].map(|key| &json[0]["Plan"][key]),
        [19, 18, 1]
    );
    assert!(explain("pg_amapi, format yaml", "").contains("    Children Lazy: 18\n"));
    assert!(
        explain("pg_amapi, format xml", "")
            .contains("<Children-Left-to-Stock>1</Children-Left-to-Stock>")
    );
    assert_eq!(explain("pg_amapi maybe", ""), "42601: pg_amapi requires a Boolean value");

    let both = format!(
        "explain (pg_amapi) select (select min(b) {LOOKUP}), (select min(b) {LOOKUP} and k < 300)"
    );
    let plan = db.ask(&both);
    assert!(plan.contains("Stock Not Run: 20") && plan.contains("Stock Not Run: 3\n"), "{plan}");
    db.run("load 'pg_overexplain'; set pg_amapi.lazy_scans = off");
    let plan = db.ask(&both.replace("(pg_amapi)", "(pg_amapi, debug)"));
    assert!(
        plan.matches("Lazy Scans Inactive: its setting is off").count() == 2
            && plan.contains("Plan Node ID"),
        "{plan}"
    );
}

#[test]
fn explain_calls_an_extensions_hook_that_was_there_before() {
    let server =
        Build::Patched.start_with(|it| it.set("shared_preload_libraries", "pg_overexplain"));
    let plan = server.session().ask("explain (pg_amapi, debug) select 1 union all select 2");
    assert!(plan.contains("Stock Not Run: 2") && plan.contains("Plan Node ID"), "{plan}");
}
