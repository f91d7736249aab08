//! Which searches are skipped.

use super::{range_of, skipping, start};
use crate::lazy_scans::only;

#[test]
fn each_operator_skips_up_to_the_very_ends_in_each_kind_of_scan() {
    let (_server, mut db) = start();
    for (kind, columns, node) in [
        ("indexscan", "count(v)", "Index Scan"),
        ("indexscan", "count(id)", "Index Only Scan"),
        ("bitmapscan", "count(v)", "Bitmap Index Scan"),
    ] {
        for lazy in [true, false] {
            db.run(&format!("{} set pg_amapi.lazy_scans = {lazy}", only(kind)));
            for (condition, rows, skipped) in [
                ("id = 10001", 1, 3),
                ("id = 11000::int8", 1, 3),
                ("id = 10000::int2", 0, 4),
                ("11001 = id", 0, 4),
                ("id < 10001", 1000, 3),
                ("id <= 10001", 1001, 2),
                ("id > 21000", 1000, 3),
                ("id >= 21000", 1001, 2),
                ("id between 1000 and 10001", 2, 2),
                ("id between 1001 and 10000", 0, 4),
                ("id in (5, 30005)", 2, 2),
                ("id = any ('{5000, null, 15000}'::int2[])", 0, 4),
                ("id < any ('{2, 10001}')", 1000, 3),
                ("id in (5, 30005) and id > 20000", 1, 3),
                ("id = 5 and id is not null", 1, 3),
                ("id = (select 20005)", 1, 3),
            ] {
                let sql = format!("select {columns} from t where {condition}");
                assert!(db.ask(&format!("explain {sql}")).contains(node), "{sql}");
                assert_eq!(skipping(&mut db, &sql), (rows.to_string(), skipped), "{node}: {sql}");
            }
        }
    }
}

#[test]
fn each_type_has_its_range_in_each_order() {
    let (_server, mut db) = start();
    db.run("set timezone = 'UTC'");
    let uuid = |n: u8| format!("{n:02x}000000-0000-0000-0000-000000000000");
    for (type_, values) in [
        ("int2", ["-32768", "-1", "0", "32767"].map(String::from)),
        ("int4", ["-2147483648", "-1", "0", "2147483647"].map(String::from)),
        ("int8", ["-9223372036854775807", "-1", "0", "9223372036854775806"].map(String::from)),
        ("date", ["-infinity", "1999-12-31", "2000-01-01", "infinity"].map(String::from)),
        ("timestamp", ["1900", "1999", "2000", "9999"].map(|it| format!("{it}-01-01 00:00:00"))),
        (
            "timestamptz",
            ["1900", "1999", "2000", "9999"].map(|it| format!("{it}-01-01 00:00:00+00")),
        ),
        ("uuid", [1, 0x7f, 0x80, 0xff].map(uuid)),
    ] {
        let [a, b, c, d] = &values;
        for order in ["", "desc", "nulls first", "desc nulls last"] {
            db.run(&format!(
                "create table p (x {type_}); create table p1 () inherits (p); create table p2 () inherits (p);
                 insert into p1 values ('{a}'), ('{b}'); insert into p2 values ('{c}'), ('{d}');
                 insert into p1 select null from generate_series(1, 20000);
                 create index on p1 (x {order}) with (deduplicate_items = off); create index on p2 (x {order})"
            ));
            for value in &values {
                let sql = format!("select x from p where x = '{value}'");
                assert_eq!(skipping(&mut db, &sql), (value.clone(), 1), "{type_} {order}");
            }
            let greatest = b.replace("0000-000000000000", "ffff-ffffffffffff");
            assert_eq!(range_of(&mut db, "p1"), format!("{a}|{greatest}"));
            db.expect("select count(*) from p where x is null", "20000");
            db.run("drop table p cascade");
        }
    }
}

#[test]
fn uuids_that_begin_alike_are_searched_for() {
    let (_server, mut db) = start();
    let [low, middle, high] =
        [1, 5, 9].map(|n| format!("'01000000-0000-7000-8000-00000000000{n}'"));
    db.run(&format!(
        "create table p (x uuid); create table p1 () inherits (p); create index on p1 (x); insert into p1 values ({middle})"
    ));
    for condition in [format!("> {low}"), format!("< {high}"), format!("in ({low}, {middle})")] {
        db.expect(&format!("select count(*) from p where x {condition}"), "1");
    }
    assert_eq!(db.counter("key_ranges.searched"), 3);
}

#[test]
fn each_statement_skips_with_parameters_and_on_every_rescan() {
    let (server, mut db) = start();
    let ids = "(values (5), (10005), (5000), (30005), (6), (20005)) w (id)";
    for lazy in [true, false] {
        db.run(&format!(
            "set pg_amapi.lazy_scans = {lazy}; set plan_cache_mode = force_generic_plan; set enable_hashjoin = off;
             set enable_mergejoin = off; set enable_material = off; set enable_memoize = off;
             deallocate all; prepare one (int) as select k from t where id = $1;
             prepare many (int8[]) as select k from t where id = any ($1)"
        ));
        for (sql, answer, skipped) in [
            ("execute one (20005)", "2", 3),
            ("execute one (null)", "", 0),
            ("execute many ('{5, 30005}')", "0\n3", 2),
            ("execute many ('{}')", "", 0),
            ("update t set v = 1 where id = 20005 returning k", "2", 3),
            ("delete from t where id = 20006 returning k", "2", 3),
            ("select k from t where id = 20005 for update", "2", 3),
            (&format!("select count(*) from {ids} join t using (id)"), "5", 19),
            (&format!("select count((select v from t where id = w.id)) from {ids}"), "5", 19),
            (
                &format!(
                    "merge into t using {ids} on t.id = w.id when matched then update set v = 2"
                ),
                "",
                19,
            ),
        ] {
            db.run("begin");
            assert_eq!(skipping(&mut db, sql), (answer.into(), skipped), "{sql}");
            db.run("rollback");
        }
    }
    let new = &mut server.session();
    assert_eq!(
        new.counted(["key_ranges.skipped", "key_ranges.measured"], "select from t where id = 5"),
        [3, 0]
    );
}

