//! Locks, waits and other sessions' changes.

use super::{NEWEST, as_on_stock, start};
use crate::harness::{Session, standby_of};

/// The tables that `sql` leaves locked.
fn table_locks(db: &mut Session, sql: &str) -> String {
    db.run(&format!("begin; {sql}"));
    db.ask(
        "select string_agg(relname || ' ' || mode, ', ' order by relname) from pg_locks join pg_class on oid = relation
         where pid = pg_backend_pid() and relkind in ('r', 'p') and oid >= 16384; rollback",
    )
}

#[test]
fn every_table_that_stock_locks_is_locked() {
    let (_server, mut db) = start(&["plan_cache_mode=force_generic_plan"]);
    db.run("prepare q(int) as select v from p where k = $1 and k >= 1000");
    let queries =
        [NEWEST, "select max(k) from p where k < 3000", "execute q(1700)", "execute q(1700)"];
    let locks = as_on_stock(&mut db, |db| queries.map(|sql| table_locks(db, sql)));
    assert_eq!(locks.map(|it| it.split(", ").count()), [13, 7, 11, 11]);
}

#[test]
fn a_truncate_and_reload_is_waited_for_before_the_snapshot() {
    let (server, mut db) = start(&[]);
    let statement = db.client.prepare("select k from p order by k limit 2 offset 499").unwrap();
    let mut other = server.session();
    for _ in 0..2 {
        other.run("begin; create temp table saved on commit drop as table p1; truncate p1; insert into p1 table saved");
        let (pid, mut watcher) = (db.pid, server.session());
        let rows = std::thread::scope(|scope| {
            let query = scope.spawn(|| db.client.query(&statement, &[]).unwrap());
            crate::harness::within(120, || watcher.sees_waiting(pid));
            other.run("commit");
            query.join().unwrap()
        });
        assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<i32>>(), [499, 500]);
    }
    assert!(db.counter("partition_scan.partitions_read") > 0);
}

#[test]
fn a_generic_plan_locks_two_tables_partitions_in_stocks_order() {
    let (server, mut db) = start(&["plan_cache_mode=force_generic_plan"]);
    db.run("create table u (n int) partition by list (n); create table u1 partition of u default; insert into u values (1)");
    db.run("prepare q as select v from p, u where id = 7");
    let outcome = as_on_stock(&mut db, |db| {
        let mut other = server.session();
        db.run("execute q");
        other.run("begin; lock p9");
        server.beside(db, "execute q", || other.run("lock u1 nowait; commit"))
    });
    assert_eq!(outcome, ("1".into(), true));
}

#[test]
fn an_index_that_is_being_rebuilt_is_done_without() {
    let (server, mut db) = start(&[]);
    let other = &mut server.session();
    other.run("begin; reindex index p3_k_idx; reindex index p3_id_idx");
    for (sql, rows) in [
        ("select note from p where k <= 2000 order by k desc limit 3", "n2000\nn1999\nn1998"),
        ("select note from p where id = 4500", "n1500"),
        ("select note from p where id = 7 or k = 1600", "n1\nn1600"),
    ] {
        db.expect(sql, rows);
    }
    assert_eq!(db.counter("partition_scan.read_without_index"), 3);
}

#[test]
fn a_query_that_goes_back_to_stock_holds_no_later_partition_while_it_waits_for_an_index() {
    let (server, mut db) = start(&[]);
    let other = &mut server.session();
    other.run("begin; reindex index p3_k_idx");
    let outcome =
        server.beside(&mut db, "select count(k) from (select k from p order by k) s", || {
            other.run("lock p9 nowait; commit")
        });
    assert_eq!(outcome, ("6000".into(), true));
    assert_eq!(db.counter("partition_scan.planned_again"), 1);
}

#[test]
fn a_partition_that_is_attached_after_planning_moves_no_other() {
    let (server, mut db) = start(&["plan_cache_mode=force_generic_plan"]);
    let other = &mut server.session();
    other.run("create table early (like p); insert into early values (-1)");
    // The first scan waits for its index after the plan has been checked, and before our node starts.
    db.run("create table gate (n int primary key); insert into gate values (1); prepare r(int) as select note from gate, p where n = 1 and k = $1");
    db.run("set enable_seqscan = off; execute r(1)");
    other.run("begin; reindex index gate_pkey");
    let outcome = server.beside(&mut db, "execute r(1700)", || {
        server.session().run("alter table p attach partition early for values from (-500) to (0)");
        other.run("commit");
    });
    assert_eq!(outcome, ("n1700".into(), true));
    assert!(db.counter("partition_scan.partitions_read") > 0);
    db.expect("execute r(-1)", "NULL");
}

#[test]
fn write_skew_is_found_also_in_a_partition_that_was_empty() {
    let (server, mut db) = start(&["default_transaction_isolation=serializable"]);
    db.run("create table p12 partition of p for values from (6000) to (7000)");
    for k in [5, 1700, 6500] {
        let outcome = as_on_stock(&mut db, |db| {
            let other = &mut server.session();
            db.run("truncate p12; delete from p where id < 0");
            db.run("begin; select v from p where id = -1");
            other.run(&format!(
                "begin; select v from p where id = -2; insert into p values ({k}, -1)"
            ));
            let insert = db.ask(&format!("insert into p values ({k}, -2)"));
            other.run("commit");
            insert + &db.ask("commit")
        });
        assert!(outcome.starts_with("40001"), "{outcome}");
    }
}

#[test]
fn a_standby_refuses_an_unlogged_partition_as_stock_does() {
    let (server, mut db) = start(&[]);
    db.run("alter table p0 set unlogged; alter table p7 set unlogged");
    let standby = standby_of(&server, &[]);
    let db = &mut Session::new(&standby);
    let queries = [
        "select k from p where k >= 500 order by k limit 1",
        "select k from p where k >= 4000 order by k limit 1",
    ];
    assert_eq!(
        as_on_stock(db, |db| queries.map(|sql| db.ask(sql))),
        ["0A000: cannot access temporary or unlogged relations during recovery", "4000"]
    );
}
