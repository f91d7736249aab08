//! Extensions that look at a query, or supply a part of it, get what they do on stock.

use super::{alike, answers};

const QUERIES: [&str; 4] = [
    "select * from t where a = 1500",
    "select a from t where a > 1850 order by a limit 3",
    "select s, b from t where a = (select 250) and b > 0",
    "update t set b = b where a = 700",
];

#[test]
fn a_walker_and_an_access_hook_see_the_same() {
    let results = alike(&[], |server, db| {
        let mut seen = Vec::new();
        for watch in ["true, false", "false, true"] {
            for sql in QUERIES {
                db.run(&format!("{sql}; select observe({watch}); {sql}"));
                seen.push(db.ask("select observe(false, false)"));
            }
        }
        if server.has_our_code() {
            db.run("create extension pg_amapi; select observe(false, true)");
            db.expect("select active from pg_amapi_features where feature = 'lazy_scans'", "f");
            db.run("select observe(false, false); drop extension pg_amapi");
        }
        seen
    });
    assert!(results[0].contains("t19 t19_a_idx 1 1 1"), "{}", results[0]);
    assert!(results[4].matches("65 ").count() >= 20, "{}", results[4]);
}

#[test]
fn auto_explain_and_pg_stat_statements_report_the_same() {
    let settings = ["shared_preload_libraries=auto_explain,pg_stat_statements", "log_line_prefix="];
    let results = alike(&settings, |server, db| {
        db.run("create extension pg_stat_statements");
        answers(db, &QUERIES);
        db.run("select pg_stat_statements_reset(); set auto_explain.log_verbose = on; set auto_explain.log_timing = off");
        for analyze in ["off", "on"] {
            db.run(&format!(
                "set auto_explain.log_analyze = {analyze}; set auto_explain.log_min_duration = 0"
            ));
            answers(db, &QUERIES);
        }
        db.run("set auto_explain.log_min_duration = -1");
        let log = server.log().unwrap();
        let plans =
            log.lines().filter(|line| line.starts_with('\t') && !line.contains("Query Identifier"));
        let counts = "select query, calls, rows, shared_blks_hit + shared_blks_read from pg_stat_statements \
            where query ~ '(from|update) t ' order by 1";
        plans.map(String::from).chain([db.ask(counts)]).collect()
    });
    assert!(results.iter().filter(|line| line.contains("using t19_a_idx")).count() >= 8);
    assert_eq!(results.last().unwrap().lines().count(), 4);
}

#[test]
fn another_table_access_method_gets_every_call() {
    let results = alike(&[], |server, db| {
        // The heap's index build refuses any other handler, so that is changed afterwards.
        db.run(
            "create access method counting type table handler heap_tableam_handler;
             alter table t15 set access method counting;
             update pg_am set amhandler = 'counting_handler' where amname = 'counting'",
        );
        // `alike` looks for lazy scans in this session, but only a new one gets the handler.
        db.run(QUERIES[0]);
        let db = &mut server.session();
        let counted = format!("{}; select counted_calls()", QUERIES[0]);
        let bitmaps = "set enable_bitmapscan = on; set enable_indexscan = off";
        answers(db, &[&counted, &counted, bitmaps, &counted])
    });
    let calls = [0, 1, 3].map(|index| results[index].lines().last().unwrap());
    assert_eq!(calls, ["1 1 0", "1 1 0", "2 0 1"]);
}

#[test]
fn foreign_and_parallel_siblings_give_the_same_rows() {
    let results = alike(&[], |server, db| {
        db.run(&format!(
            "create extension postgres_fdw;
             create server other foreign data wrapper postgres_fdw options (host '{}', port '5432', dbname 'postgres');
             create user mapping for postgres server other options (user 'postgres');
             alter table t detach partition t7;
             create foreign table f partition of t for values from (700) to (800) server other options (table_name 't7')",
            server.dir().display()
        ));
        let sorted =
            "select * from (select * from t where a in (250, 750, 1500) offset 0) s order by a";
        let merged = "select * from t where a between 695 and 805 order by a";
        answers(
            db,
            &[
                sorted,
                merged,
                "alter server other options (async_capable 'on')",
                sorted,
                "drop foreign table f; set debug_parallel_query = on; set parallel_setup_cost = 0",
                sorted,
                "set parallel_tuple_cost = 0; set min_parallel_index_scan_size = 0; select sum(b) from t where a > 5",
            ],
        )
    });
    assert_eq!([0, 1, 3, 5].map(|index| results[index].lines().count()), [3, 111, 3, 2]);
}

#[test]
#[ignore = "needs a build with LLVM; the part `llvm` runs it"]
fn jit_compiles_the_same_functions() {
    let results = alike(&["jit=on"], |_, db| {
        let mut results = answers(db, &QUERIES);
        db.run("set jit_above_cost = 0");
        results.extend(answers(db, &QUERIES));
        let plan = db.ask(&format!("explain {}", QUERIES[2]));
        results.extend(plan.lines().filter(|line| line.contains("Functions:")).map(String::from));
        results
    });
    assert_eq!(results[..4], results[4..8]);
    assert_eq!(results.len(), 9);
}
