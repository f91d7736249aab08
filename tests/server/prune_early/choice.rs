//! A prepared statement settles on its generic plan, where stock would go on with custom ones.

use super::{locked, start_events};
use crate::harness::{Session, within};

const BY_KEY: &str = "prepare q(int) as select id from e where day = $1 and id = $1 * 1000 + 1";

/// How many of so many runs of `q` with these arguments are of a generic plan.
fn generic_runs(db: &mut Session, arguments: &str, runs: usize) -> u64 {
    let count = "select generic_plans from pg_prepared_statements where name = 'q'";
    let before = db.number(count);
    db.run(&format!("execute q({arguments});").repeat(runs));
    db.number(count) - before
}

#[test]
fn every_run_is_pruned_and_the_seventh_is_generic() {
    let (_server, mut db) = start_events(&[]);
    for sql in [BY_KEY, "prepare q(int) as update e set v = 1 where id = $1 * 1000 + 1"] {
        db.run(&format!("deallocate all; {sql}"));
        (0..5).for_each(|_| assert_eq!(locked(&mut db, "execute q(9)"), ["e9"]));
        // Stock makes a generic plan here too, to compare with.
        assert_eq!(locked(&mut db, "execute q(9)").len(), 20);
        assert_eq!(generic_runs(&mut db, "3", 9), 9, "{sql}");
        assert_eq!(locked(&mut db, "execute q(4)"), ["e4"]);
    }
    for setting in ["plan_cache_mode = force_custom_plan", "pg_amapi.prune_early = off"] {
        db.run(&format!("deallocate all; {BY_KEY}"));
        generic_runs(&mut db, "3", 6);
        db.run(&format!("set {setting}"));
        assert_eq!(generic_runs(&mut db, "3", 9), 0, "{setting}");
        db.run("reset all");
    }
}

#[test]
fn a_run_that_would_cost_or_lock_more_gets_a_custom_plan() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "create table e20 partition of e default; insert into e select 19, g, 0 from generate_series(1, 30000) g; analyze e;
         prepare q(int, int) as select count(*) from e where day between $1 and $2",
    );
    assert_eq!(generic_runs(&mut db, "3, 3", 9), 3);
    assert_eq!(locked(&mut db, "execute q(4, 4)"), ["e20", "e4"]);
    assert_eq!(generic_runs(&mut db, "19, 19", 1), 0);
    // That has raised the mean cost, but no custom plan has had so many partitions.
    assert_eq!(generic_runs(&mut db, "3, 4", 2), 1);

    db.run(&format!("deallocate all; {BY_KEY}"));
    assert_eq!(generic_runs(&mut db, "3", 9), 3);
    assert_eq!(locked(&mut db, "execute q(4)"), ["e4"]);
}

#[test]
fn a_run_takes_no_lock_that_a_custom_plan_would_not_wait_for() {
    let (server, mut db) = start_events(&[]);
    let other = &mut server.session();
    // The executor would prune the generic plan by the first value alone.
    db.run("set lock_timeout = '20s'; prepare q(int, int[]) as select from e where day = $1 and day = any ($2)");
    assert_eq!(generic_runs(&mut db, "3, '{3}'", 9), 3);
    other.run("begin; lock e3");
    assert_eq!(generic_runs(&mut db, "3, '{4}'", 1), 0);
    other.run("rollback");

    // Nor does it wait for an index, which can be locked while its table may be read.
    for scans in ["set enable_bitmapscan = off", "set enable_indexscan = off"] {
        db.run(&format!(
            "deallocate all; set enable_seqscan = off; {scans};
             prepare q(int, int[]) as select v from e where day = $1 and day = any ($2) and id = 3001"
        ));
        assert_eq!(generic_runs(&mut db, "3, '{3}'", 9), 3, "{scans}");
        other.run("begin; reindex index e3_id");
        assert_eq!(generic_runs(&mut db, "3, '{4}'", 1), 0, "{scans}");
        other.run("rollback");
        db.run("reset enable_seqscan; reset enable_bitmapscan");
    }
    db.run("reset enable_indexscan");

    // It would open each partitioned partition, to prune that by the subquery.
    db.run(
        "create table top (like e) partition by list (v); alter table top attach partition e for values in (0);
         create table t1 partition of top for values in (1) partition by list (day);
         create table t2 partition of t1 for values in (1); create table t3 partition of t1 for values in (2);
         deallocate all; prepare q(int) as select from top where v = $1 and day = $1 + 3 and day > (select 0)",
    );
    generic_runs(&mut db, "0", 9);
    assert_eq!(locked(&mut db, "execute q(0)"), ["e3"]);
}

