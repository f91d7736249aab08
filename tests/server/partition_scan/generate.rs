//! Random partitioned tables, and random queries on them.

use fastrand::Rng;

/// `id` is unique. `late` is added after the first rows, which therefore lack it.
const COLUMNS: [&str; 7] =
    ["id int", "k int", "n int", "s text", "c text collate \"C\"", "who name", "tags int[]"];

const INDEXES: [&str; 17] = [
    "(k)",
    "(k desc nulls last, id)",
    "(k, n desc)",
    "(n, k)",
    "(n nulls first) include (s)",
    "(id)",
    "(id desc, k)",
    "(s)",
    "(s collate other desc, k)",
    "(c, id)",
    "(who)",
    "(late, id)",
    "(lower(s), k)",
    "(k) where n < 5",
    "using gin (tags)",
    "using hash (n)",
    "using brin (id)",
];

/// Each way to partition a level: its key, and its partitions' bounds.
fn scheme(random: &mut Rng) -> (&'static str, Vec<String>) {
    let ranges = |bounds: &[&str]| {
        bounds.windows(2).map(|it| format!("for values from ({}) to ({})", it[0], it[1])).collect()
    };
    let lists = |lists: &[&str]| lists.iter().map(|it| format!("for values in ({it})")).collect();
    match random.u8(..13) {
        10.. => ("range ((id / 50))", ranges(&["minvalue", "1", "2", "4", "5", "7", "8", "99"])),
        0 | 1 => ("range (k)", ranges(&["minvalue", "10", "20", "25", "40", "41", "60"])),
        2 => (
            "range (k, n)",
            ranges(&["0, 0", "10, 3", "10, 7", "30, minvalue", "45, 5", "maxvalue, maxvalue"]),
        ),
        3 => ("range (s collate other)", ranges(&["'a'", "'B'", "'c'", "'D'", "'z'"])),
        4 => ("range ((k % 7))", ranges(&["0", "2", "3", "5", "7"])),
        5 => ("list (n)", lists(&["0, 1", "2", "3, 4, null", "5, 6", "8"])),
        6 => ("list (n)", lists(&["null, 0, 4", "1, 5", "2", "3, 9", "6"])),
        7 => ("range (c)", ranges(&["minvalue", "'B'", "'D'", "'b'", "'d'"])),
        _ => {
            let bounds = (0..4).map(|it| format!("for values with (modulus 4, remainder {it})"));
            (if random.bool() { "hash (id)" } else { "hash (k, n)" }, bounds.collect())
        }
    }
}

/// Makes a table with its columns in any order, perhaps after one that is dropped.
fn create(
    random: &mut Rng,
    name: &str,
    depth: u8,
    sql: &mut Vec<String>,
    leaves: &mut Vec<String>,
) {
    let mut columns = COLUMNS.to_vec();
    if random.bool() {
        columns.push("gone int8");
        random.shuffle(&mut columns);
    }
    let scheme = (depth == 0 || (depth < 3 && random.u8(..6) == 0)).then(|| scheme(random));
    let key = scheme.as_ref().map_or(String::new(), |it| format!("partition by {}", it.0));
    sql.push(format!(
        "create table {name} ({}) {key}; alter table {name} drop if exists gone",
        columns.join(", ")
    ));
    let Some((key, mut bounds)) = scheme else { return leaves.push(name.into()) };
    if random.u8(..4) == 0 {
        bounds.remove(random.usize(..bounds.len()));
    }
    if !key.starts_with("hash") && random.bool() {
        bounds.push("default".into());
    }
    random.shuffle(&mut bounds);
    for (number, bound) in bounds.iter().enumerate() {
        let child = format!("{name}_{number}");
        create(random, &child, depth + 1, sql, leaves);
        sql.push(format!("alter table {name} attach partition {child} {bound}"));
    }
}

