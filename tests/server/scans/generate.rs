//! Random partitioned schemas, and statements on them.

use fastrand::Rng;

const COLUMNS: [&str; 9] = [
    "k int",
    "a int",
    "b int8",
    "s text",
    "n name",
    "r int4range",
    "p point",
    "tags int[]",
    "v varchar(9)",
];

/// Each index, with conditions that can use it. `#` is a random number.
const INDEXES: [(&str, &[&str]); 14] = [
    (
        "(a)",
        &[
            "a = #",
            "a < #",
            "a between # and # + 40",
            "a in (#, #, #)",
            "a is null",
            "a = null::int + #",
        ],
    ),
    (
        "(a desc, b) include (s)",
        &["a = # and b > 1", "(a, b) > (#, 3)", "b = # % 9", "a = any (array[#, (select #)])"],
    ),
    ("(b, k)", &["b = 3 and k > #", "k = # + (select 0)", "b = #::int2 % 9", "b = lookup(#)"]),
    ("(s)", &["s = 'row #'", "s like 'row #%'", "s > (select 'row #' || '')"]),
    ("(s text_pattern_ops)", &["s like 'row #%'", "s = repeat('row #', (select 1))"]),
    ("(v)", &["v = 'v#'"]),
    ("(n)", &["n = 'n#'"]),
    ("((a + k)) where b > 2", &["a + k = # and b > 2"]),
    ("using hash (a)", &["a = #", "a = lookup(#)"]),
    ("using gist (r)", &["r @> #", "r && int4range(#, 2000)"]),
    (
        "using gist (p)",
        &["p <@ circle(point(#, 3), 9)", "p <@ polygon(box(point(0, 0), point(#, 4)))"],
    ),
    ("using spgist (s)", &["s ^@ 'row #'", "s = 'row #'"]),
    ("using gin (tags)", &["tags @> array[#]"]),
    ("using brin (a)", &["a = #"]),
];

const FILTERS: [&str; 12] = [
    "true",
    "true",
    "true",
    "b <> 2",
    "k % 2 = 0 or s is null",
    "coalesce(a, 0) >= 0",
    "lookup(k) > 0",
    "1000 / (k - #) <> 0",
    "b not in (1, 2, 3, 4, 11, 12, 13, 14, 15, 16)",
    "exists (select from few where i = b) or b = 0",
    "case when b > 3 then true end",
    "length(s) is distinct from 5",
];

const TARGETS: [&str; 11] = [
    "*",
    "*",
    "a",
    "a, b, s",
    "s",
    "n",
    "tableoid::regclass, ctid, k",
    "t",
    "a * 2, upper(s)",
    "lookup(a), r",
    "p, v",
];

const SHAPES: [&str; 24] = [
    "$query",
    "$query",
    "$query limit # % 4",
    "$query order by a limit # % 90",
    "$query order by a desc nulls last, b",
    "$query order by p <-> point(#, 2) limit 5",
    "$query union all $query",
    "$query limit 9 for update",
    "select count(*), max(a) from t where $where",
    "select min(a), max(s) from t where $filter",
    "select i, (select count(*) from t where a = i * # % 1000 and $filter) from few",
    "select i, exists ($query and k > i * 100) from few",
    "select * from few, lateral ($query and a >= i * 90 limit 2) l",
    "select i, a, s from few join t on s = 'row ' || i * 37 where $filter",
    "select i, a from few left join t on k = i * 99 and b = i where $filter",
    "select x.k, t.a from t join (select k from t where $where) x on x.k = t.a",
    "with c as materialized ($query) select * from c union all select * from c",
    "update t set b = b + 1, s = s || '' where $where returning k, a, b",
    "update t set k = 999 - k where $where returning tableoid::regclass, k",
    "delete from t where $where returning *",
    "select * from by_function(#, 'row #')",
    "select by_sql(#) limit # % 5",
    "prepare q(int, text) as select $target from t where a = $1 or (s = $2 and # < 300); execute q(#, 'row #'); execute q(null, null)",
    "prepare q(int) as select $target from t where a >= $1 and k < $1 + # and $filter; execute q(#); execute q(#)",
];

const CURSORS: [&str; 5] = [
    "declare c no scroll cursor for $query; fetch c; fetch 3 c",
    "declare c no scroll cursor for $query; fetch all c; fetch c; close c",
    "declare c no scroll cursor for $query order by a; move 2 c; fetch c; close c",
    "declare c scroll cursor for $query; fetch all c; fetch backward 3 c; fetch first c",
    "declare c no scroll cursor for $query; fetch c; update t set b = -1 where current of c returning k",
];

const SETTINGS: [(&str, u8); 9] = [
    ("enable_seqscan = off", 95),
    ("enable_bitmapscan = off", 70),
    ("enable_indexonlyscan = off", 15),
    ("enable_sort = off", 60),
    ("enable_hashjoin = off", 60),
    ("enable_mergejoin = off", 60),
    ("plan_cache_mode = force_generic_plan", 70),
    ("role = plain", 25),
    ("role = limited", 10),
];

