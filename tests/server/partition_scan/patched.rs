//! On the patched server the node has bulk locks and key ranges, and comes after `prune_early`.

use super::{NEWEST, as_on_stock, node, start_on};
use crate::harness::{Build, Server, Session};

/// `serial` follows the key: `p3` has 15,000 to 19,990.
fn start(settings: &[&str]) -> (Server, Session) {
    let (server, mut db) = start_on(Build::Patched, settings);
    db.run("alter table p add serial int8; update p set serial = k * 10; create index p_serial on p (serial)");
    db.run("vacuum full analyze p");
    (server, db)
}

/// A query's rows, and how many partitions it reads once their ranges are known.
#[track_caller]
fn read(db: &mut Session, sql: &str) -> (String, u64) {
    let rows = as_on_stock(db, |db| db.ask(sql));
    let before = db.counter("partition_scan.partitions_read");
    db.expect(sql, &rows);
    (rows, db.counter("partition_scan.partitions_read") - before)
}

#[test]
fn it_holds_stocks_locks_on_indexes_too_and_takes_them_in_bulk() {
    let (_server, mut db) = start(&["plan_cache_mode=force_generic_plan"]);
    db.run("prepare q(int) as select note from p where k >= $1 order by k limit 1");
    let locks = |db: &mut Session, sql: &str| {
        db.ask(&format!(
            "begin; {sql}; select string_agg(relname, ' ' order by relname) from pg_locks join pg_class on oid = relation
             where pid = pg_backend_pid() and oid >= 16384; rollback"
        ))
    };
    let queries = [NEWEST, NEWEST, "execute q(0)", "execute q(0)", "execute q(4600)"];
    let all = as_on_stock(&mut db, |db| queries.map(|sql| locks(db, sql)));
    assert_eq!(all.map(|it| it.split(' ').count()), [52, 52, 52, 25, 16]);
    assert_eq!(db.counted(["bulk_locks.in_bulk", "bulk_locks.converted"], NEWEST), [44, 0]);
}

#[test]
fn it_waits_for_an_index_where_stock_does_and_holds_no_later_partition() {
    let (server, mut db) = start(&[]);
    let other = &mut server.session();
    let outcomes = as_on_stock(&mut db, |db| {
        // The second index is one that this backend has not heard of.
        ["p3_id_idx", "fresh"].map(|index| {
            db.run(NEWEST);
            other.run("drop index if exists fresh");
            db.run(NEWEST);
            if index == "fresh" {
                other.run("create index fresh on p3 (note)");
            }
            other.run(&format!("begin; reindex index {index}"));
            server.beside(db, NEWEST, || other.run("lock p4 nowait; commit"))
        })
    });
    assert_eq!(outcomes, [(); 2].map(|()| ("5999\n5998".into(), true)));
    assert_eq!(db.counter("partition_scan.read_without_index"), 0);
}

#[test]
fn a_generic_plan_waits_only_for_the_indexes_of_the_scans_that_stock_starts() {
    let (server, mut db) = start(&["plan_cache_mode=force_generic_plan"]);
    let other = &mut server.session();
    db.run("prepare q(int) as select k from p where k >= $1 order by k limit 1");
    let waits = as_on_stock(&mut db, |db| {
        ["p11_k_idx", "p11_id_idx", "p0_k_idx"].map(|index| {
            db.run("execute q(600)");
            other.run(&format!("begin; reindex index {index}"));
            server.beside(db, "execute q(600)", || other.run("commit")).1
        })
    });
    assert_eq!(waits, [true, false, false]);
}

#[test]
fn it_reads_only_the_partitions_whose_range_can_have_a_row() {
    let (_server, mut db) = start(&[]);
    for (sql, rows, partitions) in [
        ("select note from p where serial = 17000", "n1700", 1),
        ("select note from p where serial = 19995", "", 0),
        ("select k from p where serial in (10, 59990) order by k + 0", "1\n5999", 2),
        (
            "select k from p where serial > 4985 and serial <= 5000::int2 order by k + 0",
            "499\n500",
            2,
        ),
        ("select note from p where serial = (select null::int8)", "", 0),
        ("select max(serial) from p", "59990", 1),
        ("select min(serial) from p where serial > 4990", "5000", 1),
        ("select serial from p order by serial offset 499 limit 2", "4990\n5000", 2),
        (
            "select note from (values (10), (17000), (null)) v (n) join p on serial = n order by 1",
            "n1\nn1700",
            2,
        ),
    ] {
        assert_eq!(read(&mut db, sql), (rows.into(), partitions), "{sql}");
    }
    db.run("set pg_amapi.key_ranges = off");
    assert_eq!(read(&mut db, "select max(serial) from p").1, 12);
    db.run("reset pg_amapi.key_ranges; begin isolation level serializable");
    assert_eq!(read(&mut db, "select note from p where serial = 17000").1, 12);
}

