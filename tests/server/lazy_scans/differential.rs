//! Random statements give stock's rows, errors, plans, locks, statistics and audit trail.

use std::collections::BTreeSet;

use super::generate::{self, Case, UNLOCKED};
use super::schema::{COMMON, QUERYING, schema};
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

/// All that can be seen of one case. The first two are its answer and its plan. Key ranges change the
/// counts of buffers, and nothing else.
fn observe([db, other]: &mut [Session; 2], case: &Case, has_ranges: bool) -> [String; 6] {
    // A flush would move the counts at a moment of its own choosing.
    db.run("deallocate all; select pg_stat_force_next_flush()");
    db.run(&format!("{} savepoint s", case.begin));
    let mut answer = db.ask(&case.sql);
    if !case.rest.is_empty() {
        other.run(case.meanwhile);
        answer = [db.ask(&case.rest), answer].join("\n");
    }
    let mut locks = db.ask(LOCKS);
    if locks.starts_with("25P02") {
        locks = db.ask(&format!("rollback to s; {LOCKS}"));
    }
    db.run("rollback to s; reset role");
    let counts =
        if has_ranges { COUNTS.replace("blocks_fetched", "numscans") } else { COUNTS.into() };
    let (audit, counts) = (db.ask("select observe(false, false)"), db.ask(&counts));
    db.run("rollback; deallocate all");
    if !case.meanwhile.is_empty() {
        other.run(UNLOCKED);
    }

    let plan = explain(db, case, "verbose");
    if case.parallel {
        // Two runs of such a plan differ on stock too, even in which row raises an error first.
        // So they mark different index entries as dead, and the leader caches the metapages of
        // different indexes. Later statements' counts would show both.
        db.run("vacuum (index_cleanup on, truncate off) t");
        db.run("update pg_class set relam = relam where relname ~ '^t[0-9]' and relkind = 'i'");
        let mut rows: Vec<_> =
            answer.lines().map(|row| if is_about_data(row) { "22000: " } else { row }).collect();
        rows.sort();
        return [rows.join("\n"), plan, locks, audit, String::new(), String::new()];
    }
    let options = format!("analyze, timing off, summary off, buffers {}", !has_ranges);
    [answer, plan, locks, audit, counts, explain(db, case, &options)]
}

fn is_about_data(answer: &str) -> bool {
    ["22012: ", "23514: "].iter().any(|state| answer.starts_with(state))
}

fn explain(db: &mut Session, case: &Case, options: &str) -> String {
    let first = case.sql.split(';').next().unwrap();
    if first.starts_with("prepare") {
        return String::new();
    }
    db.run(&case.begin);
    let plan = db.ask(&format!("explain ({options}) {first}"));
    db.run("rollback; select observe(false, false)");
    // What follows has the catalog's buffers, and how many functions were compiled.
    let lines = plan.lines().take_while(|line| !["Planning:", "JIT:"].contains(line));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn random_statements_behave_as_on_stock() {
    match cfg!(feature = "test-valgrind") {
        true => drop(compare("jit=off", 2, 40)),
        false => {
            let seen = compare("jit=off", scale(12), 120);
            for sign in [
                "42501: ",
                "22012: ",
                "23514: ",
                "Merge Append",
                "Index Only Scan",
                "Scan Backward",
                "Bitmap Heap",
                "Seq Scan on public.t1",
                "Parallel Append",
                "Parallel Index",
                "InitPlan",
                "SubPlan",
                "Nested Loop",
                "Order By:",
                "Rows Removed by Filter",
                "Buffers: ",
                "int4eq ",
            ] {
                assert!(seen.contains(sign), "nothing had {sign}");
            }
        }
    }
}

#[test]
#[ignore = "needs a build with LLVM; the part `llvm` runs it"]
fn jit_leaves_random_statements_as_on_stock() {
    compare("jit_above_cost=0", 4, 40);
}

/// Returns all that was seen.
fn compare(setting: &str, schemas: usize, statements: usize) -> String {
    let random = &mut fastrand::Rng::with_seed(seed());
    let servers = Build::BOTH.map(|build| {
        build.start_with(|it| {
            it.set("max_parallel_workers_per_gather", "0");
            it.set("jit_optimize_above_cost", "-1");
            it.set("jit_inline_above_cost", "-1");
            it.settings.push(setting.into());
        })
    });
    servers.iter().for_each(|it| it.session().run(&format!("{COMMON}; {QUERYING}; {UNLOCKED}")));
    let mut sessions = servers.each_ref().map(|server| [server.session(), server.session()]);
    sessions.iter_mut().for_each(|[_, other]| other.run(UNLOCKED));
    let (mut errors, mut seen, mut with_rows) = (BTreeSet::new(), String::new(), 0);
    for has_ranges in (0..schemas).map(|round| round % 2 == 1) {
        let schema = schema(random);
        sessions
            .iter_mut()
            .for_each(|[db, _]| db.run(&format!("set pg_amapi.key_ranges = {has_ranges}")));
        sessions.iter_mut().for_each(|[db, _]| schema.sql.iter().for_each(|sql| db.run(sql)));
        for _ in 0..statements {
            let case = generate::case(random, &schema);
            let [stock, patched] = sessions.each_mut().map(|both| observe(both, &case, has_ranges));
            let plan = &stock[1];
            for (stock, patched) in stock.iter().zip(&patched) {
                let lines = stock.lines().zip(patched.lines());
                let different: Vec<_> = lines.filter(|(a, b)| a != b).take(9).collect();
                assert!(
                    stock == patched,
                    "{different:?}\nafter {case:?}\n{plan}\nwith {}",
                    schema.sql.join(";\n")
                );
            }
            match stock[0].split_once(": ").filter(|(state, _)| state.len() == 5) {
                Some((state, _)) => drop(errors.insert(state.to_owned())),
                None => with_rows += usize::from(!stock[0].trim().is_empty()),
            }
            seen.extend(stock);
        }
    }

    let db = &mut sessions[1][0];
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
        "key_ranges.searched",
    ] {
        assert!(db.counter(counter) > total as u64 / 4, "{counter}");
    }
    seen
}
