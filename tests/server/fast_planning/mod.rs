//! `pg_amapi.fast_planning` gives stock's plans and estimates. The scans' differential test covers it too.

use crate::harness::{Build, Server, Session};

const COUNTERS: [&str; 2] = ["fast_planning.quals_copied", "fast_planning.proofs_skipped"];

/// `t0` to `t3` have 100 rows each, and `alter` is run before they become partitions.
fn table(alter: &str) -> String {
    format!(
        "drop table if exists t; create table t (k int, a int, b int, s text) partition by range (k);
         create table t0 (like t); create table t1 (like t); create table t2 (like t); create table t3 (like t);
         {alter};
         do $$ begin for n in 0..3 loop
             execute format('alter table t attach partition t%s for values from (%s) to (%s)', n, n * 100, n * 100 + 100);
         end loop; end $$;
         insert into t select i, i, i % 7, i from generate_series(0, 399) i; analyze t"
    )
}

fn servers() -> [(Server, Session); 2] {
    Build::BOTH.map(|build| {
        let server = build.start();
        let mut db = server.session();
        db.run(server.pick("select", "create extension pg_amapi"));
        (server, db)
    })
}

/// The plan, which must be the same on both, and what it adds to [`COUNTERS`].
#[track_caller]
fn plan(servers: &mut [(Server, Session); 2], setup: &str, query: &str) -> (String, [u64; 2]) {
    let explain = format!("explain (verbose) {query}");
    let [stock, patched] = servers.each_mut().map(|(_, db)| {
        db.run(setup);
        db.ask(&explain)
    });
    assert_eq!(stock, patched, "after {setup}");
    (stock, servers[1].1.counted(COUNTERS, &explain))
}

#[test]
fn a_child_takes_short_cuts_only_after_one_that_is_like_it() {
    let servers = &mut servers();
    let moved = "alter table t2 drop a, add a int";
    for (alter, condition, scans, counts) in [
        ("select", "a = 5 and s::varchar like 'x%' and b::text <> current_user", 4, [3, 3]),
        ("select", "a = any ('{1, 2}') and abs(b) > (select 1) and now() > '2000-1-1'", 4, [3, 3]),
        ("select", "a = 5 or b = 5", 4, [0, 3]),
        ("select", "tableoid <> 0", 4, [0, 3]),
        ("select", "t::text <> ''", 4, [0, 3]),
        ("select", "a > 5 and a < 3", 0, [3, 0]),
        (moved, "a = 5", 4, [1, 1]),
        ("alter table t2 alter a set not null", "a is null", 3, [1, 1]),
        ("alter table t1 alter a set not null", "a is not null and b > 0", 4, [1, 1]),
        ("alter table t2 alter a set not null", "not (a is not null and s is not null)", 4, [0, 1]),
        ("alter table t2 add check (a > 150)", "a = 5", 3, [3, 1]),
    ] {
        let query = format!("select * from t where {condition}");
        let (plan, counted) = plan(servers, &table(alter), &query);
        assert_eq!((plan.matches("Seq Scan").count(), counted), (scans, counts), "{query}\n{plan}");
    }
    let off = format!("{}; set pg_amapi.fast_planning = off", table("select"));
    assert_eq!(plan(servers, &off, "select * from t where a = 5").1, [0, 0]);
}

#[test]
fn children_that_only_look_alike_are_planned_as_on_stock() {
    let servers = &mut servers();
    let setup = format!(
        "{}; create table u (like t) partition by list (a); create table u0 partition of u default;
         create table g (a int, v int generated always as (a) not null);
         create table g0 (v int generated always as (a + 1)) inherits (g);
         create table g1 (v int generated always as (a)) inherits (g); create table g2 () inherits (g)",
        table("select")
    );
    plan(servers, &setup, "select");
    for query in [
        "select * from t join u using (k) where t.a = 1 and u.b = 2",
        "select * from (select a, b from t0 union all select b, a from t1 union all select 1, a from t2) s where a = 5",
        "select * from t left join u on u.a = t.a where t.b = 1 and u.b is null",
        "select (select t.a + u.a from u where u.b = t.b) from t where b = 1",
        "update t set b = 1 where a = 5 returning old.a, new.a, a, tableoid",
        "select * from g where a is null",
    ] {
        let (plan, _) = plan(servers, "select", query);
        assert!(plan.contains("Scan on"), "{plan}");
    }
}

#[test]
fn an_access_hook_is_told_of_each_childs_proof() {
    let [stock, patched] = servers().map(|(_server, mut db)| {
        db.run(&table("select"));
        db.run("select observe(false, true); explain select from t where a > 3 and a < 5");
        db.ask("select observe(false, false)")
    });
    assert_eq!(stock, patched);
    assert!(stock.matches("int4ge").count() >= 4, "{stock}");
}

#[test]
fn statistics_of_every_layout_give_stocks_estimates() {
    let servers = &mut servers();
    // The arrays are short, long, compressed or stored apart, and some slots are empty.
    let values = [
        "(i % 900 - 450)::int2",
        "i % 3 - 1",
        "i * -100000000000",
        "i / 7.0::float8 - 9",
        "i::float4",
        "i % 9 = 0",
        "chr(65 + i % 26)::\"char\"",
        "md5((i % 700)::text)",
        "nullif(i % 2, 0) * i / 3.0",
        "date '2000-1-1' - i",
        "array[i % 50, i]",
        "int4range(i, i + i % 9)",
    ];
    for (value, target) in values.iter().flat_map(|value| [1, 100, 2000].map(|it| (value, it))) {
        let setup = format!(
            "drop table if exists s; set default_statistics_target = {target};
             create table s as select {value} v from generate_series(1, {}) i; create index on s (v); analyze s",
            (target * 300).min(3000)
        );
        plan(servers, &setup, "select");
        let probe = servers[0]
            .1
            .ask("select quote_literal(v::text) from s where v is not null offset 77 limit 1");
        for operator in
            ["=", "<", if value.contains("range") || value.contains("array") { "&&" } else { ">=" }]
        {
            let (plan, _) =
                plan(servers, "select", &format!("select from s where v {operator} {probe}"));
            assert!(plan.contains("rows="), "{plan}");
        }
    }
}