/// The statements that make and fill `t`. Rows that fit no partition are left out.
pub fn table(random: &mut Rng) -> Vec<String> {
    let (mut sql, mut leaves) = (vec!["drop table if exists t".to_owned()], Vec::new());
    create(random, "t", 0, &mut sql, &mut leaves);
    let fill = |ids: &str| {
        format!(
            "do $$ begin for g in {ids} loop begin
                 insert into t (id, k, n, s, c, who, tags) values (g, nullif(g * g % 61, 1), nullif(case when g % 2 = 0 then 2 else g % 11 end, 10),
                     nullif(substr('aAbBcCdDe', g % 9 + 1, 1) || g % 4, 'e0'), substr('aAbBcCdDe', g % 7 + 1, 2), 'w' || g % 13, array[g % 5, g % 17]);
             exception when check_violation then end; end loop; end $$"
        )
    };
    sql.extend([
        fill("1..400"),
        "alter table t add late int default 7; alter table t alter late set default 8".into(),
    ]);
    for index in INDEXES.iter().filter(|_| random.u8(..5) < 2).collect::<Vec<_>>() {
        match random.u8(..8) {
            0 => sql.extend(
                leaves
                    .iter()
                    .filter(|_| random.u8(..4) > 0)
                    .map(|it| format!("create index on {it} {index}")),
            ),
            1 | 2 => sql.extend(leaves.iter().map(|it| format!("create index on {it} {index}"))),
            _ => sql.push(format!("create index on t {index}")),
        }
    }
    if random.bool() {
        sql.push("alter table t alter id set not null".into());
    }
    sql.push(format!("truncate {}", leaves[random.usize(..leaves.len())]));
    sql.extend(
        leaves.iter().filter(|_| random.u8(..5) > 0).map(|it| format!("vacuum analyze {it}")),
    );
    sql.extend([
        fill("401..450"),
        "delete from t where id % 29 = 0; update t set tags = null where id % 31 = 0".into(),
    ]);
    sql
}

