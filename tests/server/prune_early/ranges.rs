//! Pruning by key ranges.

use super::ways::{Way, statements};
use super::{LEARN, counted, locked, locked_by, raised, start_events};
use crate::harness::{Session, standby_of};

#[test]
fn only_the_partition_that_has_the_id_is_left_in_every_way() {
    let (server, _db) = start_events(&[]);
    for way in Way::all() {
        let others = [
            "delete from e where id = 9001 returning id",
            "select id from e where id = 9001 for update",
        ];
        for sql in statements("id = 9001").into_iter().chain(others.map(String::from)) {
            let (mut db, run) = way.prepare(&server, "", &sql);
            db.run(
                "insert into e select 9, 9001, 0 where not exists (select from e9 where id = 9001)",
            );
            let mut locks = Vec::new();
            let counts =
                raised(&mut db, |db| locks = locked_by(db, |db| assert_eq!(run(db), "9001")));
            let (spared, locked) =
                if way.is_generic { ("not_started", 20) } else { ("not_planned", 1) };
            let expected = (format!("{spared}=19 by_key_ranges=19"), locked);
            assert_eq!((counts, locks.len()), expected, "{way:?}: {sql}");
        }
    }
}

/// The partitions that the plan of `sql` scans, as far as the executor starts it.
fn started(db: &mut Session, sql: &str) -> Vec<String> {
    let plan = db.ask(&format!("explain {sql}"));
    let scanned = plan.split(" on ").skip(1).filter_map(|rest| rest.split_whitespace().next());
    let mut names: Vec<_> = scanned.filter(|name| !name.contains('_')).map(String::from).collect();
    names.sort();
    names
}

/// The partitions that `condition` leaves locked, and that its generic plan starts. `$1` is 9001.
fn survivors(db: &mut Session, condition: &str) -> String {
    let sql = format!("select count(*) from e where {condition}");
    let simple = sql.replace("$1", "9001::int8");
    let rows = db.ask(&format!("set local pg_amapi.prune_early = off; {simple}"));
    db.run(&format!("deallocate all; prepare q(int8) as {sql}; set plan_cache_mode = force_generic_plan; execute q(0)"));
    let once = locked_by(db, |db| db.expect(&simple, &rows));
    db.expect("execute q(9001)", &rows);
    assert_eq!(once, started(db, "execute q(9001)"), "{condition}");
    if once.len() == 20 { "all".into() } else { once.join(" ") }
}

#[test]
fn each_operator_prunes_up_to_the_very_ends_of_a_range() {
    let (_server, mut db) = start_events(&[]);
    for (condition, partitions) in [
        ("id = $1", "e9"),
        ("id = $1 - 1", ""),
        ("id = $1 + 299", "e9"),
        ("id = $1 + 300", ""),
        ("$1 = id", "e9"),
        ("id = $1::int2", "e9"),
        ("id = $1::text::int", "e9"),
        ("id < $1 - 8000", "e0"),
        ("id < $1 - 7999", "e0 e1"),
        ("id <= $1 - 8000", "e0 e1"),
        ("id <= $1 - 8001", "e0"),
        ("$1 - 8000 > id", "e0"),
        ("id > $1 + 9299", "e19"),
        ("id > $1 + 9298", "e18 e19"),
        ("id >= $1 + 9299", "e18 e19"),
        ("id >= $1 + 9300", "e19"),
        ("id between $1 - 701 and $1", "e8 e9"),
        ("id in ($1, 3300, 5500, null)", "e3 e9"),
        ("id = any (array[$1, 1]::int[])", "e0 e9"),
        ("id < any (array[$1 - 7999, 5])", "e0 e1"),
        ("id > any (array[$1 + 9298, 99999])", "e18 e19"),
        ("id = any (array_remove(array[$1], $1))", ""),
        ("id = nullif($1, 9001)", ""),
        ("id = $1 and day < $1 - 8990", "e9"),
        ("id <> $1", "all"),
        ("id <> all (array[$1])", "all"),
        ("id > all (array_remove(array[$1], $1))", "all"),
        ("id = $1 or v = 1", "all"),
        ("id + 0 = $1", "all"),
        ("id = $1::numeric", "all"),
        ("id = v + $1", "all"),
        ("id = $1 + (random() * 0)::int", "all"),
        ("v = $1", "all"),
    ] {
        assert_eq!(survivors(&mut db, condition), partitions, "{condition}");
    }
}

