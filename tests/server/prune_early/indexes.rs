//! Which indexes speak for their partition, and for how long.

use std::thread::scope;

use super::ways::Way;
use super::{LEARN, locked, start_events};
use crate::harness::within;

const LOOKUP: &str = "select id from e where id = 9001";
const BOTH: &str = "9001\n9001";

#[test]
fn an_index_that_lacks_a_row_or_has_another_order_rules_nothing_out() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "drop index e3_id; alter table e alter v type int8; insert into e values (3, 9001, 1);
         create function backwards(int8, int8) returns int immutable return btint8cmp($2, $1);
         create operator class backwards for type int8 using btree as
             operator 1 >, operator 2 >=, operator 3 =, operator 4 <=, operator 5 <, function 1 backwards(int8, int8)",
    );
    // Each is also searched, which gives it a range if it can have one.
    for (index, search) in [
        ("(id) where v = 0", "id = 3001 and v = 0"),
        ("((id % 5000))", "id % 5000 = 3001"),
        ("(v, id)", "v = 1"),
        ("(id backwards)", "id = 3001"),
        ("using hash (id)", "id = 3001"),
    ] {
        db.run(&format!("create index it on e3 {index}; set local enable_seqscan = off; select from e where {search}"));
        db.expect(LOOKUP, BOTH);
        assert_eq!(locked(&mut db, "select from e where id = 12001"), ["e12", "e3"], "{index}");
        db.run("drop index it");
    }

    // Nor does one of those hide another.
    db.run("delete from e3 where v = 1; create index on e3 using hash (id); create index on e3 (id desc, v)");
    db.run("vacuum e3");
    db.run(LEARN);
    assert_eq!(locked(&mut db, "select from e where id = 12001"), ["e12"]);
}

#[test]
fn an_index_that_writers_pass_over_rules_nothing_out() {
    let (server, mut db) = start_events(&[]);
    for flag in ["indisready", "indisvalid"] {
        let (mut reader, run) = Way::PREPARED.prepare(&server, "", LOOKUP);
        assert_eq!(run(&mut reader), "9001");
        db.run(&format!("update pg_index set {flag} = false where indexrelid = 'e3_id'::regclass"));
        assert_eq!(locked(&mut reader, LOOKUP), ["e3", "e9"], "{flag}");
        db.run("reindex index e3_id");
        db.run(LEARN);
    }
}

#[test]
fn an_index_rules_nothing_out_for_a_snapshot_that_may_see_what_it_lacks() {
    let (server, mut db) = start_events(&[]);
    db.run("drop index e3_id; truncate e3; insert into e values (3, 9001, 0)");
    let (old, importer) = (&mut server.session(), &mut server.session());
    let snapshot = old.ask("begin isolation level repeatable read; select pg_export_snapshot()");
    // The index gets only the new version of that row.
    db.run("update e3 set id = 3001");
    db.run("create index e3_id on e3 (id)");
    db.expect("select indcheckxmin from pg_index where indexrelid = 'e3_id'::regclass", "t");
    db.run(LEARN);
    old.expect(LOOKUP, BOTH);
    // This one holds the xmin of no transaction back, so the index is usable here for now.
    assert_eq!(locked(importer, LOOKUP), ["e9"]);
    importer.run(&format!(
        "begin isolation level repeatable read; set transaction snapshot '{snapshot}'"
    ));
    importer.expect(LOOKUP, BOTH);
}

#[test]
fn a_range_is_gone_before_a_row_that_its_index_lacks_can_be_seen() {
    let (server, mut db) = start_events(&[]);
    let (writer, reader) = (&mut server.session(), &mut server.session());
    writer.run("select stall_commits()");
    let pid = reader.pid;
    for change in ["reindex index e3_id", "truncate e3", "drop index e3_id"] {
        db.run(LEARN);
        writer.run(&format!("begin; {change}; insert into e values (3, 9001, 1), (9, 9001, 1)"));
        // Until then the old index serves, and nobody waits for the partition.
        reader.expect(LOOKUP, "9001");
        let stall = server.write("stall", "").unwrap();
        scope(|scope| {
            scope.spawn(|| writer.run("commit"));
            within(60, || db.ask("select count(*) from e9 where v = 1") == "1");
            let answer = scope.spawn(|| reader.ask(LOOKUP));
            within(60, || answer.is_finished() || db.sees_waiting(pid));
            std::fs::remove_file(stall).unwrap();
            assert_eq!(answer.join().unwrap(), "9001\n9001\n9001", "{change}");
        });
        db.run("delete from e where v = 1");
        db.run("vacuum (index_cleanup on) e3");
    }
}

#[test]
fn the_same_for_a_prepared_transaction() {
    let settings = [
        "max_prepared_transactions=1",
        "synchronous_standby_names=nobody",
        "synchronous_commit=local",
    ];
    let (server, mut db) = start_events(&settings);
    let committer = &mut server.session();
    let pid = committer.pid;
    db.run(
        "begin; reindex index e3_id; insert into e values (3, 9001, 1); prepare transaction 'it'",
    );
    committer.run("set synchronous_commit = on");
    let has_range = "select count(*) from pg_amapi_key_ranges where partition = 'e3'::regclass";
    db.expect(has_range, "1");
    scope(|scope| {
        scope.spawn(|| committer.run("commit prepared 'it'"));
        within(60, || {
            db.ask(&format!("select wait_event from pg_stat_activity where pid = {pid}"))
                == "SyncRep"
        });
        let count = db.ask(has_range);
        db.run(&format!("select pg_cancel_backend({pid})"));
        assert_eq!(count, "0");
    });
    db.expect(LOOKUP, BOTH);
}

#[test]
fn a_partition_that_comes_back_with_its_columns_swapped_is_looked_at_again() {
    let (_server, mut db) = start_events(&[]);
    db.run("alter table e alter v type int8");
    db.run(LEARN);
    db.run(
        "alter table e detach partition e3; update e3 set v = 9001 where id = 3001;
         alter table e3 rename id to was; alter table e3 rename v to id; alter table e3 rename was to v;
         alter table e attach partition e3 for values in (3)",
    );
    db.expect(LOOKUP, BOTH);
}

#[test]
fn measuring_does_not_wait_for_an_index_that_the_plan_does_not_use() {
    let (server, mut db) = start_events(&[]);
    let setup = "set enable_indexscan = off; set enable_indexonlyscan = off; set enable_bitmapscan = off; set lock_timeout = '20s'";
    let (mut reader, run) = Way::PREPARED.prepare(&server, setup, LOOKUP);
    db.run("insert into e values (9, 9999, 0)");
    db.run("begin; reindex index e9_id");
    (0..120).for_each(|_| assert_eq!(run(&mut reader), "9001"));
}

#[test]
fn a_backend_forgets_the_caches_of_tables_that_are_gone() {
    let (_server, mut db) = start_events(&[]);
    let caches = "select count(*) from pg_backend_memory_contexts where name = 'pg_amapi partition index cache'";
    db.run("select from e where id = 1 and v = 1");
    db.expect(caches, "2");
    db.run("drop table e");
    db.expect(caches, "0");
}
