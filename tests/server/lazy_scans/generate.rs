//! Random statements on a random schema. In their parts, `#` is a random number.

use fastrand::Rng;

use super::schema::Schema;

const FILTERS: [&str; 30] = [
    "true",
    "true",
    "true",
    "b <> 2",
    "b is not null and s is not null",
    "b is null or b < 0",
    "b > # % 9 and b < # % 9",
    "k % 2 = 0 or s is null",
    "coalesce(a, 0) >= 0",
    "lookup(k) > 0",
    "1000 / (k - #) <> 0",
    "b not in (1, 2, 3, 4, 11, 12, 13, 14, 15, 16)",
    "exists (select from few where i = b) or b = 0",
    "case when b > 3 then true end",
    "length(s) is distinct from 5",
    "(k + #)::small > 0",
    "a::text::numeric % 3 <> 1",
    "halved(k) <> # and is_mine(b)",
    "case m when 'sad' then k > # else c <> 'NAME #' end",
    "m::text <> 'calm'",
    "(j->>'x')::int % 5 <> 0 or j ? 'z'",
    "c like 'NAME %' and v::varchar(3) <> 'v1'",
    "upper(n) || repeat(ch, 20) <> encode(bin, 'hex')",
    "num * num <> # and at + interval '1 day' > to_timestamp(#) and id::text <> cs",
    "seldom(k) <> #",
    "k = peek(#) or k > peek(#)",
    "b = (select # % 3)::guarded",
    "b::guarded <> #::text::guarded",
    "k::mood <> 'calm'",
    "k < highest() * #",
];

const TARGETS: [&str; 19] = [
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
    "k, c, m, d",
    "k::small, tags::text[], s::citext, 'x'::varchar(9)",
    "case when b > 4 then j->'y' else j['x'] end, halved(a)",
    "k::label, fleeting(k)",
    "k, s collate fleeting < 'row 5'",
    "id, num, at, bin, h, cs, ch",
    "row(cs, ch, h), seldom(k)",
    "b::guarded, k::mood",
];

