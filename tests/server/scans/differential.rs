//! Random statements give stock's rows, errors, plans, locks and statistics.

use std::collections::BTreeSet;

use super::generate::{COMMON, Generator};
use crate::harness::{Build, Session, scale, seed};

/// Its transaction's counts for the test's tables and indexes.
const COUNTS: &str = "
    select relname, pg_stat_get_xact_numscans(oid), pg_stat_get_xact_tuples_returned(oid),
           pg_stat_get_xact_tuples_fetched(oid), pg_stat_get_xact_blocks_fetched(oid)
    from pg_class where relname ~ '^t[0-9]' order by 1";

/// Predicate locks included.
const LOCKS: &str = "
    select relation::regclass::text, locktype, page, tuple, mode from pg_locks
    where pid = pg_backend_pid() and relation::regclass::text ~ '^t([0-9]|$)' order by 1, 2, 3, 4, 5";

/// All that can be seen of one statement.
fn observe(db: &mut Session, begin: &str, sql: &str) -> [String; 4] {
    // A flush would move the counts at a moment of its own choosing.
    db.run("deallocate all; select pg_stat_force_next_flush()");
    db.run(&format!("{begin} savepoint s"));
    let answer = db.ask(sql);
    let mut locks = db.ask(LOCKS);
    if locks.starts_with("25P02") {
        locks = db.ask(&format!("rollback to s; {LOCKS}"));
    }
    db.run("rollback to s; reset role");
    let counts = db.ask(COUNTS);
    db.run("rollback; deallocate all");
    let first = sql.split(';').next().unwrap();
    let plan = match first.starts_with("prepare") {
        true => String::new(),
        false => db.ask(&format!("{begin} explain (verbose) {first}")),
    };
    db.run("rollback");
    [answer, plan, locks, counts]
}

#[test]
fn random_statements_behave_as_on_stock() {
    let mut generator = Generator::new(seed());
    let servers = Build::BOTH.map(|build| {
        build.start_with(|it| {
            it.set("jit", "off");
            // Two runs of a parallel plan differ on stock too.
            it.set("max_parallel_workers_per_gather", "0");
        })
    });
    let mut sessions = servers.each_ref().map(|server| server.session());
    sessions.iter_mut().for_each(|db| db.run(COMMON));
    let (mut errors, mut plans, mut with_rows) = (BTreeSet::new(), String::new(), 0);
    let (schemas, statements) =
        if cfg!(feature = "test-valgrind") { (2, 40) } else { (scale(12), 120) };
    for _ in 0..schemas {
        let schema = generator.schema();
        sessions.iter_mut().for_each(|db| schema.iter().for_each(|sql| db.run(sql)));
        for _ in 0..statements {
            let (begin, sql) = (generator.begin(), generator.statement());
            let [stock, patched] = sessions.each_mut().map(|db| observe(db, &begin, &sql));
            let plan = &stock[1];
            for (stock, patched) in stock.iter().zip(&patched) {
                let lines = stock.lines().zip(patched.lines());
                let different: Vec<_> = lines.filter(|(a, b)| a != b).take(9).collect();
                assert!(
                    stock == patched,
                    "{different:?}\nafter {begin}{sql}\n{plan}\nwith {}",
                    schema.join(";\n")
                );
            }
            match stock[0].split_once(": ").filter(|(state, _)| state.len() == 5) {
                Some((state, _)) => drop(errors.insert(state.to_owned())),
                None => with_rows += usize::from(!stock[0].is_empty()),
            }
            plans += &stock[1];
        }
    }

    let db = &mut sessions[1];
    db.run("create extension pg_amapi");
    println!("{errors:?}, {with_rows} with rows\n{}", db.ask("table pg_amapi_stats"));
    let total = schemas * statements;
    assert!(with_rows > total / 3 && !errors.contains("42601") && !errors.contains("42883"));
    for counter in [
        "lazy_scans.deferred",
        "lazy_scans.built",
        "lazy_scans.ended_early",
        "remember_sizes.hits",
        "fast_lookups.relation_hits",
    ] {
        assert!(db.counter(counter) > total as u64 / 4, "{counter}");
    }
    if !cfg!(feature = "test-valgrind") {
        assert!(errors.contains("42501") && errors.contains("22012"));
        for node in [
            "Merge Append",
            "Index Only Scan",
            "Scan Backward",
            "Bitmap Heap",
            "InitPlan",
            "SubPlan",
            "Nested Loop",
            "Order By:",
        ] {
            assert!(plans.contains(node), "no plan had {node}");
        }
    }
}