#[test]
fn it_comes_back_after_an_invalidation_and_keeps_no_lock_for_that() {
    let (_server, mut db) = start_events(&[]);
    db.run(BY_KEY);
    generic_runs(&mut db, "3", 20);
    for _ in 0..3 {
        db.run("insert into e values (7, 0, 0); analyze e7");
        assert_eq!(generic_runs(&mut db, "3", 11), 0);
        assert_eq!(locked(&mut db, "execute q(4)"), ["e4"]);
        assert_eq!(generic_runs(&mut db, "3", 11), 11);
    }
}

#[test]
fn it_gives_up_where_making_the_plan_would_wait_or_fail() {
    let (server, mut db) = start_events(&[]);
    let other = &mut server.session();
    db.run(
        "create function fussy(int) returns int immutable language plpgsql
             as $$ begin assert current_setting('app.mood') = 'calm'; return 1; end $$;
         set app.mood = calm; set lock_timeout = '20s'",
    );
    for (hindrance, remedy) in
        [("lock e7", ""), ("reindex index e7_id", ""), ("", "set app.mood = calm")]
    {
        db.run(&format!("deallocate all; {BY_KEY}"));
        generic_runs(&mut db, "3", 20);
        db.run("alter table e7 set (fillfactor = 90)");
        if hindrance.is_empty() {
            // The planner computes that when it first opens the index.
            other.run("set app.mood = calm; create index on e7 (v) where v > fussy(1)");
            db.run("set app.mood = cross");
        }
        other.run(&format!("begin; {hindrance}"));
        db.run("begin");
        assert_eq!(generic_runs(&mut db, "3", 20), 0, "{hindrance}");
        db.expect("show lock_timeout; commit", "20s");
        other.run("rollback");
        db.run(remedy);
        assert!(generic_runs(&mut db, "3", 60) > 0, "{hindrance}");
    }
}

#[test]
fn making_the_plan_joins_no_queue_and_so_meets_no_deadlock() {
    let (server, mut db) = start_events(&[]);
    let mut other = server.session();
    db.run("prepare q(int) as update e set v = 1 where day = $1 and id = $1 * 1000 + 1");
    assert_eq!(generic_runs(&mut db, "3", 20), 14);
    db.run("alter table e7 set (fillfactor = 90)");
    db.run("begin; select from e7");
    other.run("begin; lock e7 in share mode");
    std::thread::scope(|scope| {
        let pid = other.pid;
        // It waits for this session, whose generic plan would wait for it.
        scope.spawn(|| other.run("lock e7; rollback"));
        within(60, || server.session().sees_waiting(pid));
        let answer = db.ask(&"execute q(3);".repeat(20));
        db.run("rollback");
        assert_eq!(answer, "");
    });
    assert!(generic_runs(&mut db, "3", 60) > 0);

    // After it has given up, the session waits for locks again.
    other.run("begin; lock e3");
    let answer = db.ask("set lock_timeout = '50ms'; execute q(3)");
    assert_eq!(answer, "55P03: canceling statement due to lock timeout");
}

