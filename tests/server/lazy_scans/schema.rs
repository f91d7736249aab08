//! Random partitioned schemas.

use fastrand::Rng;

/// Once for a server. `plain` is subject to row security, and `limited` lacks some functions too.
/// GiST leaves nothing to chance, so that two servers' indexes stay alike.
pub const COMMON: &str = "
    create role plain; create role limited; create role powerful; grant powerful to plain;
    revoke execute on function int4mul, int8gt, upper(text), texteq from public;
    grant execute on function int4mul, int8gt, upper(text), texteq to powerful;
    create table few as select generate_series(0, 9) i; grant all on few to public;
    create extension citext; create type mood as enum ('sad', 'calm', 'glad');
    create domain small as int check (value < 1200);
    create function lookup(int) returns int stable language plpgsql as 'begin return $1 % 9; end';
    create function halved(int) returns int immutable language plpgsql parallel safe as 'begin return $1 / 2; end';
    create function is_mine(int8) returns bool stable language sql parallel safe
        as 'select $1 in (select i from few where i <> 4)';
    create extension btree_gist; create domain handle as name;
    update pg_amproc set amproc = 'penalty_by_position'::regproc
        where amprocnum = 5 and amprocfamily in (select oid from pg_opfamily where opfmethod = am('gist'))";

/// Once for a server too: functions that run queries wherever the server can call one. Those queries have
/// an Append of Appends and a MergeAppend of their own, and one raises an error that is caught. The planner
/// calls moody's handler for any operator on integers, so that runs a query too. The domain's check and the
/// comparison catch no error, because stock fails an assertion if a subtransaction aborts while it fills the
/// type cache or holds a page's lock.
pub const QUERYING: &str = "
    create table side (k int, v int) partition by range (k);
    create table side0 partition of side for values from (0) to (4) partition by list (v);
    create table side00 partition of side0 for values in (0); create table side01 partition of side0 default;
    create table side1 partition of side for values from (4) to (9) partition by list (v);
    create table side10 partition of side1 for values in (0); create table side11 partition of side1 default;
    create index on side (k); insert into side select i, i % 2 from generate_series(0, 8) i;
    grant all on side to public;
    create function highest() returns int immutable language plpgsql
        set enable_sort = off set max_parallel_workers_per_gather = 0 as $$
        begin
            return (select k from public.side order by k desc limit 1) + (select count(*) from public.side);
        end $$;
    create function peek(int) returns int stable language plpgsql set max_parallel_workers_per_gather = 0 as $$
        begin
            begin perform 1 / (k - 7) from public.side; exception when division_by_zero then end;
            return $1 + public.highest() - 17;
        end $$;
    create function seldom(int) returns int immutable language plpgsql
        as 'begin return case when $1 % 97 = 0 then public.peek($1) else $1 end; end';
    create domain guarded as int8 check (value > -highest());
    create function compare(int, int) returns int immutable language plpgsql
        as 'begin if $1 = $2 and $1 % 97 = 0 then perform public.highest(); end if; return btint4cmp($1, $2); end';
    create operator class querying_ops for type int using btree
        as operator 1 <, operator 2 <=, operator 3 =, operator 4 >=, operator 5 >, function 1 compare;
    create function as_mood(int) returns mood stable language sql
        as 'select (enum_range(null::public.mood))[public.seldom($1) % 3 + 1]';
    create cast (int as mood) with function as_mood;
    create function fired() returns trigger language plpgsql
        as 'begin perform public.seldom(old.k); return coalesce(new, old); end';
    alter database postgres set test.mode = 'query';
    alter database postgres set test.argument = 'select public.lookup(i) from public.few union all table public.few'";

const POLICIES: [&str; 5] = [
    "seldom(k) <> peek(3)",
    "b < 7 or k % 2 = 0",
    "b <> current_setting('test.tenant')::int",
    "is_mine(b)",
    "b > (select min(i) from few) or current_user = 'limited'",
];

const COLUMNS: [&str; 20] = [
    "k int",
    "a int",
    "b int8",
    "s text",
    "n name",
    "r int4range",
    "p point",
    "tags int[]",
    "v varchar(9)",
    "d small",
    "m mood",
    "j jsonb",
    "id uuid",
    "num numeric",
    "at timestamptz",
    "bin bytea",
    "h handle",
    "cs text collate \"C\"",
    "ch char(6)",
    "c citext",
];

/// Each index, with conditions that can use it. `#` is a random number.
const INDEXES: [(&str, &[&str]); 21] = [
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
    ("(d)", &["d = #", "d = #::small", "d = current_setting('test.tenant')::int"]),
    ("(m, k)", &["m = 'glad' and k > #", "m > 'sad' and k = #"]),
    ("(c)", &["c = 'NAME #'", "c = ('name ' || lookup(#))::citext"]),
    ("using gin (j)", &["j @> '{\"x\": #}'"]),
    (
        "(seldom(a)) where k > highest()",
        &["seldom(a) = # and k > 17", "seldom(a) < peek(#) and k > 20"],
    ),
    ("(a querying_ops, k)", &["a = 97 and k >= 0", "a = peek(#)", "a = (select peek(#))"]),
    ("(k desc)", &["k = peek(#)", "k < peek((select #))", "k = highest() + #"]),
];

/// Columns that an index may be sorted by, each with conditions on it.
const KEYS: [(&str, &[&str]); 6] = [
    ("a", &["a > #", "a in (#, #, #)"]),
    ("k", &["k % 2 = 0", "k < (select #)"]),
    ("num", &["num >= # / 7.0", "num < (select # / 7.0)"]),
    ("at", &["at < to_timestamp(#)", "at between to_timestamp(#) and now()"]),
    ("id", &["id > md5('#')::uuid"]),
    ("cs", &["cs >= 'cs#'", "cs like 'cs#%'"]),
];

