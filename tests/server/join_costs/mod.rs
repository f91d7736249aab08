//! With `pg_amapi.join_costs`, a join is costed for the partitions that each outer row leaves.

use crate::harness::{Build, Server, Session};

fn start() -> (Server, Session) {
    let server = Build::Patched.start_with(|it| {
        it.settings
            .extend(["pg_amapi.join_costs=on", "autovacuum=off", "jit=off"].map(String::from));
    });
    let db = server.session();
    (server, db)
}

/// Makes `u` of these rows with this key, in 40 partitions whose bounds are in terms of `n`.
fn partition(db: &mut Session, key: &str, bound: &str, more: &str) {
    db.run(&format!(
        "drop table if exists u; create table u (a int, b int, c int) partition by {key};
         do $$ begin for n in 0..39 loop
             execute replace($f$create table u# partition of u for values {bound}$f$, '#', n::text);
         end loop; end $$; {more};
         insert into u select g % 40, g / 40, g from generate_series(0, 7999) g; create index on u (c); analyze u"
    ));
}

/// The first line of the plan with the setting off and on, and whether the latter has a nested loop over an Append.
fn tops(db: &mut Session, sql: &str) -> ([String; 2], bool) {
    let [off, on] = ["off", "on"]
        .map(|it| db.ask(&format!("set local pg_amapi.join_costs = {it}; explain {sql}")));
    assert_eq!(
        db.ask(sql),
        db.ask(&format!("set local pg_amapi.join_costs = off; {sql}")),
        "{sql}"
    );
    let loops = on.contains("Nested Loop");
    ([off, on].map(|plan| plan.lines().next().unwrap().to_owned()), loops)
}

fn cost(line: &str) -> f64 {
    line.split_once("..").unwrap().1.split_once(' ').unwrap().0.parse().unwrap()
}

fn rows(line: &str) -> &str {
    line.split_once("rows=").unwrap().1
}

fn join(count: usize, condition: &str) -> String {
    format!(
        "select u.c from generate_series(1, {count}) g join u on u.c = g and {condition} order by 1"
    )
}

#[test]
fn a_few_outer_rows_get_a_nested_loop_for_every_kind_of_key() {
    let (_server, mut db) = start();
    let levels = "do $$ begin for n in 0..119 loop
        execute format('create table u%s_%s partition of u%1$s for values with (modulus 3, remainder %2$s)', n / 3, n % 3);
    end loop; end $$";
    for (key, bound, more, condition) in [
        ("range (a)", "from (#) to (# + 1)", "", "a = g % 40"),
        ("list (a)", "in (#)", "", "a = g % 40"),
        ("list (a)", "in (#)", "", "a in (g % 40, g + 1)"),
        ("list (a)", "in (# + 1)", "create table rest partition of u default", "a = g % 40"),
        ("list ((a + 1))", "in (# + 1)", "", "a + 1 = g % 40 + 1"),
        ("hash (a)", "with (modulus 40, remainder #)", "", "a = g % 40"),
        ("hash (a, b)", "with (modulus 40, remainder #)", "", "a = g % 40 and b = g / 40"),
        ("range (a, b)", "from (#, 0) to (# + 1, 0)", "", "a = g % 40 and b = g / 40"),
        ("range (a, b)", "from (#, 0) to (# + 1, 0)", "", "a = g % 40"),
        ("list (a)", "in (#) partition by hash (b)", levels, "a = g % 40 and b = g / 40"),
        ("list (a)", "in (#) partition by hash (b)", levels, "a = g % 40"),
    ] {
        partition(&mut db, key, bound, more);
        let ([off, on], loops) = tops(&mut db, &join(5, condition));
        assert!(
            loops && cost(&on) < cost(&off) && rows(&on) == rows(&off),
            "{key}, {condition}:\n{off}\n{on}"
        );
        let ([off, on], loops) = tops(&mut db, &join(4000, condition));
        assert!(!loops && on == off, "{key}, {condition}:\n{off}\n{on}");
    }
}

#[test]
fn nothing_changes_where_the_executor_would_prune_little() {
    let (_server, mut db) = start();
    for (key, bound, condition) in [
        ("list (a)", "in (#)", "b = g / 40"),
        ("list (a)", "in (#)", "a >= g % 40"),
        ("list (a)", "in (#)", "a <> g"),
        ("list (a)", "in (#)", "a = g::numeric"),
        ("list (a)", "in (#)", "a = g + b"),
        ("list (a)", "in (#)", "(a = g or b = g)"),
        ("list (a)", "in (#)", "a = g + (random() * 0)::int"),
        ("hash (a, b)", "with (modulus 40, remainder #)", "a = g % 40"),
        ("range ((b * 0), a)", "from (0, #) to (0, # + 1)", "b * 0 = g / 40"),
    ] {
        partition(&mut db, key, bound, "");
        let ([off, on], _) = tops(&mut db, &join(5, condition));
        assert_eq!(off, on, "{key}, {condition}");
    }
    partition(&mut db, "list (a)", "in (#)", "");
    db.run("set enable_partition_pruning = off");
    let ([off, on], _) = tops(&mut db, &join(5, "a = g % 40"));
    assert_eq!(off, on);
}

#[test]
fn a_subquery_is_costed_so_too_and_by_where_its_rows_are() {
    let (_server, mut db) = start();
    partition(&mut db, "hash (a)", "with (modulus 40, remainder #)", "");
    db.run("set enable_sort = off");
    let merged =
        "select (select c from u where a = g order by c limit 1) from generate_series(0, 99) g";
    let counted =
        "select (select count(*) from u where a = g and b = 3) from generate_series(0, 99) g";
    let plan = db.ask(&format!("explain {merged}"));
    assert!(plan.contains("Merge Append"), "{plan}");
    let share = |db: &mut Session, sql| {
        let ([off, on], _) = tops(db, sql);
        cost(&on) / cost(&off)
    };
    assert!(share(&mut db, merged) < 0.2 && share(&mut db, counted) < 0.1);
    // The server has that cost right, since it divides by all the children's rows.
    assert!(
        share(
            &mut db,
            "select exists (select from u where a = g and b = -3) from generate_series(0, 9) g"
        ) > 0.99
    );
    db.run("insert into u select 0, 0, 0 from generate_series(1, 80000); analyze u");
    assert!(share(&mut db, counted) > 0.5);
}

#[test]
fn without_it_a_join_is_planned_as_on_stock_even_with_prune_early() {
    let [stock, patched] = Build::BOTH.map(|build| {
        let server = build.start_with(|it| it.set("pg_amapi.prune_early", "on"));
        let db = &mut server.session();
        partition(db, "list (a)", "in (#)", "");
        // The planner expects ten elements, however many there are.
        db.ask("explain select from unnest((select array_agg(g) from generate_series(1, 40000) g)) g join u on u.c = g and a = g % 40")
    });
    assert!(stock == patched && !stock.contains("Nested Loop"), "{stock}\n{patched}");
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn the_planners_memory_grows_no_faster_than_the_partitions() {
    let (_server, mut db) = start();
    let levels = "do $$ begin for n in 0..399 loop
        execute format('create table u%s_%s partition of u%1$s for values with (modulus 10, remainder %2$s)', n / 10, n % 10);
    end loop; end $$";
    partition(&mut db, "list (a)", "in (#) partition by hash (b)", levels);
    db.run("create extension pg_amapi; set enable_hashjoin = off; set enable_mergejoin = off");
    let [few, all] = [10, 40].map(|branches| {
        let sql = join(5, &format!("a = g % 40 and b = g / 40 and a < {branches}"));
        let mut used = |setting| {
            let plan = db.ask(&format!(
                "set pg_amapi.join_costs = {setting}; explain (memory, format json) {sql}"
            ));
            let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
            plan[0]["Planning"]["Memory Used"].as_f64().unwrap()
        };
        // The first plan also fills caches.
        let [_, off, on] = ["on", "off", "on"].map(&mut used);
        on / off
    });
    assert!(all < few + 0.02 && db.counter("join_costs.lowered") > 0, "{all} against {few}");
}
