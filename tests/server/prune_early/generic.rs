//! Pruning a generic plan by key ranges as the executor starts.

use super::{LEARN, counted, locked, start_events};
use crate::harness::{Session, standby_of, within};

/// Prepares `sql`, whose parameter is an id, and has its generic plan made.
fn generic(db: &mut Session, sql: &str) {
    db.run("deallocate all; set plan_cache_mode = force_generic_plan; set enable_seqscan = off");
    db.run(&format!("prepare q(int8) as {sql}"));
    db.run("begin; execute q(1); rollback");
}

/// What `sql` leaves locked, indexes too.
fn all_locks(db: &mut Session, sql: &str) -> String {
    db.ask(&format!(
        "begin; {sql};
         select relation::regclass, mode from pg_locks
         where pid = pg_backend_pid() and relation::regclass::text ~ '^e' order by 1, 2;
         rollback"
    ))
}

#[test]
fn only_survivors_are_started_but_all_are_locked() {
    let (_server, mut db) = start_events(&[]);
    db.run("create view seen as table e; create table one as select 3 n");
    for sql in [
        "select day from e where id = $1",
        "select day from seen where id = $1",
        "select day from e where id = $1 order by id",
        "select day from e where id = $1 and day > $1::int / 9000",
        "select day from e where id = $1 and day = (select 3)",
        "select day from e where id = $1 for update",
        "select day from e, one where id = $1 order by day for share of one",
        "update e set v = 1 where id = $1 returning day",
        "update e set day = day + 2 where id = $1 returning old.day",
        "delete from e where id = $1 returning day",
        "with gone as (delete from e where id = $1 returning day) table gone",
        "merge into e using one on id = $1 when matched then delete returning day",
    ] {
        for bulk_locks in ["on", "off"] {
            db.run(&format!("set pg_amapi.bulk_locks = {bulk_locks}"));
            db.run("vacuum (index_cleanup on) e");
            db.run(LEARN);
            generic(&mut db, sql);
            let [answer, counts] = counted(&mut db, "begin; execute q(3001); rollback");
            assert!(
                answer == "3" && counts.starts_with("not_started=1"),
                "{sql}: {answer}, {counts}"
            );
            db.expect("execute q(99999); execute q(null)", "");
            let unpruned = "set local pg_amapi.key_ranges = off; execute q(3001)";
            assert_eq!(
                all_locks(&mut db, "execute q(3001)"),
                all_locks(&mut db, unpruned),
                "{sql}"
            );
        }
    }
}

#[test]
fn ddl_on_a_pruned_partition_or_its_index_waits() {
    let (server, mut db) = start_events(&["lock_timeout=50"]);
    generic(&mut db, "select from e where id = $1");
    assert_eq!(locked(&mut db, "execute q(9001)").len(), 20);
    db.run("begin; execute q(9001)");
    for command in ["truncate e3", "reindex index e3_id"] {
        assert!(server.session().ask(command).starts_with("55P03"), "{command}");
    }
}

#[test]
fn a_standby_prunes_and_follows_what_it_replays() {
    let (server, mut db) = start_events(&[]);
    let standby = standby_of(&server, &[]);
    let reader = &mut Session::new(&standby);
    generic(reader, "select day from e where id = $1 order by day");
    for (change, days) in [
        ("select", "9"),
        ("insert into e values (3, 9001, 0)", "3\n9"),
        ("truncate e3; insert into e values (4, 9001, 0)", "4\n9"),
        (
            "delete from e4 where id = 9001; reindex index e5_id; insert into e values (5, 9001, 0)",
            "5\n9",
        ),
        ("drop index e6_id; insert into e values (6, 9001, 0)", "5\n6\n9"),
    ] {
        db.run(change);
        let lsn = db.ask("select pg_current_wal_insert_lsn()");
        db.run("select pg_logical_emit_message(false, '', '', flush => true)");
        within(60, || reader.ask(&format!("select pg_last_wal_replay_lsn() >= '{lsn}'")) == "t");
        (0..2).for_each(|_| reader.expect("execute q(9001)", days));
        let [answer, counts] = counted(reader, "execute q(9001)");
        assert!(
            answer == days && counts.starts_with("not_started=1"),
            "{change}: {answer}, {counts}"
        );
    }
}

#[test]
fn a_row_that_is_updated_meanwhile_is_checked_again() {
    let (server, mut db) = start_events(&[]);
    let other = &mut server.session();
    for sql in [
        "update e set v = v + 1 where id = $1 returning v",
        "select v + 1 from e where id = $1 for update",
        "update e set v = e.v + 1 from e twin where twin.id = $1 and e.id = $1 returning e.v",
    ] {
        generic(&mut db, sql);
        other.run("begin; update e set v = 10 where id = 9001");
        let outcome = server.beside(&mut db, "execute q(9001)", || other.run("commit"));
        assert_eq!(outcome, ("11".into(), true), "{sql}");
    }
    assert!(db.counter("prune_early.not_started") > 0);
}

#[test]
fn two_runs_of_one_plan_are_pruned_apart() {
    let (_server, mut db) = start_events(&["plan_cache_mode=force_generic_plan"]);
    db.run(
        "create function open_it(wanted int8) returns refcursor language plpgsql as $$ declare c refcursor = 'c' || wanted;
         begin open c for select id from e where id = wanted; return c; end $$",
    );
    db.run("begin; select open_it(1), open_it(3001), open_it(9001)");
    db.expect("fetch c9001; fetch c1; fetch c3001", "9001\n1\n3001");
    assert_eq!(db.counter("prune_early.not_started"), 57);
}

#[test]
fn a_partition_that_is_being_detached_or_was_just_attached_misleads_no_plan() {
    let (server, mut db) = start_events(&[]);
    let other = &mut server.session();
    generic(&mut db, "select day from e where id = $1");
    db.run("begin; execute q(1)");
    other.run("create table early (like e); create index on early (id); alter table e attach partition early for values in (-1)");
    db.expect("select from early; execute q(9001); execute q(19001); commit", "9\n19");

    other.run("begin; select from e");
    db.run("set statement_timeout = 300");
    assert!(db.ask("alter table e detach partition e5 concurrently").starts_with("57014"));
    db.run("reset statement_timeout");
    other.run("commit");
    (0..3).for_each(|_| db.expect("execute q(3001); execute q(19001); execute q(5001)", "3\n19"));
}

#[test]
fn a_denied_privilege_comes_before_an_error_in_the_value() {
    let (_server, mut db) = start_events(&[]);
    db.run("create role plain");
    generic(&mut db, "select from e where id = 1 / $1");
    assert!(db.ask("execute q(0)").starts_with("22012"));
    assert!(db.ask("set local role plain; execute q(0)").starts_with("42501"));
}
