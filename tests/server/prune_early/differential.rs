//! Random statements on random partitionings give stock's rows and errors, by every protocol.

use std::time::{SystemTime, UNIX_EPOCH};

use fastrand::Rng;

use super::wire::Wire;
use crate::harness::{Build, scale, seed};

/// Every time in the data is a multiple of this, so no answer changes in between.
const QUARTER: u64 = 900;

/// A key, and the bound of the partition `n`, in which `day` is that many days from a month ago.
const KEYS: [(&str, &str); 10] = [
    ("range (at)", "format('from (%L) to (%L)', day, day + 1)"),
    ("range (d)", "format('from (%L) to (%L)', day, day + 1)"),
    ("range (ts)", "format('from (%L) to (%L)', day, day + 1)"),
    ("range (k)", "format('from (%s) to (%s)', n, n + 1)"),
    ("range (d, k)", "format('from (%L, 9) to (%L, 9)', day, day + 1)"),
    ("list (d)", "format('in (%L)', case when n <> 7 then day end)"),
    ("list (k)", "format('in (%s, %L)', n, case when n <> 7 then n + 100 end)"),
    ("hash (d)", "format('with (modulus %s, remainder %s)', total, n)"),
    ("hash (k)", "format('with (modulus %s, remainder %s)', total, n)"),
    ("hash (k, d)", "format('with (modulus %s, remainder %s)', total, n)"),
];

/// `$1` is an integer, `$2` a time and `$3` an interval.
const TIMES: [&str; 14] = [
    "now()",
    "now() - $3",
    "statement_timestamp() + $3",
    "current_date",
    "current_date - $1",
    "current_date + 12 / $1",
    "localtimestamp - $3",
    "date_trunc('day', now() - $3)",
    "date_trunc('week', localtimestamp)",
    "(now() at time zone 'Asia/Tokyo')::date",
    "$2",
    "$2::date",
    "($2 + $3)::text::timestamp",
    "mine($1)",
];
const NUMBERS: [&str; 10] = [
    "133 / current_setting('app.n')::int",
    "current_setting('app.n')::int",
    "coalesce(nullif(current_setting('app.n', true), '7'), '8')::int8",
    "length(current_user::text) * 2",
    "$1",
    "$1::int8 + 1",
    "extract(day from now())::int",
    "current_date - $2::date + 20",
    "null",
    "7",
];
const CONDITIONS: [&str; 17] = [
    "serial = $number * 9",
    "serial < $number * 9",
    "$number * 9 <= serial",
    "serial between $number * 9 and $number * 12",
    "serial = any (array[$number * 9, $number + 200, 5])",
    "$time_key > $time",
    "$time_key <= $time",
    "$time_key between $time and $time",
    "d = ($time)::date",
    "d in (($time)::date, ($time)::date)",
    "d <> ($time)::date and d is not null",
    "k = $number",
    "k >= $number",
    "k in ($number, $number)",
    "$condition and $condition",
    "$condition or $condition",
    "$condition or k is null or d is null",
];
const STATEMENTS: [&str; 17] = [
    "select id, n from (values ($number), ($number), (3)) v (n) join t on k = n and $condition",
    "select id, n from generate_series(0, 4) n left join t on d = ($time)::date - n and k in (n, $number)",
    "select n, (select id from t where k = n and d > ($time)::date order by at, id limit 1) from generate_series(5, 9) n",
    "update t set v = n from (values (1), (20)) u (n) where k = $number + n and $condition returning id, v",
    "select id, at from t where $condition or v = 0 order by at desc, id limit abs($1) offset $number / 4",
    "update t set serial = 400 - serial where $condition returning id, serial",
    "select id, serial from t where $condition order by serial, id limit 9",
    "select t.id, u.id from t join t u using (serial) where t.id in (select id from t where $condition)",
    "select id, tableoid::regclass from t where $condition",
    "select id, tableoid::regclass from t where $condition",
    "select count(*), min(id) from t where $condition",
    "select id, k from t where $condition for update",
    "select n, count(id) from generate_series(0, 3) n left join t on id % 4 = n and $condition group by n",
    "select id, k from t where $condition union all select id, k from t where $condition",
    "update t set v = v + 1 where $condition returning id, v",
    "delete from t where $condition returning id, k",
    "with gone as (delete from t where $condition returning id) select count(*), min(id) from gone",
];
/// `serial` follows the partitions, whose indexes differ.
const INDEXES: &str =
    "array['(serial)', '(serial desc, v)', '(serial) where id % 2 = 0', '(serial nulls first)',
    '(v, serial)', 'using hash (serial)', '(serial) include (id)']";
/// What may be set between any two messages.
const SETTINGS: [(&str, [&str; 4]); 3] = [
    ("timezone", ["UTC", "Etc/GMT+12", "Etc/GMT-14", "Asia/Kathmandu"]),
    ("app.n", ["0", "7", "19", "41"]),
    ("role", ["postgres", "none", "ann", "bartholomew"]),
];
const TYPES: [(&str, u32); 3] = [("int", 23), ("timestamptz", 1184), ("interval", 1186)];

