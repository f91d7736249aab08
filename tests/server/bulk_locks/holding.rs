//! Which locks a backend holds, and for how long.

use super::{as_on_stock, is_locked, locks, reader, start, total};
use crate::harness::{Build, Server, Session};

/// The locks that `db` holds after each of the steps.
fn locks_after(server: &Server, db: &mut Session, steps: &[&str]) -> Vec<Vec<String>> {
    let watcher = &mut server.session();
    let step = |sql: &&str| {
        db.run(sql);
        locks(watcher, Some(db.pid))
    };
    steps.iter().map(step).collect()
}

#[test]
fn every_kind_of_statement_holds_stocks_locks() {
    let all = as_on_stock(|server| {
        let db = &mut server.session();
        db.run(
            "create view seen as table p; create table go (n int); create table log (n int);
             create rule a as on insert to go do instead insert into log select id from p where id = new.n;
             create rule b as on insert to go do instead delete from p where k = new.n;
             create table told (n int); create rule c as on insert to told do also notify p;
             create rule d as on insert to told do also delete from p where k = new.n;
             create function by_plpgsql(n int) returns int language plpgsql as 'begin return (select id from p where id = n); end';
             create function by_sql(n int) returns int language sql as 'select id from p where id = n'",
        );
        let statements = [
            "select from p where k = $1",
            "select from p where id = $1",
            "select from p where id = $1 order by id limit 1",
            "select from p where id = $1 or id = 7",
            "select from p where k > $1 and id = 7",
            "select from p where k = (select $1) and id = 3",
            "select from seen where id = $1",
            "select from p a join p b using (id) where a.k = $1",
            "select from p where id = $1 for update",
            "select from p where id = $1 and false",
            "select (select id from p where id = $1) where $1 < 0",
            "select from p, pg_database where id = $1",
            "select by_plpgsql($1), by_sql($1)",
            "update p set k = k + 1 where k = $1",
            "update p set v = 1 where id = $1",
            "with gone as (delete from p where k = $1 returning id) select from gone, p where p.id = gone.id",
            "merge into p using (select $1 n) s on id = n when matched then delete",
            "insert into go values ($1)",
            "insert into told values ($1)",
        ];
        statements.map(|sql| {
            db.run(&format!("deallocate all; prepare q(int) as {sql}"));
            let run = "begin; execute q(3)";
            let explain = "begin; explain execute q(3)";
            let steps = [run, "rollback", run, "execute q(4)", "rollback", explain, "rollback"];
            locks_after(server, db, &steps)
        })
    });
    assert_eq!(all[1][2].len(), 25);
    assert!(all.iter().all(|steps| steps[4].is_empty()));
}

#[test]
fn the_counters_say_what_was_taken_in_bulk() {
    let server = start(Build::Patched, &[]);
    let (db, other) = (&mut reader(&server), &mut server.session());
    db.run("create extension pg_amapi; prepare small as select from p0; execute small");
    let names = ["bulk_locks.in_bulk", "bulk_locks.one_by_one", "bulk_locks.converted"];
    assert_eq!(db.counted(names, "execute one(3)"), [13, 0, 0]);
    assert_eq!(db.counted(names, "execute every(3)"), [25, 0, 0]);
    assert_eq!(db.counted(names, "execute small"), [0, 0, 0]);
    assert_eq!(db.counted(names, "execute one(3); select from p5"), [13, 0, 1]);
    other.run("begin; lock p5 in share mode");
    assert_eq!(db.counted(names, "execute one(3)"), [12, 1, 0]);
    db.run("set pg_amapi.bulk_locks = off");
    assert_eq!(db.counted(names, "execute every(3)"), [0, 0, 0]);
}