#[test]
fn every_supported_type_prunes() {
    let (_server, mut db) = start_events(&[]);
    db.run("create domain number as int check (value is not null)");
    for (type_, value) in [
        ("int2", "(#)::int2"),
        ("number", "(#)::int"),
        ("date", "date '2000-01-01' + (#)::int"),
        ("timestamp", "timestamp '2000-01-01' + (#) * interval '1 s'"),
        ("timestamptz", "to_timestamp(#)"),
        // Two ids share each first half, which is all that a range has of them.
        ("uuid", "(lpad(to_hex((#) / 2), 16, '0') || lpad(to_hex(#), 16, '0'))::uuid"),
    ] {
        db.run(&format!(
            "alter table e drop if exists x; alter table e add x {type_} generated always as ({}) stored;
             create index on e (x); select from e where x > {}",
            value.replace('#', "id"),
            value.replace('#', "0")
        ));
        let at = |id| value.replace('#', id);
        assert_eq!(survivors(&mut db, &format!("x = {}", at("$1"))), "e9", "{type_}");
        assert_eq!(
            survivors(&mut db, &format!("x in ({}, {})", at("$1"), at("7"))),
            "e0 e9",
            "{type_}"
        );
        assert_eq!(survivors(&mut db, &format!("x < {}", at("$1 - 7998"))), "e0 e1", "{type_}");
    }
    // These differ from a partition's only key in their second half.
    db.run(
        "alter table e alter x drop expression; truncate e19; insert into e values (19, 0, 0, 'ffffffff-0000-0000-5555-555555555555');
         select from e where x > 'ffffffff-0000-0000-0000-000000000000' and x < 'ffffffff-0000-0000-9999-999999999999'",
    );
    let between =
        "x > 'ffffffff-0000-0000-0000-000000000000' and x < 'ffffffff-0000-0000-9999-999999999999'";
    assert_eq!(survivors(&mut db, between), "e19");
    db.run("alter table e add at timestamptz default now(); create index on e (at)");
    assert_eq!(survivors(&mut db, "at < date '2100-01-01' + $1::int * 0"), "all");
}

#[test]
fn a_named_statement_is_pruned_once_it_has_settled_under_the_default_mode() {
    let (_server, mut db) = start_events(&[]);
    for sql in statements("id = $1") {
        let statement = db.client.prepare(&sql).unwrap();
        let run = |db: &mut Session, id: i64| {
            assert_eq!(db.client.query(&statement, &[&id]).unwrap().len(), 1)
        };
        (1..8).for_each(|day| run(&mut db, day * 1000 + 1));
        assert!(raised(&mut db, |db| run(db, 12_300)).ends_with("by_key_ranges=19"), "{sql}");
    }
}

#[test]
fn the_first_query_learns_the_ranges_also_of_partitions_that_it_reads_without_an_index() {
    let (server, mut db) = start_events(&[]);
    db.run(
        "create table e20 partition of e for values in (20); create table e21 partition of e for values in (21);
         create index on e20 (id); create index on e21 (id); insert into e values (21, 21001, 0); analyze e; reindex table e3",
    );
    let sql = "select id from e where id = 9001";
    assert_eq!(counted(&mut db, sql), ["9001", "not_planned=21 by_key_ranges=21"]);
    // Another connection needs neither a lock nor a relcache entry for those.
    let other = &mut server.session();
    assert_eq!(locked(other, sql), ["e9"]);
    other.expect(
        "select ident from pg_backend_memory_contexts where name = 'index info' and ident ~ '^e'",
        "e9_id",
    );

    // A side that a row has opened is closed again by the queries that it lets through.
    db.run("insert into e values (20, 20001, 0)");
    assert_eq!(locked(other, sql), ["e20", "e9"]);
    (0..100).for_each(|_| other.run(sql));
    assert_eq!(locked(other, sql), ["e9"]);
}

#[test]
fn sub_partitions_are_pruned_whatever_their_columns_order() {
    let (server, mut db) = start_events(&[]);
    db.run(
        "create table top (v int, day int, gone int, id bigint) partition by range (v); alter table top drop gone;
         alter table top attach partition e for values from (0) to (9);
         create table t1 partition of top for values from (9) to (10) partition by list (day);
         create table t2 (id bigint, v int, day int); create table t3 (day int, v int, id bigint);
         alter table t1 attach partition t2 for values in (2); alter table t1 attach partition t3 for values in (3);
         insert into top select 9, day, day * 100000 + i from generate_series(2, 3) day, generate_series(1, 300) i;
         create index on t1 (id); analyze top; select from top where id > 0",
    );
    // A partitioned partition is locked, so that it gets no other partition unseen.
    for (id, partitions) in [(9001, &["e9", "t1"][..]), (300_001, &["t1", "t3"]), (-1, &["t1"])] {
        let sql = format!("select id from top where id = {id}");
        let ids = if id > 0 { id.to_string() } else { String::new() };
        assert_eq!(locked_by(&mut server.session(), |db| db.expect(&sql, &ids)), partitions);

        db.run(&format!("deallocate all; prepare q as {sql}; execute q"));
        db.expect("execute q", &ids);
        let leaves = partitions.iter().copied().filter(|&name| name != "t1");
        assert_eq!(started(&mut db, "execute q"), leaves.collect::<Vec<_>>());
    }
    assert!(!db.ask("explain (verbose) update top set id = 1 where id = 9001").contains("t2"));

    db.run("create table t4 partition of t1 default; create index on t4 (id); select from top where id > 0");
    assert_eq!(locked(&mut db, "select from top where id = 9001"), ["e9", "t1", "t4"]);
}