#[test]
fn a_range_says_nothing_of_nulls() {
    let (_server, mut db) = start(&[]);
    let newest = "select serial from p order by serial desc limit 2";
    db.run("insert into p (k) values (7)");
    assert_eq!(read(&mut db, newest), ("NULL\n59990".into(), 12));
    let last = "select serial from p where k % 500 = 7 order by serial offset 11 limit 2";
    db.run("set pg_amapi.debug_force_partition_scan = on; set enable_sort = off");
    assert_eq!(read(&mut db, last).0, "55070\nNULL");
    db.run("delete from p where serial is null; alter table p alter serial set not null");
    assert_eq!(read(&mut db, newest), ("59990\n59980".into(), 1));
}

#[test]
fn a_row_outside_its_partitions_range_is_found_however_it_got_there() {
    let (server, mut db) =
        start(&["plan_cache_mode=force_generic_plan", "pg_amapi.debug_force_partition_scan=on"]);
    let other = &mut server.session();
    db.run("prepare highest as select max(serial) from p; prepare one(int8) as select k from p where serial = $1");
    let changes = [
        (false, "insert into p (k, serial) values (7, #)"),
        (false, "truncate p1; insert into p (k, serial) values (507, #)"),
        (false, "reindex table p2; update p set serial = # where k = 1007"),
        (true, "begin; truncate p4; insert into p (k, serial) values (2007, #)"),
        (true, "reindex table p5; insert into p (k, serial) values (2507, #)"),
    ];
    for (serial, (is_own, change)) in (100_000..).zip(changes) {
        db.run("execute highest; execute one(1); execute highest; execute one(1)");
        let change = change.replace('#', &serial.to_string());
        if is_own { &mut db } else { &mut *other }.run(&change);
        db.expect("execute highest", &serial.to_string());
        assert!(db.ask(&format!("execute one({serial})")).ends_with('7'), "{change}");
    }
    db.expect("rollback; execute one(20070)", "2007");
    assert!(db.counter("partition_scan.skipped_by_key_ranges") > 100);
}

#[test]
fn a_nested_loop_has_it_only_while_the_ranges_prune() {
    let (_server, mut db) = start(&["enable_hashjoin=off", "enable_mergejoin=off"]);
    let sql = "select note from generate_series(1, 9) n join p on serial = n * 10";
    assert_eq!(node(&mut db, sql), "Index Scan, p_serial, Pruned: 0, Left: 12, Read: 1");
    db.run("insert into p (k, serial) select n * 500, 100000 + n from generate_series(0, 11) n");
    assert_eq!(node(&mut db, sql), "a nested loop would search every partition");
}

#[test]
fn prune_early_comes_first() {
    let (_server, mut db) = start(&["pg_amapi.prune_early=on"]);
    let few = "fewer than four partitions are left";
    db.run("select from p where serial = 17000; set app.k = 3000");
    assert_eq!(
        node(&mut db, "select from p where serial = 17000"),
        format!("{few}, Not Planned: 11")
    );
    let sql = "select k from p where k >= current_setting('app.k')::int order by k limit 1";
    assert_eq!(
        node(&mut db, sql),
        "Index Only Scan, p_k, Pruned: 6, Left: 6, Read: 1, Not Planned: 6"
    );

    db.run(
        "create table two (a int, b int) partition by list (a); create index on two (b);
         do $$ begin for a in 0..5 loop
             execute format('create table two%s partition of two for values in (%1$s) partition by list (b)', a);
             for b in 0..2 loop execute format('create table two%s%s partition of two%1$s for values in (%2$s)', a, b); end loop;
         end loop; end $$; set app.k = 1",
    );
    let sql = "select from two where b = current_setting('app.k')::int";
    assert_eq!(node(&mut db, sql), "prune_early prunes a lower level, Not Planned: 12");
}

#[test]
fn a_plan_that_fails_its_check_gives_up_what_the_node_has_locked() {
    for bulk_locks in ["on", "off"] {
        let setting = format!("pg_amapi.bulk_locks={bulk_locks}");
        let (server, mut db) = start(&["pg_amapi.prune_early=on", &setting]);
        // The planner calls this for an estimate, after it has pruned.
        db.run(
            "create function lower_it() returns int stable language plpgsql as $$ begin
                 return set_config('app.k', '0', false)::int;
             end $$; set app.k = 3000; select from p where k >= 3000 order by k limit 1",
        );
        let other = &mut server.session();
        other.run("begin; lock p0");
        let sql = "select k from p where k >= current_setting('app.k')::int and v >= lower_it() order by k limit 1";
        let outcome = server
            .beside(&mut db, sql, || other.run("lock p6, p9 nowait; reindex table p9; commit"));
        assert_eq!(outcome, ("0".into(), true));
        assert_eq!(db.counter("partition_scan.planned"), 3);
        assert_eq!(db.notices.try_iter().collect::<Vec<_>>(), [""; 0]);
    }
}