#[test]
fn a_subtransaction_releases_only_what_its_parent_does_not_hold() {
    let steps = [
        "begin; savepoint a; execute one(1)",
        "savepoint b; execute every(1); execute one(2)",
        "savepoint c; execute change(1); select from p7",
        "rollback to c",
        "release b",
        "savepoint d; execute every(1); rollback to d",
        "rollback to a",
        "select from p7; savepoint e; execute one(1); rollback to e",
        "do $$ begin execute 'execute change(1)'; raise 'no'; exception when others then end $$",
        "do $$ begin for n in 1..99 loop begin execute 'execute every(1)'; exception when others then end; end loop; end $$",
        "commit",
    ];
    let held = as_on_stock(|server| locks_after(server, &mut reader(server), &steps));
    assert_eq!(
        held.iter().map(Vec::len).collect::<Vec<_>>(),
        [14, 25, 38, 25, 25, 25, 0, 2, 2, 25, 0]
    );
}

#[test]
fn a_transferred_lock_goes_with_its_last_holder() {
    // Each is in a subtransaction of the one before.
    for holders in [
        ["execute one(1)", "execute every(1)"],
        ["execute one(1)", "select from p5"],
        ["select from p5", "execute one(1)"],
    ] {
        for transfer_after in 0..2 {
            let waits = as_on_stock(|server| {
                let (db, other) = (&mut reader(server), &mut server.session());
                db.run("begin");
                for (depth, sql) in holders.iter().enumerate() {
                    db.run(&format!("savepoint s{depth}; {sql}"));
                    assert!(depth != transfer_after || is_locked(other, "p5"));
                }
                ["rollback to s1", "rollback to s0"].map(|sql| {
                    db.run(sql);
                    is_locked(other, "p5")
                })
            });
            assert_eq!(waits, [true, false], "{holders:?}");
        }
    }
}

