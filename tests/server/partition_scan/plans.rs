//! What gets the node, and what is left to stock.

use super::{NEWEST, as_on_stock, in_worker, major, node, start};

#[test]
fn each_kind_of_scan_reads_only_the_partitions_that_it_needs() {
    let (_server, mut db) = start(&[]);
    db.run(
        "create function late() returns int stable language plpgsql as 'begin return 5990; end'",
    );
    for (sql, rows, plan) in [
        (NEWEST, "5999\n5998", "Index Only Scan Backward, p_k, Pruned: 0, Left: 12, Read: 1"),
        (
            "select note from p where k > 1498 order by k limit 2",
            "n1499\nn1500",
            "Index Scan, p_k, Pruned: 2, Left: 10, Read: 2",
        ),
        (
            "select k from p order by k offset 499 limit 2",
            "499\n500",
            "Index Only Scan, p_k, Pruned: 0, Left: 12, Read: 2",
        ),
        ("select min(k) from p", "0", "Index Only Scan, p_k, Pruned: 0, Left: 12, Read: 1"),
        (
            "select max(id) from p",
            "5999",
            "Index Only Scan Backward, p_id, Pruned: 0, Left: 12, Read: 12",
        ),
        (
            "select note, tableoid::regclass from p where id = 4500",
            "n1500|p3",
            "Index Scan, p_id, Pruned: 0, Left: 12, Read: 12",
        ),
        (
            "select count(v) from p where k >= late()",
            "10",
            "Index Scan, p_k, Pruned: 11, Left: 1, Read: 1",
        ),
        (
            "select note from p where k = (select 1777)",
            "n1777",
            "Index Scan, p_k, Pruned: 0, Left: 12, Read: 1",
        ),
        (
            "select note from (values (1), (1700), (2)) v (n) join p on k = n order by note",
            "n1\nn1700\nn2",
            "Index Scan, p_k, Pruned: 0, Left: 12, Read: 2",
        ),
        (
            "select note from p where id = 7 or k = 1600",
            "n1\nn1600",
            "Bitmap Scan, p_id, p_k, Pruned: 0, Left: 12, Read: 12",
        ),
    ] {
        assert_eq!(as_on_stock(&mut db, |db| db.ask(sql)), rows, "{sql}");
        assert_eq!(node(&mut db, sql), plan, "{sql}");
    }
}

#[test]
fn explain_shows_one_short_node() {
    let (_server, mut db) = start(&[]);
    db.expect(
        "explain (costs off) select note from p where id = 7 and v > 0 and k >= 1000",
        "Custom Scan (PartitionScan) on p
  Filter: ((v > 0) AND (k >= 1000))
  Scan Method: Index Scan
  Indexes: p_id
  Index Cond: (id = 7)
  Partitions Pruned: 2
  Partitions Left: 10",
    );
    let generic = match major(&mut db) {
        15 => {
            "prepare q as select note from p where k = $1; set plan_cache_mode = force_generic_plan; explain (verbose) execute q(1)"
        }
        _ => "explain (generic_plan, verbose, format json) select note from p where k = $1",
    };
    assert!(db.ask(generic).contains("(p.k = $1)"));
}

#[test]
fn a_default_partition_is_merged_and_empty_ones_are_passed_over() {
    let (_server, mut db) = start(&[]);
    db.run(
        "create table rest partition of p default; insert into p values (null), (-5);
         create table p12 partition of p for values from (6000) to (6500); create table p13 partition of p for values from (6500) to (7000)",
    );
    db.run("prepare q as select k from p order by k desc limit 3");
    assert_eq!(as_on_stock(&mut db, |db| db.ask("execute q")), "NULL\n5999\n5998");
    assert_eq!(
        node(&mut db, "execute q"),
        "Index Only Scan Backward, p_k, Pruned: 0, Left: 15, Read: 2"
    );
    db.expect("insert into p values (6100); execute q", "NULL\n6100\n5999");
}

#[test]
fn equal_indexes_that_were_made_on_each_partition_serve_as_one() {
    let (_server, mut db) = start(&[]);
    (0..12).for_each(|n| {
        db.run(&format!(
            "create unique index p{n}_note on p{n} (upper(note)) where v < 50; analyze p{n}"
        ))
    });
    let sql = "select k from p where upper(note) = 'N1601' and v < 50";
    assert_eq!(as_on_stock(&mut db, |db| db.ask(sql)), "1601");
    assert_eq!(node(&mut db, sql), "Index Scan, p0_note, Pruned: 0, Left: 12, Read: 12");
    db.run("drop index p5_note; create unique index on p5 (upper(note)) where v < 51");
    assert_eq!(node(&mut db, sql), "a partition has an index that another lacks");
    assert!(
        node(&mut db, NEWEST).starts_with("Index Only"),
        "an index that cannot serve the query does not matter"
    );
}