/// Columns that it may carry along. A `name` is the one type that a btree stores as another.
const CARRIED: [&str; 10] = ["n", "h", "n", "s", "v", "c", "bin", "ch", "m", "b"];

/// Indexes that have the same two columns, and differ in one way or another.
const UNLIKE: [&str; 12] = [
    "($key, $carried)",
    "($key, $carried)",
    "($key) include ($carried)",
    "($key) include ($carried)",
    "($key desc, $carried)",
    "($key desc) include ($carried)",
    "($key, $carried desc nulls last)",
    "($key nulls first) include ($carried)",
    "($key) include ($carried, d)",
    "($carried, $key)",
    "using gist ($key) include ($carried)",
    "using hash ($key)",
];

/// Two columns, on which each partition has an index of its own kind.
pub struct Pair {
    pub key: &'static str,
    pub carried: &'static str,
    pub conditions: &'static [&'static str],
}

/// A partitioned table `t`.
pub struct Schema {
    /// The statements that make it anew.
    pub sql: Vec<String>,
    /// Conditions that every partition has an index for.
    pub conditions: Vec<&'static str>,
    pub pairs: [Pair; 3],
}

pub fn schema(random: &mut Rng) -> Schema {
    let (count, hashed) = (random.usize(3..12), random.bool());
    let strategy = if hashed { "hash" } else { "range" };
    let mut sql = vec![
        "drop table if exists t cascade".into(),
        format!("create table t ({}) partition by {strategy} (k)", COLUMNS.join(", ")),
    ];
    let mut leaves = Vec::new();
    for n in 0..count {
        let mut columns = COLUMNS.to_vec();
        let oddity = random.u8(..8);
        match oddity {
            0 => random.shuffle(&mut columns),
            1 => columns.insert(3, "gone int"),
            3 => drop(columns.pop()),
            _ => {}
        }
        let split = if oddity == 2 { "partition by list (b)" } else { "" };
        sql.push(format!("create table t{n} ({}) {split}", columns.join(", ")));
        match oddity {
                1 => sql.push(format!("alter table t{n} drop gone")),
                2 => sql.push(format!(
                    "create table t{n}x partition of t{n} for values in (1, 2); create table t{n}y partition of t{n} default"
                )),
                // Its one row has no value stored for the column.
                3 if !hashed => sql.push(format!(
                    "insert into t{n} (k, a, b) values ({}, 500, 1); alter table t{n} add c citext default 'Late'",
                    n * 1000 / count
                )),
                3 => sql.push(format!("alter table t{n} add c citext default 'Late'")),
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
             point(i, i % 7), array[i, i / 2], 'v' || i, i, (enum_range(null::mood))[i % 3 + 1],
             jsonb_build_object('x', i, 'y', 'y' || i), md5(i::text)::uuid, i / 7.0, to_timestamp(i),
             int4send(i), 'h' || i, 'cs' || i, 'ch' || i, 'Name ' || i from generate_series(0, {}) i",
            random.choice([1, 1, 7, 50]).unwrap(),
            random.usize(600..1000),
        ));
    for constraint in [
        "alter b set not null",
        "alter s set not null",
        "add check (b >= 0)",
        "add check (seldom(k) < highest() * 99)",
    ] {
        sql.extend(random.choice(&leaves).map(|leaf| format!("alter table t{leaf} {constraint}")));
    }
    if random.u8(..4) == 0 {
        sql.push("alter table t add late int default 5".into());
    }

    let mut conditions = Vec::new();
    for (position, (index, served)) in INDEXES.into_iter().enumerate() {
        if position == 0 || random.u8(..3) == 0 {
            sql.push(format!("create index on t {index}"));
            conditions.extend(served);
        } else if let Some(leaf) = random.choice(&leaves) {
            sql.push(format!("create index on t{leaf} {index}"));
        }
    }
    let pairs = [(); 3].map(|()| {
        let ((key, conditions), carried) =
            (random.choice(KEYS).unwrap(), random.choice(CARRIED).unwrap());
        // Most tables have only a few kinds, so that siblings are alike enough to borrow.
        let kinds = &UNLIKE[..random.choice([4, 6, 8, UNLIKE.len()]).unwrap()];
        for n in 0..count {
            let index =
                random.choice(kinds).unwrap().replace("$key", key).replace("$carried", carried);
            sql.push(format!("create index on t{n} {index}"));
        }
        Pair { key, carried, conditions }
    });
    if random.bool() {
        sql.push("create trigger fired before update or delete on t for each row execute function fired()".into());
    }
    sql.push(format!(
        "alter table t enable row level security; create policy p on t using ({})",
        random.choice(POLICIES).unwrap()
    ));
    sql.extend([
            if random.u8(..4) > 0 { "vacuum (analyze, freeze) t" } else { "analyze t" },
            "delete from t where k % 50 = 0; update t set b = b where k % 61 = 0",
            "grant all on t to public;
             create or replace function by_function(x int, y text) returns setof int language plpgsql as $$
                 declare row record;
                 begin
                     for row in select * from t where a = x loop return next row.k; x = x + 1; end loop;
                     return query select k from t where s = y;
                     return next (select count(*) from t where a > x and k <> x);
                 end $$;
             create or replace function by_sql(x int) returns setof int language sql stable as 'select k from t where a >= x'",
        ].map(String::from));
    Schema { sql, conditions, pairs }
}