#[test]
fn a_transaction_sees_its_own_changes() {
    let (server, _db) = start_events(&[]);
    for way in [Way::SIMPLE, Way::PREPARED] {
        let (mut db, run) = way.prepare(&server, "", "select id from e where id = 9001");
        for change in ["select", "truncate e3", "reindex table e3", "drop index e3_id"] {
            db.run(LEARN);
            (0..2).for_each(|_| drop(run(&mut db)));
            db.run(&format!(
                "begin; savepoint before; {change}; insert into e values (3, 9001, 0)"
            ));
            assert_eq!(run(&mut db), "9001\n9001", "{way:?}: {change}");
            db.run("rollback to before");
            assert_eq!(run(&mut db), "9001", "{way:?}: {change}");
            db.expect("select id from e where id = 3001; rollback", "3001");
            db.run("vacuum (index_cleanup on) e3");
        }
    }
}

#[test]
fn a_cursor_can_still_be_updated_where_current_of() {
    let (_server, mut db) = start_events(&[]);
    for (name, locking) in [("plain", ""), ("marked", "for update")] {
        db.run(&format!(
            "create function {name}(wanted int8, fetches int) returns setof int8 language plpgsql as $$
             declare c cursor for select from e where id = wanted {locking};
             begin
                 open c; for n in 1..fetches loop move c; end loop;
                 return query update e set v = 1 where current of c returning id;
                 close c;
             end $$"
        ));
        for _ in 0..8 {
            db.expect(&format!("select {name}(9001, 1)"), "9001");
        }
        let counts = raised(&mut db, |db| db.expect(&format!("select {name}(3001, 1)"), "3001"));
        assert_eq!(counts, "not_started=19 by_key_ranges=19");
        for arguments in ["9001, 0", "9001, 2", "-1, 1"] {
            let answer = db.ask(&format!("select {name}({arguments})"));
            assert!(
                answer.starts_with("24000") && answer.ends_with("is not positioned on a row"),
                "{answer}"
            );
        }
    }
    db.run("create table other (v int)");
    let answer = db.ask(
        "do $$ declare c cursor for select from e where id = 9001;
         begin open c; move c; update other set v = 1 where current of c; end $$",
    );
    assert!(answer.contains("is not a simply updatable scan"), "{answer}");
}

#[test]
fn a_value_that_may_change_does_not_prune() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "set app.id = 9001; alter table e add at timestamptz;
         update e set at = now() - (19 - day) * interval '1 day'; create index on e (at)",
    );
    for (condition, counts) in [
        ("id = current_setting('app.id')::int", "stock_expression=1"),
        ("at > now() - interval '1 day' / 2", "not_planned=19 by_key_ranges=19"),
        ("at > current_timestamp - interval '12 hours'", "not_planned=19 by_key_ranges=19"),
        ("at > now() - interval '1 day -12 hours'", "stock_expression=1"),
        ("at > (now() - interval '12 hours')::text::timestamptz", "stock_expression=1"),
    ] {
        let sql = format!("select from e where {condition}");
        assert_eq!(counted(&mut db, &sql)[1], counts, "{sql}");
        assert_eq!(
            raised(&mut db, |db| drop(db.client.query(&sql, &[]).unwrap())),
            counts,
            "{sql}"
        );
    }
}

#[test]
fn ranges_do_not_prune_where_a_scan_must_be_made() {
    let (_server, mut db) = start_events(&[]);
    let sql = "select id from e where id = 9001";
    assert_eq!(locked(&mut db, &format!("set local pg_amapi.key_ranges = off; {sql}")).len(), 20);
    assert_eq!(
        locked(&mut db, &format!("set local enable_partition_pruning = off; {sql}")).len(),
        20
    );
    db.run(&format!("prepare q as {sql}; execute q; execute q"));
    for sql in [sql, "execute q"] {
        let serializable = format!("begin isolation level serializable; {sql}; commit");
        assert_eq!(counted(&mut db, &serializable), ["9001", "stock_ranges=1"]);
    }
    // Nor for a snapshot that sees what is not committed.
    let any = format!("select count_any('{sql}')");
    assert_eq!(db.counted(["prune_early.planned_again"], &any), [1]);
}

