//! Random writes on partitions with unlike columns, under policies and behind a concurrent writer, do what
//! stock's custom plans do. Those are not pruned as the executor starts, and so are right.

use fastrand::Rng;

use crate::harness::{Build, Server, Session, scale, seed};

const PARTITIONS: u32 = 8;
const ROWS: u32 = 40 * PARTITIONS;
const COLUMNS: [&str; 6] = ["id int", "k int", "owner text", "note text", "x int", "v int"];
const INDEXES: [&str; 4] = ["(id)", "(x, k)", "(id desc, v)", "(k, id)"];
const POLICIES: [&str; 3] = [
    "using (owner = current_user)",
    "using (true) with check (owner = current_user)",
    "using (note <> owner) with check (v < 1000 and note like 'n%')",
];

/// `$1` is a row's id, `$2` at most its key, `$3` any key, and `$4` an owner.
const TARGETS: [&str; 6] = [
    "t.id = $1 and t.k >= $2",
    "t.id = $1 and t.k in ($2, $1 / 40)",
    "t.id = $1 and t.k = (select k from u where id = $1)",
    "t.id = $1 and t.k = (select k from u where id = $1) and t.k >= $2",
    "t.k >= $2 and (t.k, t.x) in (select k, x from u where id = $1)",
    "t.id = $1",
];
const CHANGES: [&str; 4] =
    ["v = t.v + 1", "k = $3", "k = $3, owner = $4", "owner = $4, k = $3, v = t.x"];
const RETURNED: [&str; 4] =
    ["t.owner, t.x", "t.note, t.v, t.tableoid::regclass", "old.k, new.k, new.note, old.v", "t"];
const STATEMENTS: [&str; 7] = [
    "update t set $change where $target returning $returned",
    "update t set $change from u where u.id = $1 and t.k = u.k and t.x = u.x and t.k >= $2 returning $returned",
    "with moved as (update t set $change where $target returning t.*) select owner, note, x from moved",
    "delete from t where $target returning $returned",
    "select t.owner, t.v from t where $target for update",
    "select t.note, t.v from u join t on t.k = u.k and t.x = u.x where u.id = $1 and t.k >= $2 for share",
    "merge into t using (select * from u where id = $1) u on t.k = u.k and t.x = u.x and t.k >= $2
         when matched and t.v > 2000 then delete when matched then update set $change
         when not matched then insert values (u.id, $3, $4, 'new', u.x, 0) returning merge_action(), $returned",
];
/// What another transaction has done to the row, and then commits.
const WRITES: [&str; 6] = [
    "update t set v = v + 10",
    "update t set v = v + 10",
    "update t set v = v + 10",
    "update t set x = -x",
    "update t set k = (k + 1) % 8",
    "delete from t",
];

/// The columns in some order, with or without one that is dropped.
fn table(random: &mut Rng, name: &str, more: &str) -> String {
    let mut columns = COLUMNS.to_vec();
    if random.bool() {
        random.shuffle(&mut columns);
    }
    if random.bool() {
        columns.insert(random.usize(..=COLUMNS.len()), "gone int");
    }
    format!(
        "create table {name} ({}) {more}; alter table {name} drop if exists gone;",
        columns.join(", ")
    )
}

fn schema(random: &mut Rng) -> String {
    let mut sql = format!(
        "drop table if exists t, u; create table t ({}) partition by list (k);",
        COLUMNS.join(", ")
    );
    for k in 0..PARTITIONS {
        let name = format!("t{k}");
        if random.u8(..5) == 0 {
            sql += &table(random, &name, "partition by hash (x)");
            for half in 0..2 {
                sql += &table(random, &format!("{name}_{half}"), "");
                sql += &format!(
                    "alter table {name} attach partition {name}_{half} for values with (modulus 2, remainder {half});"
                );
            }
        } else {
            sql += &table(random, &name, "");
        }
        sql += &format!(
            "alter table t attach partition {name} for values in ({k}); create index on {name} {};",
            random.choice(INDEXES).unwrap()
        );
    }
    sql + &format!(
        "create table u as select i id, i / 40 k, i * 3 x from generate_series(0, {ROWS} - 1) i; create index on u (id);
         insert into t select id, k, 'ann', 'note ' || id, x, 0 from u; grant all on t, u to ann;
         alter table t enable row level security; create policy it on t {}; analyze t, u",
        random.choice(POLICIES).unwrap()
    )
}

