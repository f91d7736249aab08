//! A statement that was warmed on some values does no more work for others than it does on stock.

use fastrand::Rng;

use crate::harness::{Build, Session, scale, seed};

/// `$1` is a status, `$2` a name's prefix, `$3` an id that may be null, and `$4` a small number.
const CONDITIONS: [&str; 8] = [
    "status = $1",
    "status = $1",
    "name like $2",
    "($3 is null or id = $3)",
    "id = $3",
    "k = $4",
    "k > length(current_user) - $4",
    "true",
];
const STATEMENTS: [&str; 5] = [
    "select id from t where # and # order by id desc limit $4",
    "select id from t where # order by id limit 5",
    "select count(*) from t where # and #",
    "select count(*) from t join d on d.v = t.id % 100 where # and #",
    "select id from newest($1, $4)",
];
const INDEXES: [&str; 4] =
    ["(status)", "(status, id)", "(id) where status = 9", "(name text_pattern_ops)"];

/// Nearly all rows have the status 0, and the others are among the oldest.
fn schema(random: &mut Rng) -> String {
    let partitions = random.usize(4..30);
    let mut sql = format!(
        "drop table if exists t cascade; create table t (id int, k int, status int, name text) partition by list (k);
         do $$ begin for n in 0..{partitions} - 1 loop
             execute format('create table t%s partition of t for values in (%1$s)', n);
         end loop; end $$;
         insert into t select i, i * {partitions} / 24000, case when i < 900 and i % 9 = 0 then i / 90 else 0 end,
             case when i % 999 = 0 then 'rare' else 'common' end || i from generate_series(0, 23999) i;
         create index on t (id);
         create function newest(int, int) returns setof t stable language sql
             as 'select * from t where status = $1 order by id desc limit $2';
         create view oldest as select * from t where k <= 899 * {partitions} / 24000;
         create function newest_of_oldest(int, int) returns setof t stable language sql
             as 'select * from oldest where status = $1 order by id desc limit $2';"
    );
    for index in INDEXES.iter().filter(|_| random.u8(..4) > 0) {
        sql += &format!("create index on t {index};");
    }
    sql + "analyze t"
}

fn arguments(random: &mut Rng, is_common: bool) -> String {
    let (id, small) = (random.u32(..24_000), random.u8(1..4));
    match is_common {
        true => format!(
            "0, 'c%', {}, {small}",
            if random.bool() { "null".into() } else { id.to_string() }
        ),
        false => format!("{}, 'rare%', {id}, {small}", random.u8(7..11)),
    }
}

/// The answer, and how many rows and index entries were read for it.
fn run(db: &mut Session, arguments: &str) -> (String, u64) {
    let read = "select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class where relnamespace = 'public'::regnamespace";
    db.run("begin");
    let before = db.number(read);
    let answer = db.ask(&format!("execute q({arguments})"));
    let work = db.number(read) - before;
    db.run("commit");
    (answer, work)
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn random_statements_on_skewed_values_do_no_more_work_than_stocks() {
    let random = &mut Rng::with_seed(seed());
    let servers = Build::BOTH.map(|build| {
        build.start_with(|it| {
            let settings =
                ["pg_amapi.prune_early=on", "autovacuum=off", "max_parallel_workers_per_gather=0"];
            it.settings.extend(settings.map(String::from));
        })
    });
    // Stock's custom plans give the rows, and its own choice of plans the bound on work.
    let mut sessions = [0, 0, 1].map(|server| servers[server].session());
    // A query that key ranges prune is planned as if it had named those partitions, which can be worse on stock too.
    let named = &mut servers[0].session();
    for db in [&mut sessions[0], named] {
        db.run("set plan_cache_mode = force_custom_plan");
    }
    for db in &mut sessions[1..] {
        db.run("create table d as select generate_series(0, 99) v; create unique index on d (v); analyze d");
    }
    let mut settled = [0; 2];
    for _ in 0..scale(3) {
        let schema = schema(random);
        sessions[1..].iter_mut().for_each(|db| db.run(&schema));
        for _ in 0..20 {
            let mut sql = random.choice(STATEMENTS).unwrap().to_owned();
            while sql.contains('#') {
                sql = sql.replacen('#', random.choice(CONDITIONS).unwrap(), 1);
            }
            let of_oldest =
                sql.replace("from t ", "from oldest t ").replace("newest(", "newest_of_oldest(");
            named.run(&format!("deallocate all; prepare q(int, text, int, int) as {of_oldest}"));
            let is_common = random.u8(..4) > 0;
            let first = arguments(random, is_common);
            let generic = sessions.each_mut().map(|db| {
                db.run(&format!("deallocate all; prepare q(int, text, int, int) as {sql}"));
                db.run(&format!("execute q({first});").repeat(9));
                db.number("select generic_plans from pg_prepared_statements") > 0
            });
            assert_eq!(generic[2], generic[1], "{sql} with {first}\n{schema}");
            settled[usize::from(generic[1])] += 1;
            for is_common in [!is_common, is_common, !is_common] {
                let arguments = arguments(random, is_common);
                let [custom, stock, ours] = sessions.each_mut().map(|db| run(db, &arguments));
                let is_pruned = !is_common && (sql.contains("status") || sql.contains("newest"));
                let if_named = if is_pruned { run(named, &arguments).1 } else { 0 };
                assert!(
                    ours.0 == custom.0 && ours.1 <= (stock.1.max(custom.1) * 2).max(if_named) + 100,
                    "{sql} with {first}, then {arguments}: {ours:?} against {stock:?}\n{schema}"
                );
            }
        }
    }
    assert!(settled.iter().all(|&count| count > 5), "{settled:?}");
}