#[test]
fn a_limit_that_is_a_parameter_counts_by_its_value() {
    let (server, mut db) = start_events(&[]);
    db.run("insert into e select g % 20, -g, 0 from generate_series(1, 60000) g; analyze e");
    let last = "select id from e order by id desc";
    for (query, small, large) in [
        (format!("{last} limit $1 offset $2"), "2, 1", ["50000, 1", "2, 50000", "null, 1"]),
        (format!("{last} limit 2 offset $1 * $2"), "1, 1", ["500, 100", "300, 200", "100, 600"]),
    ] {
        for large in large {
            db.run(&format!("deallocate all; prepare q(int, int) as {query}"));
            assert_eq!(generic_runs(&mut db, small, 9), 3, "{query}");
            db.expect(&format!("execute q({small})"), "19299\n19298");
            assert_eq!(generic_runs(&mut db, large, 1), 0, "{query}: {large}");
        }
    }
    db.run(&format!("deallocate all; prepare q(int, int) as {last} limit 2 offset $1 * $2"));
    generic_runs(&mut db, "1, 1", 9);
    assert!(db.ask("execute q(-1, 1)").starts_with("2201X"));
    db.expect("execute q(2000000, 2000000)", "22003: integer out of range");
    server.session().run("alter table e7 set (fillfactor = 90)");
    assert_eq!(generic_runs(&mut db, "1, 1", 9), 8);

    // With partitions to prune too.
    db.run("deallocate all; prepare q(int, int) as select id from e where day < $1 order by id desc limit $2");
    assert_eq!(generic_runs(&mut db, "9, 1", 9), 3);
    db.expect("execute q(5, 1)", "4300");
    assert_eq!(locked(&mut db, "execute q(2, 1)"), ["e0", "e1"]);

    // Only a custom plan is pruned by such an array.
    db.run("deallocate all; prepare q(int[], int) as select id from e where day = any ($1) order by id desc limit $2");
    generic_runs(&mut db, "'{3}', 1", 1);
    let all = format!("array{:?}, 1", (0..20).collect::<Vec<_>>());
    assert_eq!(generic_runs(&mut db, &all, 9), 0);
    assert_eq!(locked(&mut db, "execute q('{3}', 1)"), ["e3"]);

    db.run("create table flat as table e; create index on flat (id); analyze flat; deallocate all");
    db.run("prepare q(int) as select id from flat order by id limit $1");
    assert_eq!(generic_runs(&mut db, "1", 9), 0);
}

#[test]
fn a_cancellation_while_the_plan_is_made_is_not_lost() {
    let (server, mut db) = start_events(&[]);
    db.run(&format!(
        "create function slow() returns int immutable language plpgsql
             as $$ begin perform pg_cancel_backend(current_setting('app.pid')::int), pg_sleep(0.01); return 1; end $$;
         set app.pid = {}; {BY_KEY}",
        db.pid
    ));
    generic_runs(&mut db, "3", 20);
    server.session().run("set app.pid = 0; create index on e7 (v) where v > slow()");
    let answers: Vec<_> =
        (0..15).map(|_| db.ask("execute q(3)")).filter(|it| it != "3001").collect();
    assert_eq!(answers, ["57014: canceling statement due to user request"]);
}

#[test]
fn frequent_invalidations_make_ever_fewer_generic_plans() {
    let (_server, mut db) = start_events(&[]);
    db.run(BY_KEY);
    generic_runs(&mut db, "3", 6);
    let made: u64 = (0..400)
        .map(|_| {
            db.run("alter table e7 set (fillfactor = 90)");
            generic_runs(&mut db, "3", 1)
        })
        .sum();
    // After 12, 48 and 192 runs.
    assert_eq!(made, 3);
}

#[test]
fn a_foreign_key_and_a_function_go_by_the_same_rule() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "alter table e add unique (day, id); create table child (day int, id int8, foreign key (day, id) references e (day, id));
         create function find(n int) returns int8 language plpgsql
             as 'begin return (select id from e where day = n and id = n * 1000 + 1); end'",
    );
    for sql in [
        "insert into child select 3, 3000 + n from generate_series(1, 30) n",
        "select find(3) from generate_series(1, 30)",
    ] {
        db.run(sql);
        db.run("insert into e values (7, 0, 0) on conflict do nothing; alter table e7 set (fillfactor = 90)");
        assert_eq!(locked(&mut db, sql), ["e3"], "{sql}");
        assert_eq!(db.counted(["prune_early.not_locked"], sql), [30 * 19], "{sql}");
    }
    assert!(db.ask("insert into child values (3, 4001)").starts_with("23503"));
}

#[test]
fn the_generic_plan_has_workers_only_if_a_custom_plan_had() {
    let (_server, mut db) = start_events(&[]);
    db.run("set parallel_setup_cost = 30; set parallel_tuple_cost = 0; set min_parallel_table_scan_size = 0");
    db.run("prepare q(int8) as select count(*) from e where id <= $1");
    assert_eq!(generic_runs(&mut db, "1", 9), 3);
    assert!(!db.ask("explain execute q(1)").contains("Gather"));
    assert!(db.ask("explain execute q(99999)").contains("Gather"));
}
