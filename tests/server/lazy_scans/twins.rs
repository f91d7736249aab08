//! A scan borrows from one with the same expressions, and never from one that differs in any way.

use super::{alike, borrowing};

/// Pairs of expressions that differ in one thing.
const NEAR_TWINS: &[(&str, &str)] = &[
    ("b", "k"),
    ("b", "b + 0"),
    ("tableoid", "ctid"),
    ("b + 1", "b + 2"),
    ("b + 1", "b - 1"),
    ("coalesce(nullif(b, b), 0)", "coalesce(nullif(b, b), k)"),
    ("array[b, 0]", "array[b, null]"),
    ("array[b, 0]", "array[b, 0, 0]"),
    ("concat(b, 1)", "concat(b, true)"),
    ("s || 'x'", "s || 'y'"),
    ("s < 'S' collate \"C\"", "s < 'S' collate \"und-x-icu\""),
    ("abs(b - 3)", "int4um(b - 3)"),
    ("upper(s || 'é' collate \"C\")", "upper(s || 'é' collate \"und-x-icu\")"),
    ("int4larger(b, 1)", "int4larger(1, b)"),
    ("concat(array[s])", "concat(variadic array[s])"),
    ("pg_typeof(c::text)", "pg_typeof(c::varchar)"),
    ("b is distinct from 3", "b = 3"),
    ("b = any ('{3, 5}')", "b = all ('{3, 5}')"),
    ("b < any ('{3, 5}')", "b > any ('{3, 5}')"),
    ("s < any ('{S}'::text[] collate \"C\")", "s < any ('{S}'::text[] collate \"und-x-icu\")"),
    ("b + $1", "b + $2"),
    ("b > 3 and k > 0", "b > 3 or k > 0"),
    ("s is null", "s is not null"),
    ("p is null", "p is not distinct from null"),
    ("b > 3 is true", "b > 3 is not true"),
    ("pg_typeof(s::varchar)", "pg_typeof(s::bpchar)"),
    ("b::text::int2", "b::text::int8"),
    ("b::positive", "b::negative"),
    ("array[b]::text[]", "array[k]::text[]"),
    ("(array[b] || k)::int8[]", "(array[b] || k)::float8[]"),
    ("case b when 3 then 1 end", "case k when 3 then 1 end"),
    ("case when b > 3 then 1 end", "case when b > 4 then 1 end"),
    ("case when b > 3 then 1 end", "case when b > 3 then 2 end"),
    ("case when b > 9 then 1 end", "case when b > 9 then 1 else 2 end"),
    ("greatest(b, 4)", "least(b, 4)"),
    ("least(s, 'S' collate \"C\")", "least(s, 'S' collate \"und-x-icu\")"),
    ("row(b, k)", "row(k, b)"),
    ("row(s collate \"C\")", "row(s collate \"POSIX\")"),
    ("row(b, 'x' collate \"C\")", "row(b, 'x' collate \"POSIX\")"),
    ("row(b, 'x'::varchar(3))", "row(b, 'x'::varchar(4))"),
    ("row(b::text collate \"C\")", "row(b::text collate \"POSIX\")"),
    ("pg_typeof(row(b, k)::pair)", "pg_typeof(row(b, k)::couple)"),
    ("to_json((select r from (select b x) r))", "to_json((select r from (select b y) r))"),
    ("(p).x", "(p).y"),
    ("(b, k) < (3, 0)", "(b, k) > (3, 0)"),
    ("(b, k) < (3, 0)", "(b, k) < (6, 0)"),
    ("(s, k) < ('S' collate \"C\", 0)", "(s, k) < ('S' collate \"und-x-icu\", 0)"),
    ("(array[b, k])[1]", "(array[b, k])[2]"),
    ("(array[b, k])[1:2]", "(array[b, k])[2:2]"),
    ("(array[b, k])[1]", "(array[k, b])[1]"),
    ("j['x']", "j['y']"),
    ("current_user", "current_schema"),
    ("pg_column_size(localtime(0))", "pg_column_size(localtime(1))"),
    ("j is json object", "j is json array"),
    ("j::text is json", "j::text is json with unique keys"),
    ("json_object('x': nullif(b, b))", "json_object('x': nullif(b, b) absent on null)"),
    ("json_object('x': b)", "json_object('x': b returning jsonb)"),
    ("json_object('x': b)", "json_object('x': b with unique keys)"),
    ("json_array('x', s null on null)", "json_object('x': s)"),
    ("json_value(j, '$.x')", "json_value(j, '$.y')"),
    ("json_value(j, '$.x' returning int)", "json_value(j, '$.x' returning int8)"),
    ("json_value(j, '$.z' default 'p' on empty)", "json_value(j, '$.z' default 'q' on empty)"),
    ("json_value(j, '$' default 'p' on error)", "json_value(j, '$' default 'q' on error)"),
    ("json_value(j, '$v' passing b as v, k as w)", "json_value(j, '$v' passing b as w, k as v)"),
    ("json_value(j, '$v' passing b as v)", "json_value(j, '$v' passing k as v)"),
    ("json_query(j, '$.x')", "json_query(j, '$.x' with wrapper)"),
    ("json_query(j, '$.y' returning text)", "json_query(j, '$.y' returning text omit quotes)"),
    ("json_query(j, '$.y' returning text)", "json_value(j, '$.y')"),
];

