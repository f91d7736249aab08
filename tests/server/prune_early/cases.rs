//! Where a pruned partition could make a query wait, fail or miss rows, and on stock does not.

use super::wire::Wire;
use super::{TODAY, start};
use crate::harness::{Build, Server, Session};

/// Fifty list partitions with a row each.
const LISTED: &str = "
    create table l (k int, v int) partition by list (k);
    do $$ begin for n in 0..49 loop
        execute format('create table l%s partition of l for values in (%1$s)', n);
    end loop; end $$;
    insert into l select k, 0 from generate_series(0, 49) k";

fn on_both(test: impl Fn(&Server, &mut Session)) {
    for build in Build::BOTH {
        println!("on {build:?}");
        let (server, mut db) = start(build);
        test(&server, &mut db);
    }
}

/// Runs `sql` in a new session until it ends or waits, and then `meanwhile`. Says whether it had to wait.
fn beside(server: &Server, sql: &str, meanwhile: impl FnOnce()) -> bool {
    let (answer, waits) = server.beside(&mut server.session(), sql, meanwhile);
    assert_eq!(answer, "", "{sql}");
    waits
}

#[test]
fn the_planner_runs_a_function_that_changes_the_zone() {
    on_both(|_, db| {
        db.run(
            "create function f() returns int stable language sql
                 as $$ select length(set_config('timezone', 'Etc/GMT-14', true)) $$",
        );
        let sql = format!("select k from t where v <> f() + 1000 and {TODAY}");
        let late =
            db.ask(&format!("set local timezone = 'Etc/GMT-14'; select k from t where {TODAY}"));
        db.run("set timezone = 'Etc/GMT+12'");
        db.expect(&sql, &late);
        db.expect(&format!("prepare q as {sql}; execute q"), &late);
        for explain in [
            format!("explain analyze {sql}"),
            format!("prepare r as {sql}; explain analyze execute r"),
        ] {
            assert!(db.ask(&explain).lines().next().unwrap().contains("rows=1.00"), "{explain}");
        }
    });
}

#[test]
fn the_same_where_only_the_comparison_depends_on_the_zone() {
    on_both(|_, db| {
        db.run(
            "create function f() returns int stable language sql
                 as $$ select length(set_config('timezone', 'Etc/GMT-14', true)) $$",
        );
        // There, that day ends before its noon in UTC.
        let day = db.ask("select current_date");
        let sql = format!(
            "select k from t where v <> f() + 1000 and at >= date '{day}' and at < date '{day}' + 1"
        );
        db.expect(&sql, "-1");
    });
}

#[test]
fn rows_are_moved_out_of_the_default_partition() {
    on_both(|server, db| {
        db.run(
            "create table rest partition of t default;
             insert into t select current_date + 40, n, 0 from generate_series(1, 5) n",
        );
        let moving = "create table moved (like t);
            with gone as (delete from rest returning *) insert into moved table gone;
            do $$ begin execute format('alter table t attach partition moved for values from (%L) to (%L)',
                current_date + 40, current_date + 41); end $$";
        for mode in ["auto", "force_generic_plan"] {
            db.run(&format!(
                "set plan_cache_mode = {mode}; deallocate all;
                 prepare q(int) as select count(*) from t where at >= current_date + $1 and at < current_date + $1 + 1"
            ));
            if mode != "auto" {
                db.run("execute q(0)");
            }
            db.run("begin; execute q(0)");
            assert!(beside(server, moving, || db.expect("execute q(40); commit", "5")), "{mode}");
            db.run(
                "alter table t detach partition moved; insert into t table moved; drop table moved",
            );
        }
    });
}

