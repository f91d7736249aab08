//! DDL in each window between pruning, locking and running. A server with assertions also fails one if
//! a relation is opened without its lock.

use std::thread::scope;

use super::{TODAY, start};
use crate::harness::{Build, Server, Session, while_paused, within};

const WINDOWS: [&str; 2] = ["pruned-while-planning", "bulk-locks-granted"];

/// Each comes with what undoes it, and with whether the query may miss it though it has been committed.
const CHANGES: [(&str, &str, bool); 12] = [
    ("truncate t30", "insert into t values (current_date + time '12:00', 0, 0)", false),
    ("truncate t0, t5", "select", false),
    ("drop index own", "create index own on t30 (at)", false),
    ("drop index concurrently own", "create index own on t30 (at)", false),
    ("reindex table concurrently t30", "select", false),
    ("create index more on t30 (k)", "drop index more", false),
    ("alter table t30 add constraint c check (v >= 0)", "alter table t30 drop constraint c", false),
    ("alter table t alter v type int8", "alter table t alter v type int", false),
    ("alter table t detach partition t30", "call attach()", false),
    ("alter table t detach partition t30 concurrently", "call attach()", true),
    (
        "create table later (like t); alter table t attach partition later for values from ('3000-1-1') to (maxvalue)",
        "drop table later",
        false,
    ),
    ("drop table t30", "call recreate()", false),
];

const SETUP: &str = "
    create index own on t30 (at);
    create procedure attach() language plpgsql as $$ begin
        execute format('alter table t attach partition t30 for values from (%L) to (%L)', current_date, current_date + 1);
    end $$;
    create procedure recreate() language plpgsql as $$ begin
        create table t30 as select (current_date + time '12:00')::timestamptz at, 0 k, 0 v;
        create index own on t30 (at);
        call attach();
    end $$";

/// Runs `sql` up to the window, and `change` there until it ends or waits. Gives the answer, and whether
/// the change had ended.
fn race(
    server: &Server,
    db: &mut Session,
    window: &str,
    sql: &str,
    change: &str,
) -> (String, bool) {
    let (watcher, other) = (&mut server.session(), &mut server.session());
    let (pid, mut has_ended) = (other.pid, false);
    println!("{window}: {sql}: {change}");
    let answer = scope(|scope| {
        while_paused(server, db, window, sql, || {
            let change = scope.spawn(|| other.run(change));
            within(60, || change.is_finished() || watcher.sees_waiting(pid));
            has_ended = change.is_finished();
        })
    });
    (answer, has_ended)
}

/// A new session in which the result reaches that window.
fn prepared(server: &Server, window: &str, sql: &str) -> (Session, String) {
    let mut db = server.session();
    db.run("set enable_seqscan = off; set max_parallel_workers_per_gather = 0");
    if window == WINDOWS[0] {
        return (db, sql.into());
    }
    db.run(&format!("prepare q as {sql}; execute q; execute q"));
    (db, "execute q".into())
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn ddl_in_any_window_gives_the_rows_from_before_or_after_it() {
    let (server, mut db) = start(Build::Patched);
    db.run(SETUP);
    let select = format!("select k from t where {TODAY}");
    let mut overtaken = 0;
    for sql in [select.clone(), format!("update t set v = 0 where {TODAY} returning k")] {
        for window in WINDOWS {
            for (change, undo, may_be_missed) in CHANGES {
                let (mut victim, sql) = prepared(&server, window, &sql);
                let (answer, has_ended) = race(&server, &mut victim, window, &sql, change);
                let after = db.ask(&select);
                let expected = if has_ended { &*after } else { "0" };
                assert!(
                    answer == expected || (may_be_missed && answer == after),
                    "{window}, {sql}, {change}: {answer}"
                );
                assert_eq!(victim.ask(&sql), after, "{window}, {sql}, {change}");
                overtaken += u32::from(has_ended);
                db.run(undo);
            }

            db.run("alter table t detach partition t30");
            let (mut victim, sql) = prepared(&server, window, &sql);
            let (answer, has_ended) = race(&server, &mut victim, window, &sql, "call attach()");
            assert!(has_ended && ["", "0"].contains(&&*answer), "{window}, {sql}: {answer}");
            victim.expect(&sql, "0");
        }
    }
    assert!(overtaken >= 10, "{overtaken}");
}
