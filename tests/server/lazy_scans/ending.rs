//! When a scan gives its workspace up, and who gets it.

use super::{TABLE, alike, borrowing, only, patched};
use crate::harness::Build;

const LOOKUP: &str = "select * from t where a = 1500";

fn rescanned(times: u32, condition: &str) -> String {
    format!(
        "select * from generate_series(1, {times}) i left join lateral (select s from t where {condition} offset 0) s on true"
    )
}

#[test]
fn the_counters_show_what_was_saved_and_the_setting_turns_it_off() {
    let (_server, mut db) = patched();
    db.run("create index on t using gist (int4range(a, a + 1)); set enable_memoize = off; set enable_material = off");
    let mut counted = |setting: &str, sql: &str| {
        db.run(setting);
        db.counted(["lazy_scans.deferred", "lazy_scans.built", "lazy_scans.ended_early"], sql)
    };
    // The first of the siblings is stock's.
    for (sql, counts) in [
        (LOOKUP, [19, 1, 19]),
        ("select a from t where a = (select 1500)", [19, 1, 19]),
        ("select * from t where a > 150 limit 1", [19, 1, 0]),
        ("select * from t where a between 1500 and 1522", [19, 1, 19]),
        ("select * from t where a between 1500 and 1523", [19, 1, 18]),
        ("select * from t where a between 1500 and 1501 order by a", [19, 1, 18]),
        ("do $$ declare n int = 1500; begin perform from t where a = n; end $$", [19, 1, 19]),
        (&format!("explain analyze {LOOKUP}"), [19, 1, 19]),
        (&format!("begin; declare c scroll cursor for {LOOKUP}; fetch all c; commit"), [19, 1, 0]),
        (&rescanned(3, "a = i * 500"), [19, 3, 19]),
        (&rescanned(3, "a = 500 + i"), [19, 1, 19]),
        ("select s from t where int4range(a, a + 1) @> 1500", [19, 1, 19]),
        (&rescanned(2, "int4range(a, a + 1) @> i * 500"), [19, 2, 0]),
        (&rescanned(2, "int4range(a, a + 1) @> 500"), [19, 1, 0]),
    ] {
        assert_eq!(counted("select", sql), counts, "{sql}");
    }
    assert_eq!(counted(&only("bitmapscan"), LOOKUP), [19, 1, 19]);
    assert_eq!(counted("select", &rescanned(3, "a = i * 500")), [19, 3, 19]);
    assert_eq!(counted(&only("seqscan"), LOOKUP), [19, 19, 0]);
    assert_eq!(counted("select", "select * from t where a > 150 limit 1"), [19, 1, 0]);
    assert_eq!(counted("set pg_amapi.lazy_scans = off", LOOKUP), [0; 3]);
    assert_eq!(counted("reset all; set pg_amapi.lazy_scans = off", LOOKUP), [0; 3]);
}

#[test]
fn a_wrapped_btree_begins_reads_and_ends_only_its_own_scans() {
    [false, true].into_iter().for_each(assert_wrapped_scans_are_its_own);
}

#[test]
fn a_btree_that_takes_no_predicate_locks_itself_is_locked_whole() {
    let results = alike(&[], |server, db| {
        db.run("begin isolation level serializable; select clear_predlocks('t15_a_idx')");
        let locks = "select locktype from pg_locks where mode = 'SIReadLock' and relation = 't15_a_idx'::regclass";
        vec![borrowing(server, db, "select k from t where a = 1700", 19), db.ask(locks)]
    });
    assert_eq!(results, ["1700", "relation"]);
}

#[test]
fn a_btrees_scan_is_passed_on_with_routines_shared_or_not() {
    for share in ["on", "off"] {
        let server = Build::Patched.start_with(|it| it.set("pg_amapi.share_routines", share));
        server.session().run(&format!("{TABLE}; create extension pg_amapi"));
        // In a plan that may run them again, only a btree's scans end early.
        let sql = rescanned(3, "a = i * 500");
        assert_eq!(server.session().counted(["lazy_scans.ended_early"], &sql), [19], "{share}");
    }
}

fn assert_wrapped_scans_are_its_own(in_place: bool) {
    let results = alike(&[], |server, db| {
        db.run(&format!("begin; select wrap_index('t15_a_idx', {in_place})"));
        let rows = borrowing(server, db, "select k from t where a in (1400, 1500, 1600)", 19);
        let none = borrowing(server, db, "select k from t where a = 1700", 19);
        let index_only = borrowing(server, db, "select a from t where a = 1500", 19);
        vec![rows, none, index_only, db.ask("select wrapped_scans()")]
    });
    assert_eq!(results, ["1400\n1500\n1600", "1700", "1500", "0"]);
}

#[test]
fn a_scan_is_passed_on_only_to_one_of_its_kind_with_as_many_keys() {
    let results = alike(&[], |server, db| {
        let branches = [
            "s from t1 where a = 250",
            "a::text from t1 where a = 350",
            "s from t1 where a > 440 and a < 442",
            "s from t2 where a = 250",
            "a::text from t3 where a = 350",
            "s from t4 where a > 440 and a < 442",
            "s from t2 where a = 250",
        ];
        vec![borrowing(server, db, &format!("select {}", branches.join(" union all select ")), 4)]
    });
    assert_eq!(results, ["row 250\n350\nrow 441\nrow 250"]);
}

#[test]
fn a_scan_that_has_run_again_keeps_its_place() {
    let results = alike(&["enable_memoize=off", "enable_sort=off"], |server, db| {
        db.run("create index on t (b, k) include (a)");
        db.run("vacuum t");
        // At first only one child is not pruned. The next time it has a row when the others begin.
        let sql = |order| {
            format!(
                "select sum(a) from (values (199, 9), (399, 0), (599, 0)) v(top, least),
                 lateral (select a from t where k <= top and b >= least {order} offset 0) s"
            )
        };
        ["order by b, k", ""].map(|order| borrowing(server, db, &sql(order), 19)).into()
    });
    assert_eq!(results, ["259500", "259500"]);
}

#[test]
fn a_parallel_scan_is_never_ended_early() {
    let settings = [
        "parallel_setup_cost=0",
        "parallel_tuple_cost=0",
        "min_parallel_table_scan_size=0",
        "min_parallel_index_scan_size=0",
    ];
    let results = alike(&settings, |server, db| {
        db.run(
            "set enable_material = off; set enable_parallel_append = off; set cpu_tuple_cost = 10",
        );
        let sql = "select * from (select count(s) from t where a >= 0 and a % 700 = 1) s right join (values (1), (2)) v on true";
        let each = |kind| {
            db.run(&only(kind));
            let plan = db.ask(&format!("explain {sql}"));
            assert!(plan.matches("Parallel").count() >= 20, "{plan}");
            let rows = borrowing(server, db, sql, 19);
            assert!(!server.has_our_code() || db.counter("lazy_scans.ended_early") == 0);
            rows
        };
        ["indexscan", "bitmapscan", "seqscan"].map(each).into()
    });
    assert_eq!(results, ["3|1\n3|2"; 3]);
}
