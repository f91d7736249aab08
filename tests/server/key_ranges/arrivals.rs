//! Every way in which an entry gets into an index, seen on the primary and on a standby.

use super::{assert_finds, learn, range_of, start_with, synchronous_standby};
use crate::harness::{Session, within};

/// Each puts the id `#` into `t1`. A line is sent by itself.
const WAYS: [&str; 22] = [
    "insert into t values (1, #)",
    "insert into t1 values (1, #)",
    "set pg_amapi.key_ranges = off; insert into t values (1, #)",
    "copy t (k, id) from program 'echo 1,#' (format csv)",
    "update t set id = # where id = (select min(id) from t1 where id > 10500)",
    "update t set k = 1, id = # where id = (select min(id) from t2)",
    "merge into t using (select) s on false when not matched then insert values (1, #)",
    "insert into t1 values (1, #) on conflict do nothing",
    "begin; savepoint s; insert into t values (1, #); release s; commit",
    "begin; insert into t values (1, #); prepare transaction 'p'\ncommit prepared 'p'",
    "begin isolation level serializable; insert into t values (1, #); commit",
    "alter table t detach partition t1\ninsert into t1 values (1, #)\nalter table t attach partition t1 for values in (1)",
    // The rest give the index another file.
    "begin; create temp table old on commit drop as table t1; truncate t1; insert into t1 table old union select 1, #, 0; commit",
    "begin; truncate t1; select from t where id = 1; rollback\ninsert into t values (1, #)",
    "begin; reindex table t1; select from t where id = 1; insert into t values (1, #); commit",
    "reindex table concurrently t1\ninsert into t values (1, #)",
    "vacuum full t1\ninsert into t values (1, #)",
    "cluster t1 using t1_id_idx\ninsert into t values (1, #)",
    "alter index t1_id_idx set tablespace other\ninsert into t values (1, #)\nalter index t1_id_idx set tablespace pg_default",
    "alter table t1 set unlogged\ninsert into t values (1, #)\nalter table t1 set logged",
    "alter table t alter id type int8 using case when id = 10200 + # % 100 then # else id end",
    "begin; create table new (like t); insert into new table t1 union select 1, #, 0; drop table t1;
     alter table new rename to t1; alter table t attach partition t1 for values in (1); commit",
];

/// Checks that `write` puts an id outside a range that is closed, and that each reader then finds it.
fn check(readers: &mut [&mut Session], id: i64, write: impl FnOnce()) {
    for reader in &mut *readers {
        learn(reader);
        let range = range_of(reader, "t1");
        let ends: Vec<i64> = range.split('|').map(|end| end.parse().expect(&range)).collect();
        assert!(id < ends[0] || id > ends[1], "{id} is in {range}");
    }
    write();
    readers.iter_mut().for_each(|reader| assert_finds(reader, id));
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn a_key_beyond_either_end_is_found_however_it_arrives() {
    let (primary, mut db) = start_with(&["max_prepared_transactions=1"]);
    db.run("create tablespace other location ''");
    let standby = synchronous_standby(&primary);
    let readers = &mut [&mut db, &mut Session::new(&standby)];
    for (step, way) in (1..).zip(WAYS) {
        for id in [50_000 + step, -50_000 - step] {
            println!("{way}");
            check(readers, id, || {
                let writer = &mut primary.session();
                let way = way.replace(";\n", "; ").replace('#', &format!("{id} "));
                way.lines().for_each(|sql| writer.run(sql));
            });
        }
    }
}

/// Four of these entries fill a page, so many arrive in the record of a split.
#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn so_is_one_that_splits_a_page_or_is_the_first() {
    let (primary, mut db) = start_with(&[]);
    db.run(
        "truncate t1; drop index t_id_idx; alter table t add pad text;
         alter table t alter pad set storage plain; create index on t (id) include (pad)",
    );
    let standby = synchronous_standby(&primary);
    let readers = &mut [&mut db, &mut Session::new(&standby)];
    let writer = &mut primary.session();
    let insert = |id| format!("insert into t values (1, {id}, 0, repeat('x', 1900))");
    for reader in &mut *readers {
        learn(reader);
        reader.expect(
            "select is_empty from pg_amapi_key_ranges where partition = 't1'::regclass",
            "t",
        );
    }
    writer.run(&insert(50_000));
    readers.iter_mut().for_each(|reader| assert_finds(reader, 50_000));
    for id in (1..15).flat_map(|step| [50_000 + step, 50_000 - step]) {
        check(readers, id, || writer.run(&insert(id)));
    }
    assert!(writer.number("select pg_relation_size('t1_id_pad_idx') / 8192") > 8);
}

#[test]
fn so_is_one_that_a_subscription_applies() {
    let (server, mut db) = start_with(&["wal_level=logical"]);
    db.run("create database source");
    let source = &mut server.connect_to("source").unwrap();
    source
        .batch_execute("create table t (k int, id bigint, v int); create publication p for table t")
        .unwrap();
    source.batch_execute("select pg_create_logical_replication_slot('s', 'pgoutput')").unwrap();
    db.run(&format!(
        "create subscription s connection 'host={} dbname=source user=postgres' publication p with (create_slot = off, copy_data = off)",
        server.dir().display()
    ));
    check(&mut [&mut db], 50_000, || {
        source.batch_execute("insert into t values (1, 50000, 7)").unwrap();
        let watcher = &mut server.session();
        within(180, || watcher.number("select count(*) from t1 where v = 7") == 1);
    });
}

#[test]
fn a_transaction_finds_its_own_key_and_an_old_snapshot_a_deleted_one() {
    let (server, mut db) = start_with(&[]);
    learn(&mut db);
    db.run("begin; insert into t values (1, 50000)");
    assert_finds(&mut db, 50_000);
    db.run("commit; begin isolation level repeatable read; select 1");
    let other = &mut server.session();
    other.run("delete from t where id = 50000");
    other.run("vacuum (index_cleanup on) t1");
    learn(other);
    assert_finds(&mut db, 50_000);
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn ranges_stay_right_across_a_promotion_and_a_crash() {
    let (mut primary, mut db) = start_with(&[]);
    db.run(
        "create unlogged table u (like t); create index on u (id); insert into u values (9, 90000)",
    );
    db.run("alter table t attach partition u for values in (9)");
    let mut standby = synchronous_standby(&primary);
    let promoted = &mut Session::new(&standby);
    promoted.expect(
        "select from t where id = 1",
        "0A000: cannot access temporary or unlogged relations during recovery",
    );
    promoted.run("select from t where id = 1 and k < 9");
    primary.session().run("insert into t values (2, 60000)");
    learn(&mut db);
    primary.crash();

    promoted.run("select pg_promote()");
    assert_eq!(range_of(promoted, "t1"), "10001|11000");
    assert_finds(promoted, 60_000);
    let writer = &mut Session::new(&standby);
    check(&mut [promoted], 50_000, || writer.run("insert into t values (1, 50000), (9, 70000)"));
    assert_finds(promoted, 70_000);

    // The postmaster outlives this crash, and with it all that it has in its own memory.
    learn(promoted);
    standby.expected_faults.extend(crate::harness::CRASH);
    writer.run("insert into t values (1, 50001)");
    writer.ask(&format!("copy (select) to program 'kill -9 {}'", writer.pid));
    within(60, || promoted.ask("select") == "connection lost");
    within(60, || standby.connect().is_ok());
    let db = &mut Session::new(&standby);
    db.expect("select count(*) from pg_amapi_key_ranges", "0");
    assert_finds(db, 50_001);
    assert_eq!(db.counter("key_ranges.measured"), 5);
}
