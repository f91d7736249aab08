//! Which searches are never skipped.

use super::{learn, skipping, start};
use crate::harness::Session;

const LOOKUP: &str = "select count(*) from t where id = 5000";

#[track_caller]
fn assert_skips(db: &mut Session, sql: &str, answer: &str, searches: u64) {
    assert_eq!(skipping(db, sql), (answer.into(), searches), "{sql}");
}

#[test]
fn with_the_setting_off_nothing_is_measured_or_skipped() {
    let (_server, mut db) = start();
    db.run("set pg_amapi.key_ranges = off");
    assert_eq!(db.counted(["key_ranges.measured"], LOOKUP), [0]);
    db.expect(
        "select reason from pg_amapi_features where feature = 'key_ranges'",
        "its setting is off",
    );
    db.run("reset pg_amapi.key_ranges");
    assert_skips(&mut db, LOOKUP, "0", 4);
    db.run("set pg_amapi.key_ranges = off");
    assert_skips(&mut db, LOOKUP, "0", 0);
}

#[test]
fn serializable_transactions_still_meet_on_a_key_that_neither_finds() {
    let (server, mut db) = start();
    learn(&mut db);
    let other = &mut server.session();
    let begin = format!("begin isolation level serializable; {LOOKUP}");
    db.run(&begin);
    other.run(&begin);
    other.run("insert into t values (1, 5000); commit");
    let answer = db.ask("insert into t values (2, 5000); commit");
    assert!(answer.starts_with("40001: "), "{answer}");
}

#[test]
fn a_snapshot_that_is_not_mvcc_searches() {
    let (_server, mut db) = start();
    assert_skips(&mut db, "select count_any('select v from t where id = 5')", "1", 0);
}

#[test]
fn an_index_that_an_extension_has_wrapped_is_searched() {
    let (_server, mut db) = start();
    assert_skips(&mut db, LOOKUP, "0", 4);
    db.run("select wrap_index('t1_id_idx', false)");
    assert_skips(&mut db, LOOKUP, "0", 3);
    db.run("select wrap_one('t2_id_idx', bitmap => false)");
    assert_skips(&mut db, LOOKUP, "0", 2);
    db.run("select wrap_one('t3_id_idx', bitmap => true)");
    assert_skips(&mut db, LOOKUP, "0", 1);
}

#[test]
fn plain_and_temporary_tables_take_no_room() {
    let (_server, mut db) = start();
    db.run(
        "create table plain (id int primary key); create temporary table child () inherits (plain);
         create index on child (id)",
    );
    let sql = "select from only plain where id = 1; select from t0 where id = 1";
    assert_eq!(db.counted(["key_ranges.measured"], sql), [0]);
    assert_eq!(db.counted(["key_ranges.measured"], "select from plain where id = 1"), [1]);
    db.expect("select partition from pg_amapi_key_ranges", "plain");
}

#[test]
fn another_order_type_or_column_rules_nothing_out() {
    let (_server, mut db) = start();
    db.run(
        "create function by_size(a int, b int) returns int language sql immutable return btint4cmp(abs(a), abs(b));
         create function same_size(a int, b int) returns bool language plpgsql immutable as 'begin return abs(a) = abs(b); end';
         create operator |=| (function = same_size, leftarg = int, rightarg = int);
         create operator class sizes for type int using btree as operator 3 |=|, function 1 by_size(int, int);
         create table p (n int, day date, at timestamp, a int, b int); create table p1 () inherits (p);
         insert into p1 values (5, '2020-01-01', '2020-01-01', 1, 7);
         create index on p1 (n sizes); create index on p1 (day); create index on p1 (at); create index on p1 (a, b);
         set timezone = 'Asia/Tokyo'",
    );
    for condition in [
        "n |=| -5",
        "day = timestamp '2020-01-01'",
        "at = date '2020-01-01'",
        "at = timestamptz '2020-01-01'",
        "b = 7",
        "a = 1 and b = 7",
        "(a, b) > (1, 6)",
    ] {
        let sql = format!("select count(*) from p where {condition}");
        assert!(db.ask(&format!("explain {sql}")).contains("Index Cond"), "{sql}");
        assert_skips(&mut db, &sql, "1", 0);
    }
}

#[test]
fn workers_skip_their_own_scans_and_share_a_parallel_one() {
    let (_server, mut db) = start();
    db.run("set parallel_setup_cost = 0; set parallel_tuple_cost = 0; set min_parallel_index_scan_size = 0;
            set min_parallel_table_scan_size = 0; set enable_parallel_append = off;
            set cpu_operator_cost = 1");
    let sql = "select count(v) from t where id > (select 20500)";
    let skipped = "select value from pg_amapi_totals where name = 'key_ranges.skipped'";
    let plan = db.ask(&format!("explain {sql}"));
    assert!(plan.contains("Parallel Index Scan"), "{plan}");
    db.expect(&format!("{sql}; {skipped}"), "1500\n0");
    db.run("reset all; set debug_parallel_query = on");
    db.expect(&format!("select count(v) from t where id > 20500; reset all; {skipped}"), "1500\n2");
    assert_eq!(db.counter("key_ranges.skipped"), 0);
}