#[test]
fn a_write_that_is_never_executed_waits_for_no_partition() {
    on_both(|server, db| {
        db.run("create table elsewhere (n int)");
        let wire = &mut Wire::new(server);
        wire.ask("set lock_timeout = '20s'");
        wire.parse("s", &format!("update t set v = 1 where {TODAY}"), &[]).sync();
        // The first is pruned while it is planned, and the others have the generic plan.
        for ending in ["rollback", "commit", "commit", "rollback", "close"] {
            wire.ask("begin; insert into elsewhere values (1)");
            wire.bind("p", "s", &[]).sync();
            db.run("begin");
            // That is refused on stock, whose plan has the lock.
            let is_held = db.ask("lock t5 nowait").is_empty();
            let answer = match ending {
                "close" => wire.close(b'P', "p").close(b'S', "s").sync(),
                _ => wire.ask(ending),
            };
            assert_eq!(answer, "", "{ending}");
            assert!(!is_held || server.build == Build::Patched);
            db.run("rollback");
        }
        db.expect("select count(*) from elsewhere", "2");
    });
}

#[test]
fn a_cascade_raises_no_error_about_a_partition_that_it_does_not_touch() {
    on_both(|_, db| {
        db.run(&format!(
            "{LISTED}; create table p (k int primary key); insert into p select generate_series(0, 99);
             alter table l add foreign key (k) references p on delete cascade; create publication it for table l0"
        ));
        for k in (10..16).chain([77]) {
            db.expect(&format!("delete from p where k = {k}"), "");
        }
    });
}

#[test]
fn a_foreign_keys_check_waits_for_no_other_partitioned_partition() {
    on_both(|server, db| {
        db.run(
            "create table p (k int primary key) partition by range (k);
             create table old partition of p for values from (0) to (70) partition by list (k);
             create table new partition of p for values from (70) to (140) partition by list (k);
             do $$ begin for n in 0..139 loop
                 execute format('create table p%s partition of %s for values in (%1$s)', n, case when n < 70 then 'old' else 'new' end);
             end loop; end $$;
             insert into p select generate_series(0, 139); create table c (k int references p)",
        );
        (100..108).for_each(|k| db.run(&format!("insert into c values ({k})")));
        let other = &mut server.session();
        other.run("begin; lock old");
        db.expect("set lock_timeout = '20s'; insert into c values (108)", "");
    });
}

/// The docs name these two. Each is run with the value computed, and on stock with it written out.
#[test]
fn a_partition_that_is_not_locked_has_the_consequences_of_a_constant() {
    on_both(|server, db| {
        db.run(&format!("{LISTED}; set test.zero = 0"));
        let read = |k| {
            let computed = format!("current_setting('test.zero')::int + {k}");
            format!("select count(*) from l where k = {}", server.pick(format!("{k}"), computed))
        };
        db.run(&format!("begin isolation level repeatable read; {}", read(30)));
        assert!(!beside(server, "truncate l0", || ()));
        db.expect(&format!("{}; commit", read(0)), "0");

        db.run(&format!("set deadlock_timeout = 10; begin; {}", read(30)));
        let truncating = "set deadlock_timeout = '1h'; truncate l0, l30";
        let waits = beside(server, truncating, || {
            let answer = db.ask(&read(0));
            db.run("rollback");
            assert!(answer.starts_with("40P01"), "{answer}");
        });
        assert!(waits);
    });
}

#[test]
fn a_setting_that_changes_under_the_statement_counts_as_on_stock() {
    on_both(|server, db| {
        db.run("drop table t");
        assert_eq!(server.run_case("set-in-statement").unwrap(), "10\n55|10\n10\n10\n10\n55|1");
    });
}

#[test]
fn a_half_detached_partition_goes_with_the_snapshot_that_could_see_it() {
    on_both(|server, db| {
        db.run(LISTED);
        db.run("begin isolation level repeatable read; select from l");
        let other = &mut server.session();
        let pid = other.pid;
        let cancel = || server.session().run(&format!("select pg_cancel_backend({pid})"));
        let (answer, _) =
            server.beside(other, "alter table l detach partition l3 concurrently", cancel);
        assert!(answer.starts_with("57014"), "{answer}");
        db.run("prepare q(int) as select k from l where k = $1");
        (0..10).for_each(|_| db.expect("execute q(3)", "3"));
        db.run("commit");
        (0..10).for_each(|_| db.expect("execute q(3)", ""));
    });
}
