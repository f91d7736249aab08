//! A range that has become too wide gets narrow again.

use super::{learn, range_of, skipping, start, synchronous_standby};
use crate::harness::{Session, within};

const LOOKUP: &str = "select k from t where id = 30005";

#[test]
fn a_partition_that_is_written_to_stays_closed_on_its_other_side() {
    let (_server, mut db) = start();
    learn(&mut db);
    db.run("insert into t select 3, i from generate_series(31001, 32000) i; insert into t values (2, null), (2, 20005)");
    assert_eq!([range_of(&mut db, "t2"), range_of(&mut db, "t3")], ["20001|21000", "30001|NULL"]);
    assert_eq!(skipping(&mut db, "select k from t where id = 5"), ("0".into(), 3));
}

#[test]
fn searches_alone_close_an_open_side_and_seldom_measure() {
    let (_server, mut db) = start();
    learn(&mut db);
    db.run("insert into t values (1, 11001)");
    let many = "select (select count(*) from t where id = i) from generate_series(30001, 30500) i";
    assert_eq!(db.counted(["key_ranges.measured", "key_ranges.skipped"], many), [1, 1400]);
    assert_eq!(range_of(&mut db, "t1"), "10001|11001");
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn a_vacuum_heals_what_an_outlier_has_spoilt_also_on_a_standby() {
    let (primary, mut db) = start();
    db.run("insert into t values (1, 50000)");
    let standby = synchronous_standby(&primary);
    let reader = &mut Session::new(&standby);
    db.run("delete from t where id = 50000");
    for db in [&mut db, reader] {
        assert_eq!(skipping(db, LOOKUP), ("3".into(), 2));
        assert_eq!(range_of(db, "t1"), "10001|50000");
    }
    // The standby's feedback holds the row back until its next report.
    let horizon = db.number("select txid_current()");
    within(60, || db.number("select backend_xmin from pg_stat_replication") >= horizon);
    db.run("vacuum (index_cleanup on) t1");
    primary.session().run("create table replayed ()");
    for db in [&mut db, reader] {
        assert_eq!(skipping(db, LOOKUP), ("3".into(), 3));
    }
}

#[test]
fn empty_leaves_at_both_ends_are_passed() {
    let (_server, mut db) = start();
    db.run("delete from t1 where id not between 10400 and 10410; delete from t2");
    db.run("vacuum (index_cleanup on) t");
    learn(&mut db);
    db.expect(
        "select least_key, greatest_key, is_empty from pg_amapi_key_ranges where partition::text in ('t1', 't2') order by 3",
        "10400|10410|f\nNULL|NULL|t",
    );
}
