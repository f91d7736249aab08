//! Who waits for whom.

use testbed::process::Run;

use super::{STATEMENTS, as_on_stock, is_locked, locks, reader, start};
use crate::harness::{Build, Session, standby_of, within};

#[test]
fn ddl_waits_for_a_partition_that_the_executor_has_pruned() {
    let commands = [
        ("execute one(1)", "truncate p5", true),
        ("execute one(1)", "alter table p detach partition p6", true),
        ("execute one(1)", "vacuum full p7", true),
        ("execute one(1)", "reindex index p5_id", false),
        ("execute one(5)", "reindex index p5_id", true),
        ("execute every(1)", "reindex index p5_id", true),
        ("execute one(1)", "create index on p5 (v)", false),
        ("execute change(1)", "create index on p5 (v)", true),
        ("execute change(1)", "create index concurrently on p5 (v)", true),
        ("execute one(1)", "drop index concurrently p8_id", true),
        ("execute one(1)", "alter table p detach partition p9 concurrently", true),
    ];
    as_on_stock(|server| {
        let (other, watcher) = (&mut server.session(), &mut server.session());
        for (query, command, expected) in commands {
            let (db, pid) = (&mut reader(server), other.pid);
            db.run(&format!("begin; {query}"));
            let outcome = server.beside(other, command, || {
                let blockers = if expected { format!("{{{}}}", db.pid) } else { "{}".into() };
                watcher.expect(&format!("select pg_blocking_pids({pid})"), &blockers);
                db.run("rollback");
            });
            assert_eq!(outcome, (String::new(), expected), "{query}; {command}");
        }
    });
}

#[test]
fn a_query_that_waits_holds_the_earlier_locks_and_none_of_the_later() {
    let held = as_on_stock(|server| {
        let (other, watcher) = (&mut server.session(), &mut server.session());
        ["lock p5", "reindex index p5_id"].map(|command| {
            let (db, mut held) = (&mut reader(server), Vec::new());
            let pid = db.pid;
            other.run(&format!("begin; {command}"));
            let outcome = server.beside(db, "execute every(7)", || {
                held = locks(watcher, Some(pid));
                other.run("rollback");
            });
            assert_eq!(outcome, ("7".into(), true));
            held
        })
    });
    assert_eq!(held.each_ref().map(Vec::len), [7, 19]);
}

#[test]
fn a_query_queues_behind_a_strong_locker_unless_it_has_the_lock() {
    let waits = as_on_stock(|server| {
        let [holder, newcomer, other] = &mut [(); 3].map(|()| reader(server));
        holder.run("begin; execute one(1)");
        let mut waits = false;
        server.beside(other, "truncate p5", || {
            let again = || holder.expect("execute every(1); select id from p5; commit", "1\n5");
            waits = server.beside(newcomer, "execute one(1)", again).1;
        });
        waits
    });
    assert!(waits);
}

#[test]
fn a_deadlock_is_found() {
    as_on_stock(|server| {
        let (db, other) = (&mut reader(server), &mut server.session());
        other.run("create table plain (); set deadlock_timeout = '1h'");
        other.run("begin; lock plain");
        db.run("set deadlock_timeout = 10; begin; execute one(1)");
        server.beside(other, "lock p5", || {
            let answer = db.ask("table plain");
            assert!(answer.starts_with("40P01"), "{answer}");
        });
    });
}

#[test]
fn a_backend_does_not_wait_for_itself() {
    as_on_stock(|server| {
        let (db, other) = (&mut reader(server), &mut server.session());
        db.expect("begin; execute every(5); truncate p5; execute every(5); execute one(5)", "5");
        let held = locks(other, Some(db.pid));
        db.run("commit");
        assert!(!is_locked(other, "p5"));
        held
    });
}

#[test]
fn a_copy_of_the_database_has_locks_of_its_own() {
    let server = start(Build::Patched, &[]);
    let mut createdb = server.client("createdb");
    createdb.args(["--template=postgres", "copy"]).read().unwrap();
    let db = &mut reader(&server);
    db.run("begin; execute change(1)");
    let mut psql = server.client("psql");
    psql.args(["-X", "--dbname=copy", "--set=ON_ERROR_STOP=1", "-c", "set lock_timeout = '20s'"]);
    psql.args(["-c", "truncate p5", "-c", "create index concurrently on p6 (v)"]);
    psql.read().unwrap();
    db.expect("select fastpath from pg_locks where relation = 'p5'::regclass", "t");
}

#[test]
fn replay_waits_for_a_standbys_query_and_then_ends_it() {
    as_on_stock(|server| {
        reader(server).run("execute one(1)");
        let standby = standby_of(server, &["max_standby_streaming_delay=-1"]);
        let [db, watcher] = &mut [(); 2].map(|()| Session::new(&standby));
        db.run(&format!("{STATEMENTS}; execute one(0)"));
        db.run("begin; execute one(1)");
        server.session().run("truncate p5");
        let replay_waits =
            "select exists (select from pg_locks where relation = 'p5'::regclass and not granted)";
        within(60, || watcher.ask(replay_waits) == "t");
        db.expect("execute one(5); commit", "5");
        within(60, || db.ask("execute one(5)").is_empty());

        let standby = standby_of(server, &["max_standby_streaming_delay=0"]);
        let [db, watcher] = &mut [(); 2].map(|()| Session::new(&standby));
        db.run(&format!("{STATEMENTS}; execute one(0)"));
        db.run("begin; execute one(1)");
        server.session().run("truncate p6");
        within(60, || watcher.ask("table p6").is_empty());
        assert_ne!(db.ask("select 1"), "1");
    });
}

#[test]
fn a_shared_catalog_is_locked_for_every_database() {
    let held = as_on_stock(|server| {
        let (db, other) = (&mut reader(server), &mut server.session());
        db.run("prepare q(int) as select from p, pg_tablespace t where k = $1; execute q(0)");
        db.run("begin; execute q(1); execute one(1)");
        assert!(is_locked(other, "pg_tablespace"));
        other.ask(&format!(
            "select database from pg_locks where pid = {} and relation = 'pg_tablespace'::regclass",
            db.pid
        ))
    });
    assert_eq!(held, "0");
}

#[test]
fn an_index_is_waited_for_only_when_its_scan_starts() {
    as_on_stock(|server| {
        let (db, other) = (&mut server.session(), &mut server.session());
        // The first scan that is started raises an error for the function.
        db.run(
            "create role plain; grant select on p to plain; create function mine(int) returns bool language plpgsql
                 as 'begin return true; end';
             set role plain; prepare q(int) as select from p where id = $1 and mine(v); execute q(0)",
        );
        db.run("execute q(0); set lock_timeout = '20s'");
        other.run("revoke execute on function mine from public");
        db.ask("execute q(0)");
        other.run("begin; reindex index p5_id");
        assert!(db.ask("execute q(0)").starts_with("42501"));
    });
}
