//! Extensions that look at a query, or supply a part of it, get what they do on stock.

use super::{alike, answers, borrowing, only};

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
        db.run("select observe(true, true)");
        borrowing(server, db, QUERIES[0], 19);
        seen
    });
    assert!(results[0].contains("t19 t19_a_idx 1 1 1"), "{}", results[0]);
    assert!(results[4].matches("int4eq ").count() >= 20, "{}", results[4]);
}

#[test]
fn an_access_hook_is_told_of_every_siblings_functions_in_order() {
    let results = alike(&["plan_cache_mode=force_generic_plan"], |server, db| {
        db.run("create domain small as int check (abs(value) < 9999) check (value * 2 <> 1)");
        let queries = [
            "select abs(b), b::small from t where a = $1 + 1 and k % 2 = 0",
            "select -b, a from t where a > $1 - 1 order by a limit 1",
            "select nullif(b, 1), b is distinct from k * 2 from t where a = $1",
            "select k from t where a = $1 and k + 0 in (1, 2) and b not in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)",
            "select (array[b + 1, k])[abs(b):k - 1] from t where a = $1",
            "select (b + 1, k - 1) < (b * 2, k / 2) from t where a = $1",
            "select json_value(to_jsonb(b), '$.x' returning int
                 default pg_backend_pid() * 0 on empty default length(current_user) on error) from t where a = $1",
            "select s from t where a < length(concat($1))",
        ];
        let each = |sql| {
            db.run(&format!("deallocate all; prepare q(int) as {sql}"));
            borrowing(server, db, "execute q(5)", 19);
            db.run("select observe(false, true); execute q(5)");
            db.ask("select observe(false, false)")
        };
        queries.map(each).into()
    });
    assert_eq!(results[0].matches("int4mul").count(), 20, "{}", results[0]);
}

#[test]
fn an_extension_in_front_of_a_node_stays_there() {
    let results = alike(&[], |_, db| {
        let mut results = Vec::new();
        for kind in ["indexscan", "bitmapscan", "seqscan"] {
            for (again, rows) in
                [(false, "a >= 150"), (true, "a in (250, 1500)"), (true, "a >= 1850")]
            {
                db.run(&format!(
                    "{} select wrap_nodes({again}); select s from t where {rows}",
                    only(kind)
                ));
                results.push(db.ask("select wrapped_rows()"));
            }
        }
        results
    });
    // Only an index scan begins again.
    assert_eq!(results, ["1850", "2002", "2150", "1850", "2", "150", "1850", "2", "150"]);
}

#[test]
fn auto_explain_and_pg_stat_statements_report_the_same() {
    // Key ranges change the counts of buffers.
    let settings = [
        "shared_preload_libraries=auto_explain,pg_stat_statements",
        "log_line_prefix=",
        "pg_amapi.key_ranges=off",
    ];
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
fn jit_compiles_once_for_siblings_whose_rows_are_stored_alike() {
    let results = alike(&["jit=on"], |server, db| {
        let mut results = answers(db, &QUERIES);
        db.run("set jit_above_cost = 0");
        results.extend(answers(db, &QUERIES));
        let mut functions = |options: &str| {
            let plan = db.ask(&format!("explain ({options}) {}", QUERIES[2]));
            let count = plan.lines().find_map(|line| line.trim().strip_prefix("Functions: "));
            count.unwrap().parse::<u32>().unwrap()
        };
        let (planned, run) = (functions("verbose"), functions("analyze"));
        assert!(server.pick(run >= planned, run < planned / 10), "{run} of {planned}");
        results.push(planned.to_string());

        db.run(
            "create table wide (x int8, a int, b int); insert into wide values (1, 2, 3);
             create table narrow (x int2, a int, b int); insert into narrow values (4, 5, 6)",
        );
        results.push(borrowing(server, db, "select b from wide union all select b from narrow", 0));
        results
    });
    assert_eq!(results[..4], results[4..8]);
    assert_eq!(results[9], "3\n6");
}