#[test]
fn a_partitions_own_partial_or_expression_index_has_a_range_too() {
    let (_server, mut db) = start();
    db.run("create unique index on t1 ((id + 1), v); create index on t2 ((id + 1)) where v = 0");
    let sql = "select k from t where id + 1 = 20002 and v = 0";
    assert_eq!(skipping(&mut db, sql), ("2".into(), 1));
    assert_eq!([range_of(&mut db, "t1"), range_of(&mut db, "t2")], ["10002|11001", "20002|21001"]);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "searches anyway")]
fn a_skipped_search_counts_as_a_scan_and_reads_no_page() {
    let (_server, mut db) = start();
    db.run("select from t where id = 5; select pg_stat_force_next_flush()");
    db.expect(
        "begin; select k from t where id = 5;
         select pg_stat_get_xact_numscans(i), pg_stat_get_xact_blocks_fetched(i) from cast('t2_id_idx' as regclass) i",
        "0\n1|0",
    );
}

#[test]
fn a_list_with_values_on_both_sides_counts_a_search_for_each_end_that_is_a_page_of_its_own() {
    let (_server, mut db) = start();
    db.run("delete from t2 where id > 20010; create table new as table t2; truncate t2; insert into t2 table new");
    for is_on in [false, true] {
        db.run(&format!("set pg_amapi.key_ranges = {is_on}"));
        for (list, expected) in [("5, 30005", "2 2 1 1"), ("5000, 6000", "1 1 1 1")] {
            let plan = db.ask(&format!("explain (analyze) select from t where id in ({list})"));
            let counts: Vec<_> =
                plan.lines().filter_map(|it| it.trim().strip_prefix("Index Searches: ")).collect();
            assert_eq!(counts.join(" "), expected, "{plan}");
        }
    }
    assert_eq!(db.counter("key_ranges.skipped"), 6);
}

#[test]
fn explain_counts_them_for_each_scan_and_in_all() {
    let (_server, mut db) = start();
    for kind in ["indexscan", "bitmapscan"] {
        db.run(&only(kind));
        let sql =
            "select (select count(v) from t where id = i) from unnest('{5, 6, 10005}'::int[]) i";
        let plan = db.ask(&format!("explain (analyze, pg_amapi) {sql}"));
        let lines: Vec<_> =
            plan.lines().map(str::trim).filter(|it| it.contains("Searches Skipped")).collect();
        let each = [1, 2, 3, 3].map(|count| format!("Index Searches Skipped: {count}"));
        assert_eq!(lines, [&["Total Searches Skipped: 9".into()], &each[..]].concat(), "{plan}");
        assert_eq!(plan.matches("Index Searches: 3").count(), 4, "{plan}");
        assert!(!db.ask(&format!("explain (analyze) {sql}")).contains("Skipped"));
    }
}

#[test]
fn a_cursor_turns_round_and_a_merge_join_restores_its_mark() {
    let (_server, mut db) = start();
    db.expect(
        "begin; declare c scroll cursor for select id from t where id in (1000, 30001);
         fetch all c; fetch backward all c; fetch all c; commit",
        "1000\n30001\n30001\n1000\n1000\n30001",
    );
    db.run("set enable_hashjoin = off; set enable_nestloop = off; set enable_material = off; set enable_sort = off");
    let sql =
        "select count(*) from t a join t b using (id) where a.k = 0 and b.k = 1 and b.id < 500";
    assert!(db.ask(&format!("explain {sql}")).contains("Merge Join"));
    assert_eq!(skipping(&mut db, sql), ("0".into(), 1));
}

#[test]
fn keys_that_contradict_each_other_count_no_search() {
    let (_server, mut db) = start();
    db.run("drop index t_id_idx; create index on t (id, v); set enable_hashjoin = off; set enable_mergejoin = off");
    for lazy in [true, false] {
        for (condition, searches) in [
            ("t.v = o.nothing", 0),
            ("t.id > 95000", 0),
            ("t.id > 4", 4),
            ("t.id > 5", 0),
            ("t.v is null", 4),
            ("t.id <= 5::int2 and t.v = o.id and t.v >= 5", 4),
            ("t.v = o.id and t.v < 5", 0),
            ("t.id = any (array[o.id + 1, 7])", 0),
            ("t.v = any (array[o.nothing])", 0),
            ("t.v = any (array[o.nothing, 0])", 4),
        ] {
            let sql = format!(
                "explain (analyze) select from (select 5 id, null::int \"nothing\" offset 0) o,
                     lateral (select from t where t.id = o.id and {condition} offset 0) t"
            );
            for is_on in [false, true] {
                db.run(&format!(
                    "set pg_amapi.lazy_scans = {lazy}; set pg_amapi.key_ranges = {is_on}"
                ));
                let (plan, skipped) = skipping(&mut db, &sql);
                assert_eq!(plan.matches("Index Searches: 1").count(), searches, "{plan}");
                assert!(skipped >= 3 || !is_on, "{skipped}: {plan}");
            }
        }
    }
}
