//! Random searches between random changes give stock's rows and stock's counts of scans.

use fastrand::Rng;

use crate::harness::{Build, Session, scale, seed};
use crate::lazy_scans::only;

const PARTITIONS: i32 = 5;
/// Each type, and its value for a small number `#`, in the same order. Four uuids share a key.
const TYPES: [(&str, &str); 8] = [
    ("int2", "(#)::int2"),
    ("int4", "(#)"),
    ("int8", "(#)::int8"),
    ("number", "(#)"),
    ("date", "(date '2000-01-01' + (#))"),
    ("timestamp", "(timestamp '2000-01-01' + (#) * interval '1 day')"),
    ("timestamptz", "(timestamptz '2000-01-01' + (#) * interval '1 day')"),
    (
        "uuid",
        "(lpad(to_hex(((#) + 1000) / 4), 16, '7') || lpad(to_hex((#) + 1000), 16, '0'))::uuid",
    ),
];
const INDEXES: [&str; 8] = [
    "(x)",
    "(x desc)",
    "(x nulls first)",
    "(x desc nulls last, y)",
    "(x, y desc) with (fillfactor = 10)",
    "(x) include (y) with (deduplicate_items = off, fillfactor = 10)",
    "(y, x)",
    "(x) where y < 3",
];
const SCANS: &str =
    "select relname, pg_stat_get_xact_numscans(oid), pg_stat_get_xact_tuples_returned(oid)
    from pg_class where relname ~ '^p[0-9]' order by 1";

/// Partition `k` starts with the numbers from `100 * k - 200` to 59 more.
fn schema(random: &mut Rng, (type_, value): (&str, &str)) -> String {
    let is_inherited = random.bool();
    let by = if is_inherited { "" } else { "partition by list (k)" };
    let mut sql =
        format!("drop table if exists p cascade; create table p (k int, x {type_}, y int) {by};");
    for k in 0..PARTITIONS {
        let child = match is_inherited {
            true => "() inherits (p)".into(),
            false => format!("partition of p for values in ({k})"),
        };
        let [rows, nulls] = [[0, 60, 60, 900], [0, 0, 3, 900]].map(|it| random.choice(it).unwrap());
        let x = value.replace('#', &format!("{} + i % 60", 100 * k - 200));
        sql += &format!(
            "create table p{k} {child}; create index on p{k} {};
             insert into p{k} select {k}, case when i <= {rows} then {x} end, i % 5 from generate_series(1, {rows} + {nulls}) i;",
            random.choice(INDEXES).unwrap()
        );
    }
    sql + "analyze"
}

/// Mostly at or next to an end of a partition's first range.
fn number(random: &mut Rng) -> i32 {
    let offset = random.choice([0, 59, 59, 0, 30, 80]).unwrap() + random.i32(-1..=1);
    100 * random.i32(0..PARTITIONS) - 200 + offset
}

fn operand(random: &mut Rng, value: &str) -> String {
    let other_type = match value {
        _ if random.u8(..4) > 0 || value.contains("uuid") => value,
        _ if value.contains("2000") => TYPES[random.usize(4..7)].1,
        _ => TYPES[random.usize(..3)].1,
    };
    let number = match random.u8(..12) {
        0 => "(select null::int)".into(),
        1..4 => format!("(select {})", number(random)),
        4..7 => format!("{} + n", number(random)),
        _ => number(random).to_string(),
    };
    other_type.replace('#', &number)
}

fn condition(random: &mut Rng, value: &str) -> String {
    let operator = random.choice(["=", "=", "=", "<", "<=", ">", ">="]).unwrap();
    let [a, b, c] = [(); 3].map(|()| operand(random, value));
    match random.u8(..14) {
        0 => format!("x between {a} and {b}"),
        1 | 2 => format!("x {operator} any (array[{a}, {b}, {c}])"),
        3 => format!("x = any ((array[{a}, {b}])[1:n])"),
        4 => format!("(x, y) {operator} ({}, 2)", value.replace('#', &number(random).to_string())),
        5 => random.choice(["x is null", "x is not null"]).unwrap().into(),
        6 => format!(
            "y {operator} {}",
            random
                .choice(["2", "n", "(select null::int)", "any ('{1, 2}')", "any ('{}')"])
                .unwrap()
        ),
        7 => format!("(x = {a} or x {operator} {b})"),
        _ => format!("x {operator} {a}"),
    }
}

fn change(random: &mut Rng, value: &str) -> String {
    let (k, x) = (random.i32(0..PARTITIONS), value.replace('#', &number(random).to_string()));
    match random.u8(..9) {
        0 | 1 => format!("insert into p{k} values ({k}, {x}, 1)"),
        2 => format!("update p{k} set x = {x} where x = (select x from p{k} order by x limit 1)"),
        3 => format!("delete from p{k} where x {} {x}", if random.bool() { "<" } else { ">" }),
        4 => format!("begin; insert into p{k} values ({k}, {x}, 1); rollback"),
        5 => format!("reindex table p{k}"),
        _ => format!("vacuum (index_cleanup on, truncate off) p{k}"),
    }
}

/// How often stock descends for a list depends on what has become of the index's pages. There, only
/// whether an index was scanned is compared.
fn observe(db: &mut Session, settings: &str, sql: &str) -> [String; 2] {
    let is_exact = !sql.contains("= any") && !sql.contains(" or ");
    let scans =
        if is_exact { SCANS.into() } else { SCANS.replace("numscans(oid)", "numscans(oid) > 0") };
    db.run("select pg_stat_force_next_flush()");
    db.run(&format!("begin; {settings}"));
    let seen = [db.ask(sql), db.ask(&scans)];
    db.run("rollback");
    seen
}

#[test]
fn random_searches_give_stocks_rows_and_counts() {
    let random = &mut Rng::with_seed(seed());
    let servers = Build::BOTH.map(|build| build.start_with(|it| it.set("jit", "off")));
    let mut sessions = servers.each_ref().map(|server| server.session());
    sessions.iter_mut().for_each(|db| db.run("create domain number int"));
    let steps = if cfg!(feature = "test-valgrind") { 8 } else { 150 };
    let mut searches = 0;
    for &(type_, value) in TYPES.iter().cycle().take(scale(TYPES.len())) {
        let mut history = vec![schema(random, (type_, value))];
        sessions.iter_mut().for_each(|db| db.run(&history[0]));
        for _ in 0..steps {
            if random.u8(..4) == 0 {
                history.push(change(random, value));
                sessions.iter_mut().for_each(|db| db.run(history.last().unwrap()));
            }
            let conditions: Vec<_> = (0..random.choice([1, 1, 2, 3]).unwrap())
                .map(|_| condition(random, value))
                .collect();
            let sql = format!(
                "select array(select {} from p where {} order by x {}, 1) from generate_series(0, 2) n",
                random.choice(["x", "p::text"]).unwrap(),
                conditions.join(" and "),
                random.choice(["", "desc"]).unwrap(),
            );
            let kind = only(random.choice(["indexscan", "indexscan", "bitmapscan"]).unwrap());
            let settings = format!("{kind} set pg_amapi.lazy_scans = {}", random.bool());
            let [stock, patched] = sessions.each_mut().map(|db| observe(db, &settings, &sql));
            assert!(stock[0].starts_with('{'), "{sql}: {}", stock[0]);
            assert_eq!(stock, patched, "{};\n{settings};\n{sql}", history.join(";\n"));
            searches += 1;
        }
    }
    sessions[1].run("create extension pg_amapi");
    for counter in ["key_ranges.skipped", "key_ranges.searched"] {
        assert!(sessions[1].counter(counter) > searches, "{counter}");
    }
}
