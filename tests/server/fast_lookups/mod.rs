//! `pg_amapi.fast_lookups` finds the same relations and locks.

use crate::harness::{Build, scale, seed, within};

const LOCKS: &str =
    "select coalesce(relation::regclass::text, objid::text), mode, fastpath from pg_locks
    where pid = pg_backend_pid() and (relation >= 50000 or locktype = 'advisory') order by 1, 2";

#[test]
fn random_locking_takes_and_finds_stocks_locks_in_stocks_slots() {
    let servers = Build::BOTH.map(Build::start);
    let mut sessions = servers.each_ref().map(|server| [server.session(), server.session()]);
    for [db, _] in &mut sessions {
        db.run(
            "select set_next_oid(50000);
             do $$ begin for n in 0..149 loop execute format('create table t%s ()', n); end loop; end $$;
             prepare warm as select from pg_locks; commit; begin; savepoint s",
        );
    }
    let random = &mut fastrand::Rng::with_seed(seed());
    let (mut fast, mut slow, mut refused) = (0, 0, 0);
    for _ in 0..scale(if cfg!(feature = "test-valgrind") { 200 } else { 1500 }) {
        let (table, key) = (random.usize(..150), random.i64(..20) << random.u8(..60));
        let mode = random.choice(["access share", "row share", "row exclusive"]).unwrap();
        let (session, sql) = match random.u8(..100) {
            0 => (0, "commit; begin; savepoint s".into()),
            1..3 => (0, "rollback to s".into()),
            3..8 => (0, "savepoint s".into()),
            8..12 => (0, format!("select pg_advisory_xact_lock({key})")),
            12..16 => (1, format!("select pg_try_advisory_xact_lock({key})")),
            16..24 => (1, format!("do $$ begin lock t{table} nowait; end $$")),
            _ => (0, format!("lock t{table} in {mode} mode")),
        };
        let [stock, patched] =
            sessions.each_mut().map(|dbs| [dbs[session].ask(&sql), dbs[0].ask(LOCKS)]);
        assert_eq!(stock, patched, "{sql}");
        refused += usize::from(stock[0].starts_with("55P03"));
        (fast, slow) =
            (fast + stock[1].matches("|t").count(), slow + stock[1].matches("|f").count());
    }
    assert!(fast > 0 && slow > 0 && refused > 0, "{fast} {slow} {refused}");
}

#[test]
fn a_relation_that_is_gone_is_not_found() {
    let server = Build::Patched.start();
    let (db, other) = (&mut server.session(), &mut server.session());
    db.run("create extension pg_amapi");
    for round in 0..20 {
        // The same OID comes back as another table, whose entry may be at the same address.
        ["checkpoint", "vacuum pg_class"].into_iter().for_each(|sql| other.run(sql));
        other.run(&format!(
            "select set_next_oid(50000); create table t as select {round} as c{round}"
        ));
        db.expect(
            &format!("select c{round} from t; select pg_relation_size(50000)"),
            &format!("{round}\n8192"),
        );
        if round % 2 == 0 { &mut *db } else { &mut *other }.run("drop table t");
        db.expect("select pg_relation_size(50000)", "NULL");
    }
    assert!(db.counter("fast_lookups.relation_hits") > 100);
}

#[test]
fn the_setting_can_change_while_locks_are_held() {
    let server = Build::Patched.start();
    let (old, admin) = (&mut server.session(), &mut server.session());
    admin.run("create extension pg_amapi; create table t ()");
    old.run("begin; lock t in row share mode; select pg_advisory_lock(1)");
    // The postmaster made the shared table, and each backend makes its own.
    assert_eq!(old.counter("fast_lookups.lock_tables"), 2);
    admin.run("alter system set pg_amapi.fast_lookups = off");
    admin.run("select pg_reload_conf()");
    within(30, || old.ask("show pg_amapi.fast_lookups") == "off");
    let new = &mut server.session();
    new.expect("select pg_try_advisory_lock(1)", "f");
    new.expect(
        "do $$ begin lock t nowait; end $$",
        "55P03: could not obtain lock on relation \"t\"",
    );
    let hits = new.counter("fast_lookups.relation_hits");
    old.run("commit; select pg_advisory_unlock(1)");
    new.expect("do $$ begin lock t nowait; end $$; select pg_try_advisory_lock(1)", "t");
    assert_eq!(
        [new.counter("fast_lookups.lock_tables"), new.counter("fast_lookups.relation_hits")],
        [1, hits]
    );
}

#[test]
fn a_lock_that_the_last_transaction_had_is_taken_anew() {
    let server = Build::Patched.start_with(|it| it.set("max_prepared_transactions", "1"));
    let (db, other) = (&mut server.session(), &mut server.session());
    db.run("create table t (a int); insert into t values (1); select pg_advisory_lock(1)");
    for ending in ["commit", "rollback", "prepare transaction 'p'"] {
        db.run("select from t");
        db.run("begin; select from t");
        other.expect(
            "do $$ begin lock t nowait; end $$",
            "55P03: could not obtain lock on relation \"t\"",
        );
        db.run(ending);
        db.ask("commit prepared 'p'");
        db.run("select from t");
        other.run("do $$ begin lock t nowait; end $$");
    }

    // It also makes the session notice what has changed, though its transaction is older.
    db.run("select from t");
    db.run("begin");
    other.run("alter table t add b int default 2");
    db.expect("table t", "1|2");
}

#[test]
fn the_local_lock_table_shrinks_again_unless_a_lock_is_held() {
    let server = Build::Patched.start();
    let (db, other) = (&mut server.session(), &mut server.session());
    let size = "select total_bytes from pg_backend_memory_contexts where name = 'LOCALLOCK hash'";
    let after_many = |db: &mut crate::harness::Session, small_transactions| {
        db.run("select count(pg_advisory_xact_lock(n)) from generate_series(2, 2000) n");
        (0..small_transactions).for_each(|_| db.run("select from pg_am"));
        db.number(size)
    };
    let large = after_many(db, 0);
    assert!(after_many(db, 3) < large / 8);
    other.expect("select pg_try_advisory_xact_lock(2)", "t");

    db.run("select pg_advisory_lock(1)");
    assert!(after_many(db, 9) >= large);
    other.expect("select pg_try_advisory_xact_lock(1), pg_try_advisory_xact_lock(2)", "f|t");
    db.run("select pg_advisory_unlock(1)");
    assert!(db.number(size) < large / 8);
    // It waits longer each time.
    assert!(after_many(db, 2) >= large && after_many(db, 9) < large / 8);
}