/// These can be answered from a [pair's](super::schema::Pair) indexes alone.
const ON_A_PAIR: [&str; 7] = [
    "select $key, $carried from t where $allocating order by $key limit # % 90",
    "select $key, $carried from t where $allocating and $range order by $key desc",
    "select $carried, $key from t where $allocating and $range order by $key",
    "select $carried::text || '!' from t where $range order by $key limit # % 90",
    "select $carried from t where $allocating and $range",
    "select * from few, lateral (select $carried from t where $allocating order by $key limit i) l",
    "select r from (select row($carried::text collate \"C\") r from t where $range
        union all select row($carried::text collate \"POSIX\") from t where $range) u order by r",
];

const ALLOCATING: [&str; 3] = [
    "upper($carried::text) <> 'X'",
    "repeat($key::text, 9) <> $carried::text",
    "array[$carried::text, 'x'] <> string_to_array($key::text, '#')",
];

/// Statements whose set of rows does not depend on the order in which they are read.
const UNORDERED: [&str; 7] = [
    "$query",
    "$query",
    "$query order by a desc nulls last, b",
    "$query union all $query",
    "select count(*), max(a) from t where $where",
    "select i, a, s from few join t on s = 'row ' || i * 37 where $filter",
    "select x.k, t.a from t join (select k from t where $where) x on x.k = t.a",
];

const SHAPES: [&str; 19] = [
    "$query limit # % 4",
    "$query order by a limit # % 90",
    "$query order by p <-> point(#, 2) limit 5",
    "$query limit 9 for update",
    "select min(a), max(s) from t where $filter",
    "select i, (select count(*) from t where a = i * # % 1000 and $filter) from few",
    "select i, exists ($query and k > i * 100) from few",
    "select * from few, lateral ($query and a >= i * 90 limit 2) l",
    "select i, a from few left join t on k = i * 99 and b = i where $filter",
    "with c as materialized ($query) select * from c union all select * from c",
    "update t set b = b + 1, s = s || '' where $where returning k, a, b",
    "update t set k = 999 - k where $where returning tableoid::regclass, k",
    "delete from t where $where returning *",
    "select * from by_function(#, 'row #')",
    "select by_sql(#) limit # % 5",
    "prepare q(int, text) as select $target from t where a = $1 or (s = $2 and # < 300); execute q(#, 'row #'); execute q(null, null)",
    "prepare q(int) as select $target from t where a >= $1 and k < $1 + # and $filter; execute q(#); execute q(#)",
    // A new constraint has a domain's checks simplified again, while the second run starts.
    "prepare q as $query order by a; execute q; create temp table new (a int check (a > 0)); execute q",
    "prepare q as select count(*) from (select * from t where b = (select 1)::guarded order by a) s; execute q;
     create temp table new (a int check (a > 0)); execute q",
];

/// Something may be changed between the two halves.
const CURSORS: [[&str; 2]; 6] = [
    ["declare c no scroll cursor for $query; fetch c", "fetch 3 c"],
    ["declare c no scroll cursor for $query", "fetch all c"],
    ["declare c no scroll cursor for $query; fetch c", "fetch all c; fetch c; close c"],
    ["declare c no scroll cursor for $query order by a; move 2 c", "fetch all c; close c"],
    [
        "declare c scroll cursor for $query; fetch 2 c",
        "fetch all c; fetch backward 3 c; fetch first c",
    ],
    [
        "declare c no scroll cursor for $query; fetch c",
        "update t set b = -1 where current of c returning k",
    ],
];

/// Makes or restores what [`CHANGES`] change.
pub const UNLOCKED: &str = "
    set client_min_messages = warning; drop domain if exists label; drop collation if exists fleeting;
    create domain label as int; create collation fleeting (locale = 'C');
    create or replace function fleeting(int) returns int stable language internal as 'int4abs';
    grant execute on function fleeting, halved to public; grant powerful to plain; alter role plain nobypassrls";

/// No open cursor keeps another session from these.
const CHANGES: [&str; 8] = [
    "drop domain label; drop function fleeting",
    "drop domain label; drop collation fleeting",
    "alter domain label add check (value < 0)",
    "create or replace function fleeting(int) returns int stable language internal as 'int4um'",
    "revoke execute on function fleeting, halved from public",
    "revoke powerful from plain",
    "alter role plain bypassrls",
    "grant select on t, t0, t1, t2 to powerful; revoke select on t, t0, t1, t2 from powerful",
];

/// Only its own session can make these.
const OWN_CHANGES: [&str; 4] = [
    "set local role limited",
    "set local role plain",
    "drop extension citext cascade",
    "drop type mood cascade; drop domain small cascade",
];

const PARALLEL: &str = "
    set local max_parallel_workers_per_gather = 2; set local parallel_setup_cost = 0; set local parallel_tuple_cost = 0;
    set local min_parallel_table_scan_size = 0; set local min_parallel_index_scan_size = 0; ";

const SETTINGS: [(&str, u8); 10] = [
    ("enable_seqscan = off", 85),
    ("enable_indexscan = off", 10),
    ("enable_bitmapscan = off", 65),
    ("enable_indexonlyscan = off", 15),
    ("enable_sort = off", 60),
    ("enable_hashjoin = off", 60),
    ("enable_mergejoin = off", 60),
    ("plan_cache_mode = force_generic_plan", 70),
    ("role = plain", 25),
    ("role = limited", 10),
];

/// What a session does in one transaction.
#[derive(Debug, Default)]
pub struct Case {
    pub begin: String,
    /// One statement, or a few that belong together.
    pub sql: String,
    /// What another session then does.
    pub meanwhile: &'static str,
    /// And what follows in the first.
    pub rest: String,
    pub parallel: bool,
}

pub fn case(random: &mut Rng, schema: &Schema) -> Case {
    let mut case = Case { parallel: random.u8(..12) == 0, ..Case::default() };
    let serializable = !case.parallel && random.u8(..4) == 0;
    let level = if serializable { "serializable" } else { "read committed" };
    case.begin =
        format!("begin isolation level {level}; set local test.tenant = {}; ", random.u8(..9));
    if random.u8(..4) == 0 && !case.parallel {
        case.begin += "select observe(false, true); ";
    }
    for (setting, _) in SETTINGS.iter().filter(|(_, percent)| random.u8(..100) < *percent) {
        case.begin += &format!("set local {setting}; ");
    }

    let shape = if case.parallel {
        case.begin += PARALLEL;
        random.choice(UNORDERED).unwrap()
    } else if random.u8(..4) == 0 {
        let [first, rest] = random.choice(CURSORS).unwrap();
        let change = random.choice(CHANGES).unwrap();
        let own = match random.u8(..4) {
            0 => "",
            1 => change,
            2 => random.choice(OWN_CHANGES).unwrap(),
            _ => {
                case.meanwhile = change;
                // Taking a new lock has a session notice what others have changed.
                "select from pg_am limit 0"
            }
        };
        case.rest =
            format!("{}; {own}; {rest}", if case.meanwhile.is_empty() { "reset role" } else { "" });
        first
    } else if random.u8(..4) == 0 {
        random.choice(ON_A_PAIR).unwrap()
    } else {
        random.choice([&UNORDERED[..], &SHAPES].concat()).unwrap()
    };
    case.sql = fill(shape, random, schema);
    case
}

fn fill(shape: &str, random: &mut Rng, schema: &Schema) -> String {
    let pair = random.choice(&schema.pairs).unwrap();
    let mut sql = shape
        .replace("$allocating", random.choice(ALLOCATING).unwrap())
        .replace("$range", random.choice(pair.conditions).unwrap())
        .replace("$key", pair.key)
        .replace("$carried", pair.carried)
        .replace("$query", "select $target from t where $where")
        .replace("$target", random.choice(TARGETS).unwrap())
        .replace("$where", "$condition and $filter");
    for (hole, choices) in [("$condition", &schema.conditions[..]), ("$filter", &FILTERS)] {
        while sql.contains(hole) {
            sql = sql.replacen(hole, &format!("({})", random.choice(choices).unwrap()), 1);
        }
    }
    while sql.contains('#') {
        sql = sql.replacen('#', &random.u32(..1000).to_string(), 1);
    }
    sql
}
