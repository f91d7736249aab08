//! Random queries give the rows of stock's custom plans, and leave the tables locked that stock does.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{generate, in_worker, major, start_empty, start_empty_on};
use crate::harness::{Build, Server, Session, scale, seed};

/// Some packaged servers have no ICU.
const SETUP: &str = "
    do $$ begin create collation other from \"und-x-icu\"; exception when undefined_object then create collation other from \"POSIX\"; end $$;
    create table o (x int); insert into o values (2), (null), (40), (10), (2), (57), (4); analyze o;
    create function same(int) returns int stable language plpgsql as 'begin return $1; end'; set jit = off";

/// Each is turned off for some queries, so that every kind of plan is made.
const METHODS: [&str; 8] = [
    "seqscan",
    "seqscan",
    "indexonlyscan",
    "indexscan",
    "bitmapscan",
    "sort",
    "hashjoin",
    "material",
];

const LOCKS: &str =
    "select string_agg(relname, ' ' order by relname) from pg_locks join pg_class on oid = relation
    where pid = pg_backend_pid() and relkind in ('r', 'p') and relname like 't%'";

/// The rows, and then the tables that are locked.
fn run(db: &mut Session, settings: &str, call: &str, is_ordered: bool) -> (Vec<String>, String) {
    db.run(&format!("discard plans; begin; {settings}"));
    let mut rows: Vec<_> = db.ask(call).lines().map(String::from).collect();
    if !is_ordered {
        rows.sort();
    }
    let locks = db.ask(LOCKS);
    db.ask("rollback");
    (rows, locks)
}

fn compare(server: &Server, seed: u64) {
    let (db, random) = (&mut server.session(), &mut Rng::with_seed(seed));
    db.run(SETUP);
    let (mut seen, in_worker) = (BTreeSet::new(), in_worker(db));
    let option = if major(db) == 18 { ", pg_amapi" } else { "" };
    for _ in 0..scale(if cfg!(feature = "test-valgrind") { 2 } else { 10 }) {
        let table = generate::table(random);
        table.iter().for_each(|sql| db.run(sql));
        for _ in 0..60 {
            if random.u8(..12) == 0 {
                db.run(&generate::change(random));
            }
            let (sql, is_ordered) = generate::query(random);
            db.run(&format!("deallocate all; prepare q(int, int) as {sql}"));
            let call = format!("execute q({}, {})", random.u8(..62), random.u8(..2));
            let off = METHODS.iter().filter(|_| random.u8(..3) == 0);
            let mut settings: String =
                off.map(|it| format!("set local enable_{it} = off;")).collect();
            let mode = if random.bool() { "custom" } else { "generic" };
            settings += &format!(
                "set local plan_cache_mode = force_{mode}_plan; set local pg_amapi.debug_force_partition_scan = {};
                 set local {in_worker} = {}; set local work_mem = '64kB';",
                random.u8(..5) > 0,
                random.u8(..30) == 0,
            );
            if server.build == Build::Patched && random.u8(..4) == 0 {
                settings += "set local pg_amapi.prune_early = on;";
            }
            let stock = "set local pg_amapi.partition_scan = off;";
            let (rows, _) = run(
                db,
                &format!("{stock} set local plan_cache_mode = force_custom_plan"),
                &call,
                is_ordered,
            );
            let ours = run(db, &settings, &call, is_ordered);
            // Below the first partition, only constants prune what the node locks.
            let locks = match settings.contains("prune_early") {
                true => ours.1.clone(),
                false => run(db, &format!("{settings} {stock}"), &call, is_ordered).1,
            };
            let plan =
                db.ask(&format!("begin; {settings} explain (costs off{option}) {call}; rollback"));
            assert_eq!(
                ours,
                (rows, locks),
                "{};\n{settings}\n{sql};\n{call};\n{plan}",
                table.join(";\n")
            );
            // The option's advice looks into stock's plan too.
            let stocks = db.ask(&format!(
                "begin; {settings} {stock} explain (costs{option}) {call}; rollback"
            ));
            assert!(stocks.contains("cost="), "{sql}: {stocks}");
            seen.extend(
                plan.lines()
                    .filter_map(|it| it.split_once("Scan Method: "))
                    .map(|it| it.1.to_owned()),
            );
        }
    }
    assert!(seen.len() == 6 || cfg!(feature = "test-valgrind"), "{seen:?}");
    assert!(db.counter("partition_scan.partitions_read") > 0);
}

#[test]
fn random_queries_give_stocks_rows_with_the_module() {
    compare(&start_empty(&[]), seed());
}

#[test]
fn random_queries_give_stocks_rows_beside_the_other_features() {
    let server = start_empty_on(Build::Patched, &["pg_amapi.join_costs=on"]);
    compare(&server, seed() + 1);
    let skipped =
        "select value > 0 from pg_amapi_totals where name = 'partition_scan.skipped_by_key_ranges'";
    server.session().expect(skipped, "t");
}
