//! A file's identity comes back with other contents, on the primary and on a standby.

use testbed::cluster::Cluster;

use super::{assert_finds, learn, range_of, start, synchronous_standby};
use crate::harness::{Session, within};

const FILE: &str = "select pg_relation_filepath('t1_id_idx')";

/// Has both servers learn the ranges of a database, and gives the file of `t1`'s index.
fn learn_on(clusters: [&Cluster; 2], database: &str) -> String {
    let files = clusters.map(|cluster| {
        let db = &mut Session::in_database(cluster, database);
        learn(db);
        assert_eq!(db.counter("key_ranges.measured"), 4);
        db.ask(FILE)
    });
    files[0].clone()
}

fn assert_both_find(clusters: [&Cluster; 2], database: &str, file: &str) {
    for cluster in clusters {
        let db = &mut Session::in_database(cluster, database);
        db.expect(FILE, file);
        assert_finds(db, 50_000);
    }
}

/// Waits for commands that commit without waiting.
fn catch_up(db: &mut Session) {
    let end = db.ask("select pg_current_wal_insert_lsn()");
    db.run("create table pushes (); drop table pushes");
    within(120, || {
        db.ask(&format!("select replay_lsn >= '{end}' from pg_stat_replication")) == "t"
    });
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn a_file_number_is_used_again() {
    let (primary, mut db) = start();
    let standby = synchronous_standby(&primary);
    let rebuild = "select set_next_oid(100000); reindex index t1_id_idx";
    db.run(rebuild);
    catch_up(&mut db);
    let file = learn_on([&primary, &standby], "postgres");
    for sql in ["reindex index t1_id_idx", "insert into t values (1, 50000)", "checkpoint", rebuild]
    {
        db.run(sql);
    }
    catch_up(&mut db);
    assert_both_find([&primary, &standby], "postgres", &file);
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn a_database_is_made_again_with_its_oid() {
    let (primary, mut db) = start();
    let standby = synchronous_standby(&primary);
    db.run("create database original template postgres");
    db.run("create database again template original oid 100000");
    catch_up(&mut db);
    let file = learn_on([&primary, &standby], "again");
    Session::in_database(&primary, "original").run("insert into t values (1, 50000)");
    db.run("drop database again with (force)");
    db.run("create database again template original oid 100000");
    catch_up(&mut db);
    assert_both_find([&primary, &standby], "again", &file);
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn a_database_goes_to_another_tablespace_and_back() {
    let (primary, mut db) = start();
    db.run("create tablespace other location ''");
    db.run("create database moved template postgres");
    let standby = synchronous_standby(&primary);
    let file = learn_on([&primary, &standby], "moved");
    db.run("alter database moved set tablespace other");
    Session::in_database(&primary, "moved").run("insert into t values (1, 50000)");
    db.run("alter database moved set tablespace pg_default");
    catch_up(&mut db);
    assert_both_find([&primary, &standby], "moved", &file);
}

#[test]
fn a_copy_of_a_database_has_ranges_of_its_own() {
    let (server, mut db) = start();
    db.run("create database copy template postgres");
    let copy = &mut Session::in_database(&server, "copy");
    copy.run("insert into t values (1, 50000)");
    learn(&mut db);
    assert_finds(copy, 50_000);
    assert_eq!([range_of(&mut db, "t1"), range_of(copy, "t1")], ["10001|11000", "10001|50000"]);
}

#[test]
fn an_index_that_is_truncated_in_place_loses_its_range() {
    let (_server, mut db) = start();
    db.run("begin; truncate t1; insert into t values (1, 50000)");
    learn(&mut db);
    let file = db.ask(FILE);
    db.expect(&format!("truncate t1; {FILE}"), &file);
    assert_eq!(range_of(&mut db, "t1"), "");
}
