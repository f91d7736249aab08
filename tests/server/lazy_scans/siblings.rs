//! What siblings share, and what they must not.

use super::{TABLE, alike, answers, borrowing, only};
use crate::harness::{Build, Server, Session};

#[test]
fn explaining_a_cached_plan_locks_no_index() {
    let results = alike(&[], |_, db| {
        db.run("prepare q as select * from t where a = 1500; execute q");
        db.run("begin; explain execute q");
        let locks =
            "select count(*) from pg_locks where relation::regclass::text like 't%\\_a\\_idx'";
        answers(db, &[locks, "execute q", locks])
    });
    assert_eq!([&results[0], &results[2]], ["0", "20"]);
}

#[test]
fn a_sibling_may_have_an_initplan_of_its_own() {
    let results = alike(&[], |server, db| {
        // The planner keeps the InitPlan, though it has simplified away its use.
        let both = "(select a from t4 where a = 450 offset 0)
            union all (with c as materialized (select 1)
                       select a from t4 where a = 450 and (true or k in (table c)) offset 0)";
        db.run("select from t where a = 0");
        let explain = "explain (analyze, costs off, timing off, summary off, buffers off)";
        vec![borrowing(server, db, both, 0), db.ask(&format!("{explain} {both}"))]
    });
    assert!(results[0] == "450\n450" && results[1].contains("CTE c"), "{results:?}");
}

#[test]
fn keys_are_copied_only_for_the_same_column_of_the_same_operator_family() {
    let results = alike(&[], |server, db| {
        db.run(
            "create index on t1 (b, k); create index on t2 (k, b);
             create index on t3 (b); create index on t4 using hash (b);
             create function backward(int, int) returns int immutable return btint4cmp($2, $1);
             create operator class backward for type int using btree as operator 1 >, operator 2 >=,
                 operator 3 =, operator 4 <=, operator 5 <, function 1 backward(int, int);
             create index on t5 (b backward)",
        );
        let mut both = |tables: [u8; 2], condition| {
            let [first, second] = tables.map(|n| format!("select s from t{n} where {condition}"));
            borrowing(
                server,
                db,
                &format!("select count(s) from ({first} union all {second}) u"),
                1,
            )
        };
        vec![both([1, 2], "b = 3"), both([3, 4], "b = 3"), both([3, 5], "b < 1")]
    });
    assert_eq!(results, ["29", "28", "29"]);
}

#[test]
fn a_scan_with_an_ordering_operator_lends_nothing() {
    let results = alike(&["plan_cache_mode=force_generic_plan"], |server, db| {
        db.run(
            "create table p as select point(i, 0) p, i from generate_series(1, 9) i; create index on p using gist (p);
             prepare q(box, point) as (select p, p <-> $2 from p where p <@ $1 order by 2 offset 0)
                 union all (select p, p <-> $2 from p where p <@ $1 offset 0);
             select from t where a = 0",
        );
        vec![borrowing(server, db, "execute q('2, 1, 3, -1', '9, 0')", 0)]
    });
    assert_eq!(results[0].lines().count(), 4);
}

#[test]
fn under_a_merge_each_sibling_has_its_own_row() {
    let results = alike(&["enable_sort=off"], |server, db| {
        db.run("create index on t (b, k); create index on t (b) include (a)");
        pass_for_contrib(server, db, "buffered_text(int) returns text");
        let targets = [
            "*",
            "s, k",
            "a",
            "k + 1, s || '!'",
            "buffered_text(k)",
            "tableoid::regclass, ctid",
            "1, k",
        ];
        let sql = |target| format!("select {target} from t where b > 5 and a % 50 = 0 order by b");
        targets.map(|target| borrowing(server, db, &sql(target), 19)).into()
    });
    assert_eq!(results[4].lines().count(), 5);
    assert!(results[1].contains("row 300|300") && results[1].contains("row 1700|1700"));
}