/// Once for a server. `plain` is subject to row security, and `limited` lacks some functions too.
pub const COMMON: &str = "
    create role plain; create role limited; create role powerful; grant powerful to plain;
    revoke execute on function int4mul, int8gt, upper(text), texteq from public;
    grant execute on function int4mul, int8gt, upper(text), texteq to powerful;
    create table few as select generate_series(0, 9) i; grant all on few to public;
    create function lookup(int) returns int stable language plpgsql as 'begin return $1 % 9; end'";

pub struct Generator {
    random: Rng,
    conditions: Vec<&'static str>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), conditions: Vec::new() }
    }

    /// The statements that make `t` anew.
    pub fn schema(&mut self) -> Vec<String> {
        let random = &mut self.random;
        let (count, hashed) = (random.usize(3..12), random.bool());
        let strategy = if hashed { "hash" } else { "range" };
        let mut sql = vec![
            "select seed_server(); drop table if exists t cascade".into(),
            format!("create table t ({}) partition by {strategy} (k)", COLUMNS.join(", ")),
        ];
        let mut leaves = Vec::new();
        for n in 0..count {
            let mut columns = COLUMNS.to_vec();
            let oddity = random.u8(..8);
            match oddity {
                0 => random.shuffle(&mut columns),
                1 => columns.insert(3, "gone int"),
                _ => {}
            }
            let split = if oddity == 2 { "partition by list (b)" } else { "" };
            sql.push(format!("create table t{n} ({}) {split}", columns.join(", ")));
            match oddity {
                1 => sql.push(format!("alter table t{n} drop gone")),
                2 => sql.push(format!(
                    "create table t{n}x partition of t{n} for values in (1, 2); create table t{n}y partition of t{n} default"
                )),
                _ => leaves.push(n),
            }
            let bound = match hashed {
                true => format!("with (modulus {count}, remainder {n})"),
                false => format!("from ({}) to ({})", n * 1000 / count, (n + 1) * 1000 / count),
            };
            sql.push(format!("alter table t attach partition t{n} for values {bound}"));
        }
        sql.push(format!(
            "insert into t select i, nullif(i * {} % 1000, 77), i % 9, 'row ' || i, 'n' || i, int4range(i, i + 5),
             point(i, i % 7), array[i, i / 2], 'v' || i from generate_series(0, {}) i",
            random.choice([1, 1, 7, 50]).unwrap(),
            random.usize(600..1000),
        ));
        if random.u8(..4) == 0 {
            sql.push("alter table t add late int default 5".into());
        }

        self.conditions.clear();
        for (position, (index, conditions)) in INDEXES.into_iter().enumerate() {
            if position == 0 || random.u8(..3) == 0 {
                sql.push(format!("create index on t {index}"));
                self.conditions.extend(conditions);
            } else if let Some(leaf) = random.choice(&leaves) {
                sql.push(format!("create index on t{leaf} {index}"));
            }
        }
        sql.extend([
            if random.bool() { "vacuum (analyze, freeze) t" } else { "analyze t" },
            "delete from t where k % 50 = 0; update t set b = b where k % 61 = 0",
            "grant all on t to public; alter table t enable row level security;
             create policy p on t using (b < 7 or k % 2 = 0);
             create or replace function by_function(x int, y text) returns setof int language plpgsql as $$
                 declare row record;
                 begin
                     for row in select * from t where a = x loop return next row.k; x = x + 1; end loop;
                     return query select k from t where s = y;
                     return next (select count(*) from t where a > x and k <> x);
                 end $$;
             create or replace function by_sql(x int) returns setof int language sql stable as 'select k from t where a >= x'",
        ].map(String::from));
        sql
    }

    /// How a transaction begins.
    pub fn begin(&mut self) -> String {
        let level = if self.random.u8(..4) == 0 { "serializable" } else { "read committed" };
        let chosen = SETTINGS.iter().filter(|(_, percent)| self.random.u8(..100) < *percent);
        let settings: String =
            chosen.map(|(setting, _)| format!("set local {setting}; ")).collect();
        format!("begin isolation level {level}; {settings}")
    }

    /// One statement, or a few that belong together.
    pub fn statement(&mut self) -> String {
        let random = &mut self.random;
        let shapes: &[&str] = if random.u8(..6) == 0 { &CURSORS } else { &SHAPES };
        let mut sql =
            random.choice(shapes).unwrap().replace("$query", "select $target from t where $where");
        sql = sql
            .replace("$target", random.choice(TARGETS).unwrap())
            .replace("$where", "$condition and $filter");
        for (hole, choices) in [("$condition", &self.conditions[..]), ("$filter", &FILTERS)] {
            while sql.contains(hole) {
                sql = sql.replacen(hole, &format!("({})", random.choice(choices).unwrap()), 1);
            }
        }
        while sql.contains('#') {
            sql = sql.replacen('#', &random.u32(..1000).to_string(), 1);
        }
        sql
    }
}