fn partitions(random: &mut Rng, table: &str, total: u8, below: &str) -> String {
    let (key, bound) = random.choice(KEYS).unwrap();
    let default = match !key.starts_with("hash") && random.bool() {
        true => format!("create table {table}_default partition of {table} default"),
        false => String::new(),
    };
    format!(
        "create table {table} (id int, at timestamptz, ts timestamp, d date, k int, v int, serial int8) partition by {key};
         do $$ declare total int = {total}; day date; begin for n in 0..total - 1 loop
             day = today() - total / 2 + n;
             execute format(case when n = total / 2 and '{below}' <> ''
                 then 'alter table {table} attach partition {below} for values %2$s'
                 else 'create table {table}_%s partition of {table} for values %s' end, n, {bound});
         end loop; end $$; {default};"
    )
}

fn schema(random: &mut Rng) -> String {
    let below = if random.bool() { "below" } else { "" };
    format!(
        "drop table if exists t, below; {} {}
         do $$ declare at timestamptz; begin for id in 1..400 loop
             at = today() + (id * 7919 % 4800 - 2400) * interval '15 min';
             begin
                 insert into t values (id, at, at, case when id % 37 > 0 then at end, nullif(id * 31 % 61, 60), 0);
             exception when check_violation then end;
         end loop; end $$;
         update t set serial = n from (select id, row_number() over (order by tableoid, id) n from t) u
             where t.id = u.id and t.id % 29 > 0;
         do $$ declare it record; begin
             for it in select relid, row_number() over (order by relid) n from pg_partition_tree('t') where isleaf loop
                 execute format('create index on %s %s', it.relid, ({INDEXES})[1 + it.n * {} % 7]);
             end loop;
         end $$; grant all on t to public; {} analyze t",
        partitions(random, "below", 6, ""),
        partitions(random, "t", 56, below),
        random.u8(..7),
        if random.bool() { "create index on t (at); create index on t (k, d);" } else { "" },
    )
}

fn statement(random: &mut Rng, must_write: bool) -> String {
    let choices: Vec<_> =
        STATEMENTS.iter().filter(|it| !must_write || it.contains("returning")).collect();
    let mut sql = random.choice(choices).unwrap().to_string();
    let holes: [(&str, &[&str]); 4] = [
        ("$condition", &CONDITIONS),
        ("$time_key", &["at", "ts", "d"]),
        ("$time", &TIMES),
        ("$number", &NUMBERS),
    ];
    for (hole, choices) in holes {
        while sql.contains(hole) {
            sql = sql.replacen(hole, &format!("({})", random.choice(choices).unwrap()), 1);
        }
    }
    sql
}

fn values(random: &mut Rng, now: u64) -> [Option<String>; 3] {
    let days = now / 86400 + 2_440_588 + random.u64(..40) - 20;
    let hours = if random.u8(..30) == 0 { 2_000_000_000 } else { random.i32(-300..300) };
    [random.i32(-2..30).to_string(), format!("J{days} 13:00"), format!("{hours} hours")]
        .map(|value| (random.u8(..20) > 0).then_some(value))
}