#[test]
fn it_says_why_it_stands_aside() {
    let (_server, mut db) = start(&[]);
    db.run("create extension file_fdw; create server far foreign data wrapper file_fdw");
    let by_id = "select v from p where id = 7";
    for (setup, sql, counter, reason) in [
        ("", "update p set v = 0 where id = 7", "statement", "the statement writes or locks rows"),
        (
            "",
            "select from (select from p where id = 7 for share) s",
            "statement",
            "the statement writes or locks rows",
        ),
        (
            "",
            "declare c cursor for select from p where id = 7",
            "statement",
            "a cursor may be moved backwards",
        ),
        (
            "",
            "select /*+ SeqScan(p) */ from p where id = 7",
            "statement",
            "the statement may have hints",
        ),
        (
            "",
            "select from p tablesample system (1) where id = 7",
            "statement",
            "the table is sampled, or is a branch of UNION ALL",
        ),
        (
            "",
            "select p from p where id = 7",
            "statement",
            "a whole row or a system column is needed",
        ),
        (
            "",
            "select xmin from p where id = 7",
            "statement",
            "a whole row or a system column is needed",
        ),
        (
            "alter table p add check (id >= 0)",
            "select from p where id = -1",
            "statement",
            "a constraint or an extension has changed the scan",
        ),
        (
            "",
            "select from p where k < 1500 and id = 7",
            "few",
            "fewer than four partitions are left",
        ),
        (
            "create foreign table f partition of p for values from (6000) to (7000) server far options (filename '/dev/null')",
            by_id,
            "unlike",
            "a partition is foreign, is not a heap, or cannot be read",
        ),
        (
            "create index on p7 (id, v)",
            by_id,
            "unlike",
            "a partition has an index that another lacks",
        ),
        (
            "update pg_index set indisvalid = false where indexrelid = 'p7_id_idx'::regclass; alter table p7 set (fillfactor = 90)",
            by_id,
            "unlike",
            "a partition has an index that another lacks",
        ),
        (
            "alter table p7 add check (id >= 0)",
            by_id,
            "unlike",
            "a partition has a CHECK constraint of its own",
        ),
        (
            "create statistics s on id, v from p7",
            by_id,
            "unlike",
            "a partition has extended statistics",
        ),
        (
            "create table p12 partition of p for values from (6000) to (99000); insert into p select generate_series(6000, 20000)",
            by_id,
            "statistics",
            "a partition has rows that were never analyzed",
        ),
        ("", "select from p where v = 7", "cost", "no index would be used"),
        ("", "select k from p order by k", "cost", "the scan would read many rows"),
        (
            "set local enable_hashjoin = off; set local enable_mergejoin = off",
            "select v from (values (1), (2)) o (n) join p on id = n",
            "cost",
            "a nested loop would search every partition",
        ),
        (
            "",
            "select v from p where k > (select 9) and id = 7",
            "cost",
            "another index may suit some partitions",
        ),
    ] {
        db.run(&format!("begin; {setup}"));
        let counter = format!("partition_scan.stock_{counter}");
        let before = db.counter(&counter);
        assert_eq!(node(&mut db, sql), reason, "{sql}");
        assert_eq!(db.counter(&counter), before + 1, "{sql}");
        db.run("rollback");
    }
}

#[test]
fn a_plan_that_is_rejected_is_stocks() {
    let (_server, mut db) = start(&[]);
    let explain = "explain select k from p join (values (1), (2)) o (n) on v = n order by k";
    let stock = db.ask(&format!("set pg_amapi.partition_scan = off; {explain}"));
    db.run("reset pg_amapi.partition_scan");
    assert_eq!(db.counted(["partition_scan.planned_again"], explain), [1]);
    db.expect(explain, &stock);
}

#[test]
fn a_generic_plan_that_locks_many_partitions_loses_to_a_custom_one() {
    let (_server, mut db) = start(&[]);
    db.run(
        "create table many (k int primary key) partition by hash (k);
         do $$ begin for n in 0..99 loop
             execute format('create table many%s partition of many for values with (modulus 100, remainder %1$s)', n);
         end loop; end $$;
         insert into many select generate_series(1, 50000); analyze many;
         prepare few(int) as select v from p where k = $1; prepare many(int) as select k from many where k = $1",
    );
    (0..8).for_each(|n| db.run(&format!("execute few({n}); execute many({n})")));
    db.expect("select name, generic_plans from pg_prepared_statements order by 1", "few|3\nmany|0");
}

#[test]
fn workers_can_run_it() {
    let (_server, mut db) = start(&[]);
    let setting = in_worker(&mut db);
    db.run(&format!("set {setting} = on"));
    let sql = "select note from p where k >= length(current_user) * 200 order by k limit 2";
    assert_eq!(as_on_stock(&mut db, |db| db.ask(sql)), "n1600\nn1601");
    let plan = db.ask(&format!("explain (analyze) {sql}"));
    assert!(plan.contains("Workers Launched: 1") && plan.contains("PartitionScan"), "{plan}");
}

#[test]
fn a_nested_loop_may_search_every_partition_for_one_row_that_an_id_picks() {
    let (_server, mut db) = start(&[]);
    db.run("create table o as select g n, g % 3 kind from generate_series(1, 1000) g; create index on o (n); analyze o");
    let one = "select note from o join p on id = n * 2 where n = 7";
    let by_key =
        "select b.note from p a join p b on b.id = a.v where a.k = 1707 + 0 * length(user)";
    for (sql, rows) in [(one, "n2"), (by_key, "n1")] {
        assert_eq!(as_on_stock(&mut db, |db| db.ask(sql)), rows);
        assert!(node(&mut db, sql).ends_with("p_id, Pruned: 0, Left: 12, Read: 12"), "{sql}");
    }
    let unheard_of = "select note from o join p on id = n where kind = 9";
    assert_eq!(node(&mut db, unheard_of), "a nested loop would search every partition");
}
