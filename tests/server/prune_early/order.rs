//! A statement locks in stock's order, so it never deadlocks where stock's waits.

use super::{LEARN, start_events};
use crate::harness::{Server, Session, while_paused, within};

/// Another transaction runs `first`, for which `sql` must wait, and then `second`, which must not wait for `sql`.
fn assert_only_waits(server: &Server, sql: &str, [first, second]: [&str; 2]) {
    let (reader, other) = (&mut server.session(), &mut server.session());
    other.run(&format!("set lock_timeout = '20s'; begin; {first}"));
    let mut outcome = String::new();
    let (answer, waits) = server.beside(reader, sql, || {
        outcome = other.ask(second);
        other.run("rollback");
    });
    assert_eq!((&*answer, waits, &*outcome), ("9001", true, ""), "{sql}: {first}; {second}");
}

#[test]
fn a_default_partition_is_locked_last() {
    let (server, mut db) = start_events(&[]);
    db.run("create table rest partition of e default; create index on rest (id)");
    for condition in ["day = length(current_user) + 1 and id % 1000 = 1", "id = 9001"] {
        let sql = format!("select id from e where {condition}");
        db.run(LEARN);
        assert_only_waits(&server, &sql, ["truncate e9", "truncate rest"]);
    }
}

#[test]
fn a_partitioned_partition_that_is_pruned_is_locked_in_its_turn() {
    let (server, mut db) = start_events(&[]);
    db.run(
        "alter table e detach partition e12; create table middle partition of e for values in (12) partition by list (day);
         alter table middle attach partition e12 for values in (12)",
    );
    db.run(LEARN);
    assert_only_waits(
        &server,
        "select id from e where id = 9001",
        ["truncate e9", "truncate middle"],
    );
}

#[test]
fn measuring_keeps_no_lock() {
    let (server, mut db) = start_events(&[]);
    db.run("reindex table e");
    assert_only_waits(
        &server,
        "select id from e where id = 9001",
        ["reindex index e9_id", "truncate e12"],
    );
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn a_second_plan_does_not_hold_the_first_ones_partitions_while_it_waits() {
    let (server, mut db) = start_events(&[]);
    db.run("create table rest partition of e default; create index on rest (id)");
    db.run(LEARN);
    let (reader, other) = (&mut server.session(), &mut server.session());
    let waiting = format!(
        "select count(*) from pg_locks where pid = {} and relation = 'e3'::regclass and not granted",
        reader.pid
    );
    let go_on = |db: &mut Session, other: &mut Session| {
        within(120, || db.ask(&waiting) == "1");
        let outcome = other.ask("reindex index e9_id; truncate e9, rest");
        other.run("rollback");
        outcome
    };
    std::thread::scope(|scope| {
        let mut outcome = None;
        let sql = "select id from e where id = 9001";
        let answer = while_paused(&server, reader, "pruned-while-planning", sql, || {
            db.run("insert into e values (3, 9001, 0)");
            other.run("set lock_timeout = '20s'; begin; lock e3");
            outcome = Some(scope.spawn(|| go_on(&mut db, other)));
        });
        assert_eq!([answer, outcome.unwrap().join().unwrap()], ["9001\n9001", ""]);
    });
}