#[test]
fn a_standby_prunes_while_it_plans() {
    let (server, _db) = start_events(&[]);
    let standby = standby_of(&server, &[]);
    let outcome = counted(&mut Session::new(&standby), "select id from e where id = 9001");
    assert_eq!(outcome, ["9001", "not_planned=19 by_key_ranges=19"]);
}

#[test]
fn row_security_allows_only_what_could_be_an_index_condition() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "create role clerk; grant select on e to clerk; alter table e enable row level security;
         create policy own on e using (v = 0)",
    );
    let sql = "set local role clerk; select id from e where id = 9001::int8";
    assert_eq!(locked(&mut db, sql), ["e9"]);
    db.run("alter function int8eq not leakproof");
    assert_eq!(locked(&mut db, sql).len(), 20);
}

#[test]
fn a_parallel_plan_does_without_its_workers_only_if_little_is_left() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "set plan_cache_mode = force_generic_plan; set min_parallel_table_scan_size = 0;
         set parallel_setup_cost = 150; set parallel_tuple_cost = 0; set cpu_operator_cost = 0.1;
         set enable_indexscan = off; set enable_bitmapscan = off;
         prepare q(int8) as select count(*) from e where id < $1; execute q(0)",
    );
    assert!(db.ask("explain execute q(2)").contains("Gather"));
    assert_eq!(counted(&mut db, "execute q(2)"), ["1", "not_started=19 by_key_ranges=19"]);
    assert!(db.ask("explain analyze execute q(2)").contains("Workers Launched: 0"));
    assert_eq!(counted(&mut db, "execute q(19000)"), ["5700", "stock_parallel=1"]);
    assert!(db.ask("explain analyze execute q(19000)").contains("Workers Launched: 2"));
}

#[test]
fn a_partitioned_partition_that_has_none_yet_stays_in_the_plan() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "create table top (like e) partition by list (v); create table t1 partition of top for values in (1);
         create table t2 partition of top for values in (2) partition by list (day); create index on top (id);
         insert into top values (0, 7, 1); prepare q as select v from top where id = 7",
    );
    db.expect("execute q", "1");
    db.run("create table t3 partition of t2 default; insert into top values (0, 7, 2)");
    db.expect("execute q", "1\n2");
}

#[test]
fn a_statement_whose_first_run_prunes_nothing_is_pruned_later() {
    let (_server, mut db) = start_events(&[]);
    db.run("prepare q as select from e where id = 9001");
    db.run("begin isolation level serializable; execute q; commit; execute q");
    assert_eq!(started(&mut db, "execute q"), ["e9"]);
}

#[test]
fn three_levels_lock_no_partition_that_a_constant_prunes() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "create table top (like e) partition by list (v); create table t1 partition of top for values in (1);
         create table t2 partition of top for values in (0, 2) partition by list (v);
         create table t3 partition of t2 for values in (2) partition by list (day); create table t4 partition of t3 default;
         alter table t2 attach partition e for values in (0); create index on top (id)",
    );
    assert_eq!(locked(&mut db, "select from top where id = 9001 and v < 2"), ["e9", "t2"]);
}

#[test]
fn an_error_in_a_condition_is_raised_though_another_would_prune_everything() {
    let (_server, mut db) = start_events(&[]);
    db.run("prepare q(int) as select from e where id = -1 and id > 1 / $1; set plan_cache_mode = force_generic_plan");
    db.run("set enable_seqscan = off; execute q(1)");
    assert!(db.ask("execute q(0)").starts_with("22012"));
    db.run("set app.day = 9");
    let sql = "select from e where day > current_setting('app.day')::int + 99 and day < length(user::text::int::text)";
    assert!(db.ask(sql).starts_with("22P02"));
}

#[test]
fn a_constant_for_the_key_does_not_keep_the_rest_from_being_pruned() {
    let (_server, mut db) = start_events(&[]);
    db.run("create table top (like e) partition by list (v); alter table top attach partition e for values in (0)");
    for sql in [
        "select from top where v = 0 and id = 9001",
        "select from e where day > 3 and id = 9001",
        "select from e where v = 0 and id = 9001",
        "select from e where day = 9 and exists (select from e where id = 9001)",
        "with w as (select from e where id = 9001) select from e, w where day = 9",
    ] {
        assert_eq!(locked(&mut db, sql), ["e9"], "{sql}");
    }
}