const SETUP: &str = "
    create type pair as (x int, y int); create type couple as (x int, y int);
    create domain positive as int check (value > 0); create domain negative as int check (value < 0);
    alter table t add c char(3), add p pair, add j jsonb;
    update t set c = b, p = row(b, null), j = jsonb_build_object('x', b, 'y', s) where k between 100 and 299";

fn pair(first: &str, second: &str) -> String {
    let branch =
        |table, value| format!("select ({value})::text from {table} where a in (150, 250)");
    let both = format!("{} union all {}", branch("t1", first), branch("t2", second));
    format!("deallocate all; prepare q(int, int) as {both}; execute q(1, 2)")
}

#[test]
fn expressions_must_be_the_same_in_every_way() {
    let results = alike(&["plan_cache_mode=force_generic_plan"], |server, db| {
        db.run(SETUP);
        let each = |&(first, second): &(&str, &str)| {
            let same =
                borrowing(server, db, &pair(first, first), u64::from(!first.contains("select")));
            assert_eq!(same.lines().count(), 2, "{first}: {same}");
            [same, borrowing(server, db, &pair(first, second), 0)]
        };
        NEAR_TWINS.iter().flat_map(each).collect()
    });
    assert_eq!(results[..2], ["3\n5", "3\n250"]);
}

#[test]
fn each_part_of_a_scan_must_be_the_same() {
    let results = alike(&[], |server, db| {
        db.run(
            "create table x as select i a, i b from generate_series(1, 9) i; create index on x (a) include (b);
             create table y as select i a, i::text b from generate_series(1, 9) i; create index on y (a) include (b);
             select from t where a = 0",
        );
        [
            ("s from t1 where a = 150 and b > 0", "s from t1 where a = 150 and b < 0"),
            ("s from t1 where a = 150", "s from t1 where a = 151"),
            ("s from t1 where a > 198", "s from t1 where a > 198 and b < 0"),
            ("pg_typeof(b) from x where a = 1", "pg_typeof(b) from y where a = 1"),
            ("a from x where a = 1", "a from t0 where a = 1"),
            ("a from t0 where a = 1", "k from t0 where a = 1"),
        ]
        .map(|(first, second)| {
            borrowing(server, db, &format!("select {first} union all select {second}"), 0)
        })
        .into()
    });
    assert_eq!(
        results,
        ["row 150", "row 150\nrow 151", "row 199", "integer\ntext", "1\n1", "1\n1"]
    );
}

#[test]
fn a_scan_borrows_only_from_one_of_its_kind() {
    let results = alike(&["enable_sort=off"], |server, db| {
        db.run("create table unindexed as table t1; select from t where a = 0");
        let sql = "(select a, s from t1 order by a offset 0) union all select a, s from unindexed";
        vec![borrowing(server, db, sql, 0)]
    });
    assert_eq!(results[0].lines().count(), 200);
}

#[test]
fn a_long_constant_is_compared_only_if_siblings_share_it() {
    alike(&[], |server, db| {
        let each = |(length, cached, borrowers)| {
            let sql = format!("select k from t where a = 1500 and s <> '{}'", "x".repeat(length));
            // A cached plan is a copy, in which each child has its own.
            let sql =
                if cached { format!("deallocate all; prepare q as {sql}; execute q") } else { sql };
            borrowing(server, db, &sql, borrowers)
        };
        [(16_000, true, 19), (17_000, true, 0), (17_000, false, 19)].map(each).into()
    });
}