#[test]
fn more_owners_than_fit_still_hold_their_locks() {
    let held = as_on_stock(|server| {
        let deep = "savepoint s; execute one(1);".repeat(40);
        let steps = [
            &format!("begin; savepoint top; {deep}"),
            "savepoint last; execute change(1)",
            "rollback to last",
            "rollback to top",
        ];
        locks_after(server, &mut reader(server), &steps)
    });
    assert_eq!(held.iter().map(Vec::len).collect::<Vec<_>>(), [14, 27, 14, 0]);
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn more_locks_than_fit_are_all_held_under_the_default_limit() {
    let counts = as_on_stock(|server| {
        let (db, other) = (&mut server.session(), &mut server.session());
        for start in (12..2200).step_by(547) {
            db.run(&format!(
                "do $$ begin for n in {start}..{start} + 546 loop
                     execute format('create table p%s partition of p for values in (%1$s)', n);
                 end loop; end $$"
            ));
        }
        db.run("prepare q(int) as select from p where k = $1 union all select from p where k = $1 + 1; execute q(0)");
        db.run("begin; execute q(99)");
        let held = locks(other, Some(db.pid));
        assert!(["p0", "p1500", "p2199"].iter().all(|table| is_locked(other, table)));
        db.run("commit");
        assert!(server.build == Build::Stock || total(server, "one_by_one") > 0);
        [held.len(), locks(other, Some(db.pid)).len()]
    });
    assert_eq!(counts, [2201, 0]);
}

#[test]
fn a_prepared_transaction_keeps_them_over_a_restart() {
    let [stock, patched] = Build::BOTH.map(|build| {
        let mut server = start(build, &[]);
        let (db, other) = (&mut reader(&server), &mut server.session());
        db.run("begin; execute every(1); savepoint s; execute change(2); execute one(3)");
        assert!(is_locked(other, "p5"));
        db.run("prepare transaction 'it'");
        assert_eq!(locks(other, Some(db.pid)), [""; 0]);
        let before = locks(other, None);

        server.stop();
        server.start().unwrap();
        let db = &mut server.session();
        assert_eq!(locks(db, None), before);
        assert!(is_locked(db, "p7"));
        db.run("commit prepared 'it'");
        assert!(!is_locked(db, "p7"));
        before
    });
    assert_eq!(stock, patched);
}

#[test]
fn an_extension_can_ask_for_one_and_release_it() {
    let answers = as_on_stock(|server| {
        let (db, other) = (&mut reader(server), &mut server.session());
        let holds = "select holds_lock('p5', 1, false), holds_lock('p5', 1, true), holds_lock('p5', 3, true)";
        let mut answers = Vec::new();
        for sql in [
            "begin; execute change(1)",
            "execute one(1); execute one(2); execute every(1)",
            "select unlock_relation('p5', 3)",
            "select unlock_relation('p5', 1), unlock_relation('p5', 1)",
            "select unlock_relation('p5', 1)",
        ] {
            db.run(sql);
            answers.push(format!("{} {}", db.ask(holds), is_locked(other, "p5")));
        }
        answers
    });
    assert_eq!(answers, ["f|t|t true", "t|t|t true", "t|t|f true", "t|t|f true", "f|f|f false"]);
}

#[test]
fn new_locks_bring_the_invalidations_of_their_partitions() {
    let held = as_on_stock(|server| {
        let (db, other) = (&mut reader(server), &mut server.session());
        db.run("prepare q(int) as select from p where k = $1 and v = 0; execute q(0)");
        db.run("begin; lock only p in access share mode");
        other.run("create index on p6 (v)");
        locks_after(server, db, &["execute q(6)", "commit"])
    });
    assert!(held[0].iter().any(|it| it.starts_with("p6_v_idx")), "{held:?}");
}

#[test]
fn a_lock_that_is_already_held_brings_no_invalidations() {
    let one_by_one = "select from p where id = 99";
    for first in ["execute every(99)", one_by_one, &format!("execute one(0); {one_by_one}")] {
        let answers = as_on_stock(|server| {
            let (db, other) = (&mut reader(server), &mut server.session());
            other.run("create table late as select 99 k, 99 id, 0 v");
            db.run(&format!("begin; {first}"));
            other.run("alter table p attach partition late for values in (99)");
            [db.ask("execute every(99)"), db.ask("commit; execute every(99)")]
        });
        assert_eq!(answers, ["", "99"], "{first}");
    }
}

#[test]
fn a_cursor_and_a_procedure_hold_them_until_the_commit() {
    let held = as_on_stock(|server| {
        let db = &mut server.session();
        db.run(
            "create function open_it() returns void language plpgsql as $$
                 declare c cursor for select from p where id = 3; begin c = 'c'; open c; end $$;
             create table seen (n int8);
             create procedure commits() language plpgsql as $$ declare r record; begin
                 for r in select from p where id < 2 loop
                     insert into seen select count(*) from pg_locks where relation::regclass::text ~ '^p\\d';
                     commit;
                 end loop;
             end $$",
        );
        db.run("select open_it()");
        (0..2).for_each(|_| db.run("call commits()"));
        let steps =
            ["begin; savepoint s; select open_it(); release s", "fetch c; close c", "commit"];
        (locks_after(server, db, &steps), db.ask("table seen"))
    });
    assert_eq!((held.0[1].len(), &*held.1), (25, "24\n0\n24\n0"));
}

#[test]
fn workers_share_the_leaders_locks_while_a_strong_locker_waits() {
    let answer = as_on_stock(|server| {
        let (db, other) = (&mut server.session(), &mut server.session());
        db.run("set debug_parallel_query = on; prepare q(int) as select id from p where id = $1; execute q(0)");
        assert!(db.ask("explain (analyze) execute q(0)").contains("Workers Launched: 1"));
        db.run("begin; execute q(0)");
        let mut answer = String::new();
        let (_, waits) =
            server.beside(other, "truncate p5", || answer = db.ask("execute q(5); commit"));
        (answer, waits)
    });
    assert_eq!(answer, ("5".into(), true));
}
