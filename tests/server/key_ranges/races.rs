//! Each race between a writer and whoever measures, at the server's injection points.

use super::{assert_finds, learn, range_of, start};
use crate::harness::{Server, Session, while_paused};

const WINDOWS: [&str; 3] = ["range-announced", "range-half-measured", "range-measured"];
/// It measures only `t1`.
const MEASURE: &str = "select count(*) from t where k = 1 and id = 10005";

/// Runs `sql` in a new session up to the point, and `meanwhile` there. Gives the answer.
fn race(server: &Server, point: &str, sql: &str, meanwhile: impl FnOnce(u32)) -> String {
    let db = &mut server.session();
    let pid = db.pid;
    while_paused(server, db, point, sql, || meanwhile(pid))
}

/// Has the next search measure `t1`: for the first time, or again.
fn make_due(db: &mut Session, is_first: bool) {
    db.run("reindex table t1");
    if !is_first {
        db.run(&format!("{MEASURE}; analyze t1"));
    }
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn a_key_that_is_committed_while_another_measures_is_found_then_and_later() {
    let (server, mut db) = start();
    let mut ids = (50_000..).flat_map(|id| [id, -id]);
    for window in WINDOWS {
        for is_first in [true, true, false, false] {
            make_due(&mut db, is_first);
            let id = ids.next().unwrap();
            let answer = race(&server, window, MEASURE, |_| {
                assert_finds(&mut db, 10_005);
                db.run(&format!("insert into t values (1, {id})"));
                assert_finds(&mut db, id);
            });
            assert_eq!(answer, "1");
            assert_ne!(range_of(&mut db, "t1"), "");
            assert_finds(&mut db, id);
        }
    }
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn a_key_that_is_in_its_page_is_measured_before_its_writer_looks() {
    let (server, mut db) = start();
    for (id, is_first) in [(50_000, true), (-50_000, true), (50_001, false), (-50_001, false)] {
        make_due(&mut db, is_first);
        race(&server, "entry-inserted", &format!("insert into t values (1, {id})"), |_| {
            db.run(MEASURE);
            assert!(range_of(&mut db, "t1").split('|').any(|end| end == id.to_string()));
        });
        assert_finds(&mut db, id);
    }
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn a_snapshot_that_sees_everything_finds_a_key_whose_writer_is_yet_to_look() {
    let (server, mut db) = start();
    learn(&mut db);
    race(&server, "entry-inserted", "insert into t values (1, 50000)", |_| {
        db.expect("select count_any('select v from t where id = 50000')", "1");
    });
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn whoever_is_cancelled_or_overtaken_leaves_the_range_to_another() {
    let (server, mut db) = start();
    for (id, window) in (50_000..).zip(WINDOWS) {
        make_due(&mut db, true);
        let answer = race(&server, window, MEASURE, |pid| {
            db.expect(&format!("select pg_terminate_backend({pid}, 60000)"), "t");
        });
        assert_ne!(answer, "1");
        assert_finds(&mut db, 10_005);
        assert_eq!(range_of(&mut db, "t1"), "NULL|NULL");
        learn(&mut db);
        assert!(range_of(&mut db, "t1").starts_with("10001|"));

        make_due(&mut db, false);
        race(&server, window, MEASURE, |_| {
            db.run(&format!("insert into t values (1, {id})"));
            learn(&mut db);
        });
        assert_eq!(range_of(&mut db, "t1"), format!("10001|{id}"));
    }
}

/// The nulls open no side, and push every key into pages between the two that are read.
#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn a_split_behind_whoever_steps_left_leaves_that_side_open() {
    let (server, mut db) = start();
    db.run(
        "drop index t_id_idx; create index on t1 (id nulls first) with (deduplicate_items = off)",
    );
    db.run("delete from t1 where id > 10100");
    db.run("vacuum (index_cleanup on) t1");
    let answer = race(&server, "between-leaves", MEASURE, |_| {
        db.run("insert into t1 select 1 from generate_series(1, 2000)");
    });
    assert_eq!([answer, range_of(&mut db, "t1")], ["1", "10001|NULL"]);
}