fn statement(random: &mut Rng) -> String {
    let holes: [(&str, &[&str]); 3] =
        [("$target", &TARGETS), ("$change", &CHANGES), ("$returned", &RETURNED)];
    let sql = random.choice(STATEMENTS).unwrap().to_owned();
    holes
        .iter()
        .fold(sql, |sql, (hole, choices)| sql.replace(hole, random.choice(*choices).unwrap()))
}

/// Runs one statement a few times, as `random` decides. Gives each answer with the row as it then is, and
/// whether the statement had to wait. Each run's row is put back afterwards.
fn play(server: &Server, [db, writer]: &mut [Session; 2], mut random: Rng) -> Vec<(String, bool)> {
    let sql = statement(&mut random);
    let mode = random.choice(["auto", "force_generic_plan", "force_generic_plan"]).unwrap();
    let (prunes, joins) = (random.bool(), random.u8(..4) == 0);
    db.run(&format!(
        "deallocate all; set role {}; set plan_cache_mode = {}; set pg_amapi.prune_early = {prunes};
         set enable_hashjoin = {joins}; set enable_mergejoin = {joins}; prepare q(int, int, int, text) as {sql}",
        random.choice(["ann", "none"]).unwrap(),
        server.pick("force_custom_plan", mode),
    ));
    let mut answers = vec![(format!("{sql} under {mode}, pruning {prunes}"), false)];
    for _ in 0..if mode == "auto" { 9 } else { 3 } {
        let id = random.u32(..ROWS);
        let (least, to) = (random.u32(..=id / 40), random.u32(..PARTITIONS));
        let owner = random.choice(["ann", "ann", "bob"]).unwrap();
        let execute = format!("execute q({id}, {least}, {to}, '{owner}')");
        let (answer, waited) = if random.u8(..3) == 0 {
            writer.run(&format!("begin; {} where id = {id}", random.choice(WRITES).unwrap()));
            server.beside(db, &execute, || writer.run("commit"))
        } else {
            (db.ask(&execute), false)
        };
        let rows =
            writer.ask(&format!("select t, tableoid::regclass from t where id = {id} order by 1"));
        answers.push((format!("{execute}: {answer}; {rows}"), waited));
        writer.run(&format!(
            "delete from t where id = {id}; insert into t select id, k, 'ann', 'note ' || id, x, 0 from u where id = {id}"
        ));
    }
    answers
}

#[test]
fn random_writes_do_what_stocks_custom_plans_do() {
    let random = &mut Rng::with_seed(seed());
    let servers = Build::BOTH.map(Build::start);
    let mut sessions = servers.each_ref().map(|server| [server.session(), server.session()]);
    sessions.iter_mut().for_each(|[_, writer]| writer.run("create role ann"));
    let (schemas, cases) = if cfg!(feature = "test-valgrind") { (2, 8) } else { (scale(6), 25) };
    let (mut waits, mut refusals) = (0, 0);
    for _ in 0..schemas {
        let schema = schema(random);
        sessions.iter_mut().for_each(|[_, writer]| writer.run(&schema));
        for _ in 0..cases {
            let case = random.fork();
            let [stock, patched] =
                [0, 1].map(|it| play(&servers[it], &mut sessions[it], case.clone()));
            assert!(stock == patched, "{stock:#?}\n{patched:#?}\nwith {schema}");
            waits += stock.iter().filter(|it| it.1).count();
            refusals += stock.iter().filter(|it| it.0.contains("42501")).count();
        }
    }
    assert!(waits > schemas * cases / 2 && (refusals > 0 || schemas < 3), "{waits}, {refusals}");
}