/// Runs one statement a few times in a transaction, all as `random` decides, and gives the answers. The run whose answer has the index
/// `plan_at` gets a new custom plan.
fn play(wire: &mut Wire, mut random: Rng, now: u64, plan_at: Option<usize>) -> Vec<String> {
    let random = &mut random;
    let mode = random.choice([
        "auto",
        "auto",
        "force_generic_plan",
        "force_custom_plan",
        "force_custom_plan",
    ]);
    let (protocol, name) = (random.u8(..6), random.choice(["", "s"]).unwrap());
    // Only a write starts at Execute, after what it was pruned by at Bind may have changed.
    let must_write = matches!(protocol, 1 | 2) && random.bool();
    let sql = statement(random, must_write);
    let wise = random.u8(..8) == 0;
    let literals = |values: &[Option<String>; 3]| {
        [0, 1, 2].map(|n| {
            format!(
                "{}::{}",
                values[n].as_ref().map_or("null".into(), |it| format!("'{it}'")),
                TYPES[n].0
            )
        })
    };
    let filled = |literals: [String; 3]| {
        (0..3).fold(sql.clone(), |sql, n| sql.replace(&format!("${}", n + 1), &literals[n]))
    };
    let change = |wire: &mut Wire, random: &mut Rng| {
        let (setting, values) = random.choice(SETTINGS).unwrap();
        let [id, serial] = [(); 2].map(|()| random.u16(1..400).to_string());
        let (statement, values) = match random.u8(..6) {
            0..3 => ("change", [Some(setting), random.choice(values)]),
            3 => ("stray", [Some(&*id), Some(&*serial)]),
            _ => return,
        };
        wire.bind("", statement, &values).execute("");
    };
    let function = "create function f(int, timestamptz, interval) returns setof";
    let mut answers = vec![
        format!("{sql} by protocol {protocol}"),
        wire.ask(&format!(
            "deallocate all; prepare change(text, text) as select from set_config($1, $2, true);
             prepare stray(int, int8) as update t set serial = $2 where id = $1; begin; set local app.n = 3;
             set local plan_cache_mode = {}; set local enable_partitionwise_aggregate = {wise}",
            mode.unwrap()
        )),
        match protocol {
            0 => String::new(),
            1 => wire.parse(name, &filled(literals(&values(random, now))), &[]).sync(),
            2 => wire.parse(name, &sql, &TYPES.map(|it| it.1)).sync(),
            3 => wire.ask(&format!("prepare q(int, timestamptz, interval) as {sql}")),
            4 => wire.ask(&format!(
                "{function} text language plpgsql as $$ declare r record; begin for r in {sql} loop return next r::text; end loop; end $$"
            )),
            _ => wire.ask(&format!("{function} pair language sql as $$ {sql} $$")),
        },
    ];
    for _ in 0..if protocol == 0 { 2 } else { random.u8(1..11) } {
        change(wire, random);
        answers.push(wire.sync());
        if plan_at == Some(answers.len()) {
            wire.bind("", "change", &[Some("plan_cache_mode"), Some("force_custom_plan")])
                .execute("");
            wire.parse("discard", "discard plans", &[]).bind("", "discard", &[]).execute("").sync();
        }
        let values = values(random, now);
        let arguments = literals(&values).join(", ");
        answers.push(match protocol {
            0 => wire.ask(&filled(literals(&values))),
            1 | 2 => {
                let values = values.each_ref().map(Option::as_deref);
                wire.bind("p", name, if protocol == 1 { &[] } else { &values });
                (0..4).for_each(|_| change(wire, random));
                wire.execute("p").close(b'P', "p").sync()
            }
            3 => wire.ask(&format!("execute q({arguments})")),
            _ => wire.ask(&format!("select f({arguments})")),
        });
    }
    answers.push(wire.ask("select count(*), sum(id * v), sum(id * serial) from t"));
    wire.ask("rollback");
    answers
}

#[test]
fn random_statements_give_stocks_rows_when_pruned_early() {
    let clock = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let (random, now) = (&mut Rng::with_seed(seed()), clock());
    let servers = Build::BOTH.map(|build| {
        build.start_with(|it| {
            it.settings.extend(["pg_amapi.prune_early=on", "timezone=UTC"].map(String::from))
        })
    });
    for server in &servers {
        server.session().run(&format!(
            "create role ann; create role bartholomew; create type pair as (a int8, b text); create function today() returns date return 'epoch'::date + {};
             create function mine(int) returns date stable language plpgsql as 'begin return current_date - $1; end'",
            now / 86400
        ));
    }
    let mut wires = servers.each_ref().map(Wire::new);
    let (schemas, cases) = if cfg!(feature = "test-valgrind") { (2, 10) } else { (scale(12), 50) };
    let (mut with_rows, mut errors) = (0, std::collections::BTreeSet::new());
    for _ in 0..schemas {
        let schema = schema(random);
        servers.iter().for_each(|server| server.session().run(&schema));
        for _ in 0..cases {
            let (case, quarter) = (random.fork(), clock() / QUARTER);
            let mut both = || {
                let [mut stock, patched] =
                    wires.each_mut().map(|wire| play(wire, case.clone(), now, None));
                // An estimate computes a stable function too, and can fail. We plan some runs that stock has a plan for.
                let first = stock.iter().zip(&patched).position(|(a, b)| a != b);
                if first.is_some_and(|at| patched[at].starts_with("22")) {
                    stock = play(&mut wires[0], case.clone(), now, first);
                }
                [stock, patched]
            };
            let first = both();
            let [stock, patched] = if clock() / QUARTER == quarter { first } else { both() };
            assert!(stock == patched, "{stock:#?}\n{patched:#?}\nwith {schema}");
            let states = stock[1..]
                .iter()
                .filter_map(|it| Some(it.lines().last()?.split_once(": ")?.0.to_owned()));
            errors.extend(states);
            with_rows += usize::from(stock[4].contains('|') || stock[4].contains('('));
        }
    }

    let db = &mut servers[1].session();
    db.run("create extension pg_amapi");
    println!("{errors:?}, {with_rows} with rows\n{}", db.ask("table pg_amapi_totals"));
    assert!(with_rows > schemas * cases / 3 && errors.iter().all(|it| it.starts_with('2')));
    let total = |db: &mut crate::harness::Session, name| {
        db.number(&format!("select value from pg_amapi_totals where name = 'prune_early.{name}'"))
    };
    for name in [
        "not_planned",
        "not_started",
        "by_key_ranges",
        "planned_again",
        "stock_error",
        "stock_expression",
    ] {
        assert!(total(db, name) > 0 || cfg!(feature = "test-valgrind"), "{name}");
    }
}