#[test]
fn sub_partitions_borrow_from_their_cousins() {
    let results = alike(&["enable_sort=off"], |server, db| {
        db.run(
            "create table u (k int, h int, s text) partition by range (k);
             do $$ begin for n in 0..3 loop
                 execute format('create table u%s partition of u for values from (%s) to (%s) partition by hash (h)', n, n * 5, n * 5 + 5);
                 for m in 0..2 loop
                     execute format('create table u%s_%s partition of u%1$s for values with (modulus 3, remainder %2$s)', n, m);
                 end loop;
             end loop; end $$;
             insert into u select i, i, 's' || i from generate_series(0, 19) i; create index on u (k); analyze u",
        );
        // The last has an Append under a MergeAppend.
        let queries = [
            ("select s from u order by k", 11),
            ("select s || h from u order by k", 11),
            ("select s from u where k > 2", 11),
            (
                "(select k, s from u order by k) union all (select k, s from u order by k) order by k",
                23,
            ),
        ];
        assert!(db.ask(&format!("explain {}", queries[0].0)).matches("Merge Append").count() == 4);
        queries.map(|(sql, borrowers)| borrowing(server, db, sql, borrowers)).into()
    });
    assert!(
        results[0].starts_with("s0\ns1\ns2\ns3\n") && results[3].starts_with("0|s0\n0|s0\n1|s1\n")
    );
}

#[test]
fn appends_under_a_merge_do_not_share_a_row() {
    let results = alike(&["enable_sort=off"], |server, db| {
        for (table, first) in [("even", 0), ("odd", 1)] {
            db.run(&format!(
                "create table {table} (k int primary key, unread int, s text) partition by range (k);
                 create table {table}0 partition of {table} for values from (0) to (4);
                 create table {table}1 partition of {table} for values from (4) to (8);
                 insert into {table} select i, 0, 's' || i from generate_series({first}, 7, 2) i"
            ));
        }
        let sql = "(select k, s from even order by k) union all (select k, s from odd order by k) order by k";
        assert_eq!(db.ask(&format!("explain {sql}")).matches(">  Append").count(), 2);
        vec![borrowing(server, db, sql, 3)]
    });
    assert_eq!(results[0], (0..8).map(|k| format!("{k}|s{k}")).collect::<Vec<_>>().join("\n"));
}

#[test]
fn an_append_below_another_kind_of_node_borrows_from_no_outer_scan() {
    alike(&[], |server, db| {
        let count = "select count(*) from t where a = 0";
        let sql = format!("({count} union all {count} offset 0) union all select 1");
        assert!(db.ask(&format!("explain {sql}")).lines().nth(1).unwrap().contains(">  Append"));
        vec![borrowing(server, db, &sql, 38)]
    });
}

#[test]
fn every_kind_of_scan_borrows_for_every_command() {
    let results = alike(&[], |server, db| {
        let mut results = Vec::new();
        for kind in ["indexscan", "bitmapscan", "seqscan"] {
            db.run(&format!("begin; {}", only(kind)));
            for sql in [
                "select k, b from t where a = 1500 and b > 0",
                "update t set b = -b where a in (250, 1500) returning b",
                "delete from t where a in (350, 1600) returning s",
                "merge into t using (values (450)) v(x) on a = x when matched then delete returning s",
            ] {
                results.push(borrowing(server, db, sql, 19));
            }
            db.run("rollback");
        }
        results
    });
    assert_eq!(results[..4], ["1500|2", "-5\n-2", "row 350\nrow 1600", "row 450"]);
}

#[test]
fn a_table_with_other_columns_is_a_model_of_its_own() {
    let results = alike(&[], |server, db| {
        db.run(
            "create table other (s text, b int, a int, k int);
             alter table t attach partition other for values from (-200) to (-100);
             create table other2 (s text, b int, a int, k int);
             alter table t attach partition other2 for values from (2000) to (2100);
             insert into t values (-150, 7, 1, 'before'), (2050, 7, 2, 'after');
             create table plain (a int); insert into plain values (1);
             create table late (); insert into late default values; alter table late add a int default 2;
             create table later (); insert into later default values; alter table later add a int default 3;
             create table more (a int, b int); insert into more values (4, 5)",
        );
        let mut results = vec![borrowing(server, db, "select * from t where a = 7", 20)];
        db.run(&only("seqscan"));
        // Stock returns a row as it is read only if it has just those columns, and stores them all.
        for (tables, borrowers) in [
            (["plain", "late"], 0),
            (["late", "later"], 1),
            (["plain", "more"], 0),
            (["more", "plain"], 0),
        ] {
            let [first, second] = tables.map(|table| format!("select a from {table}"));
            results.push(borrowing(server, db, &format!("{first} union all {second}"), borrowers));
        }
        results
    });
    assert_eq!(
        results,
        ["-150|7|1|before\n7|7|0|row 7\n2050|7|2|after", "1\n2", "2\n3", "1\n4", "4\n1"]
    );
}