/// A statement that changes what the indexes of `t` have, or replaces their files.
pub fn change(random: &mut Rng) -> String {
    let add = format!(
        "do $$ begin
             insert into t (id, k, n, s, c) select g, {}, {}, 'b1', 'B' from generate_series({}, 999) g
                 where not exists (select from t where id = g) order by g limit 1;
         exception when check_violation then end $$",
        random.u8(..61),
        random.u8(..10),
        random.i32(-50..600),
    );
    match random.u8(..6) {
        0 => "reindex table t".into(),
        1 => "vacuum t".into(),
        2 => format!("delete from t where id between {0} and {0} + 30", random.u32(..450)),
        _ => add,
    }
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// An integer below `limit`, as a constant, a parameter, a stable call, a subquery or an outer row's column.
fn value(random: &mut Rng, limit: u8, has_outer: bool) -> String {
    let number = random.u8(..limit);
    match random.u8(..12) {
        0..3 if has_outer => format!("o.x % {limit}"),
        0..5 => number.to_string(),
        5 | 6 => format!("$1 % {limit}"),
        7 => format!("same({number})"),
        8 => format!("(select {number})"),
        9 => format!("{number}::int8"),
        10 => format!("nullif($1 % {limit}, {number})"),
        _ => format!("({number} + $2)"),
    }
}

fn qual(random: &mut Rng, has_outer: bool) -> String {
    let operator = pick(random, &["=", "=", "<", "<=", ">", ">=", "<>"]);
    let letter =
        pick(random, &["'a1'", "'B'", "'bB'", "'D2'", "(select 'c3')", "chr(65 + $1 % 5)"]);
    let [k, other_k] = [(); 2].map(|()| value(random, 62, has_outer));
    let n = value(random, 11, has_outer);
    match random.u8(..23) {
        20 | 21 => format!("id {operator} {k} * 7"),
        22 => format!("id in ({k} * 7, {other_k} * 3, 440)"),
        0..4 => format!("k {operator} {k}"),
        4..7 => format!("n {operator} {n}"),
        7 => format!("k in ({k}, {other_k}, 4)"),
        8 => format!("n = any (array[{n}, 2, null])"),
        // Stock fails an assertion if the first value is null.
        9 => {
            format!("(k, n) {} (coalesce({k}, 0), {})", pick(random, &["<", ">="]), random.u8(..11))
        }
        10 => format!("{} is {}null", pick(random, &["k", "n", "s"]), pick(random, &["", "not "])),
        11 => format!("s {operator} {letter}{}", pick(random, &["", " collate other"])),
        12 => format!("{} {operator} {letter}", pick(random, &["c", "lower(s)"])),
        13 => format!("tags {} array[({n})::int, 3]", pick(random, &["@>", "&&"])),
        14 => format!("id between {k} * 7 and {k} * 7 + 20"),
        15 => format!("k % 7 = {n}"),
        16 => pick(
            random,
            &["who = 'w3'", "who > 'w5'", "late = 7", "late > 7", "n < 5", "same(1) = $2"],
        )
        .into(),
        17 => format!("id in (select x * 3 from o o2 where x > t.k) and k = {k}"),
        _ => format!("({} or {})", qual(random, has_outer), qual(random, has_outer)),
    }
}

/// A query of `t` whose rows are determined, as is their order if it has one.
fn scan(random: &mut Rng, has_outer: bool) -> (String, bool) {
    let quals: Vec<_> = (0..random.u8(..4)).map(|_| qual(random, has_outer)).collect();
    let from = format!(
        "from t where {}",
        if quals.is_empty() { "true".into() } else { quals.join(" and ") }
    );
    let keys: &[&str] = match random.u8(..16) {
        14.. => &["id"],
        0..3 => &["k"],
        3 => &["k", "id"],
        4 => &["k", "n"],
        5 => &["n", "k"],
        6 => &["n"],
        7 => &["s collate other", "k"],
        8 => &[pick(random, &["id", "s", "c", "who", "lower(s)", "late"])],
        9 => {
            return (
                format!("select min({0}), max({0}) {from}", pick(random, &["k", "n", "id", "c"])),
                false,
            );
        }
        10 => return (format!("select count(*) {from}"), false),
        _ => {
            return (
                format!(
                    "select {} {from}",
                    pick(
                        random,
                        &["*", "id, late, s", "k", "n, s", "who", "tableoid, ctid, k + id"]
                    )
                ),
                false,
            );
        }
    };
    let directions = ["", "", " desc", " desc", " nulls first", " desc nulls last"];
    let same = random.bool().then(|| pick(random, &directions));
    let order: Vec<_> = keys
        .iter()
        .map(|key| format!("{key}{}", same.unwrap_or_else(|| pick(random, &directions))))
        .collect();
    let limit = pick(random, &["", "limit 1", "limit 7", "limit $1", "limit 5 offset 40"]);
    (format!("select {} {from} order by {} {limit}", keys.join(", "), order.join(", ")), true)
}

/// A query with two integer parameters, and whether its rows have an order.
pub fn query(random: &mut Rng) -> (String, bool) {
    let key = pick(random, &["k", "k", "n", "id"]);
    let sql = match random.u8(..11) {
        0 | 1 => format!(
            "select x, s::text from o left join lateral ({}) s on true",
            scan(random, true).0
        ),
        2 => format!("select x, exists ({}) from o", scan(random, true).0),
        3 => format!(
            "select x, id, s from o {} join t on {key} = x and {}",
            pick(random, &["", "left"]),
            qual(random, false)
        ),
        4 => format!(
            "select a.id, b.id from t a join (select * from t where {}) b using ({key}) where a.id < 9",
            qual(random, false)
        ),
        5 => format!(
            "select x, id, y from o left join lateral (select id, x + k y from t where {}) s on true",
            qual(random, true)
        ),
        _ => return scan(random, false),
    };
    (sql, false)
}