#[test]
fn a_column_whose_type_has_changed_since_planning_is_refused() {
    let results = alike(&["plan_cache_mode=force_generic_plan"], |_, db| {
        // A rule's statements are planned together, and the first may alter a table of the second.
        db.run(
            "create table x (s text, n int, m int); create table y () inherits (x); insert into x values ('x');
             insert into y values ('y'); create table go (really bool); create table log (s text);
             create function retype() returns void language sql as
                 'alter table y no inherit x; alter table y alter s type int using 7';
             create rule a as on insert to go do instead select retype() where new.really;
             create rule b as on insert to go do instead insert into log select upper(s) from x;
             prepare q(bool) as insert into go values ($1)",
        );
        answers(db, &["insert into go values (true)", "execute q(false)", "execute q(true)"])
    });
    assert_eq!([&results[0], &results[2]], ["42804: attribute 1 of type y has wrong type"; 2]);
}

#[test]
fn a_cached_plan_remembers_only_those_that_are_twins() {
    let results = alike(&["plan_cache_mode=force_generic_plan"], |server, db| {
        db.run(
            "create index on t (b); drop index t_a_idx; create index on t1 (a); create index on t2 using hash (a);
             prepare pruned(int) as select count(s) from t where b = 3 and k >= $1 and k < $1 + 300;
             prepare kinds as select s from t1 where a = 250 union all select s from t2 where a = 250;
             prepare two as select s from t1 where a = 150 union all select s from t1 where a = 151
                 union all select s from t1 where a = 150 union all select s from t1 where a = 151;
             create table go (); create table log (k int);
             create rule a as on insert to go do instead insert into log
                 select k from t1 where a = 150 union all select k from t1 where a = 150;
             create rule b as on insert to go do instead insert into log
                 select k from t1 where a = 151 union all select k from t1 where a = 152;
             prepare rules as insert into go default values",
        );
        let runs = [
            ("pruned(500)", 2),
            ("pruned(400)", 2),
            ("pruned(600)", 2),
            ("kinds", 1),
            ("two", 2),
            ("rules", 1),
        ];
        let mut results: Vec<_> = [runs; 2]
            .as_flattened()
            .iter()
            .map(|(call, borrowers)| borrowing(server, db, &format!("execute {call}"), *borrowers))
            .collect();
        results.push(db.ask("select sum(k) from log"));
        results
    });
    assert_eq!(results[..6], results[6..12]);
    assert_eq!([&results[3], &results[12]], ["row 250", "1206"]);
}

#[test]
fn siblings_are_one_call_site_unless_the_function_is_volatile() {
    for build in Build::BOTH {
        let server = build.start();
        server.session().run(TABLE);
        let db = &mut server.session();
        let calls = "select count_calls(b) from t where a in (50, 150, 151, 250)";
        let filtered = "select a from t where a in (50, 150, 151, 250) and count_calls(b) = 1";
        db.expect(calls, "1\n1\n2\n1");
        db.expect(filtered, "50\n150\n250");
        db.run("alter function count_calls stable");
        db.expect(calls, "1\n1\n2\n1");
        // docs/compatibility.md has this difference.
        pass_for_contrib(&server, db, "count_calls(int) returns int");
        db.expect(calls, server.pick("1\n1\n2\n1", "1\n2\n3\n4"));
    }
}

/// Has a stable function of `wrapper.c` come from a library with a contrib module's name, so that scans share its calls.
fn pass_for_contrib(server: &Server, db: &mut Session, signature: &str) {
    server.write("seg.so", std::fs::read(server.dir().join("wrapper.so")).unwrap()).unwrap();
    db.run(&format!("create or replace function {signature} as 'seg' language c stable"));
}
