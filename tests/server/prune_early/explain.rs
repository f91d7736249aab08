//! What `EXPLAIN` says.

use super::{TODAY, start, start_events};
use crate::harness::{Build, Session};

/// The lines that the option adds below the plan.
fn told(db: &mut Session, sql: &str) -> String {
    let lines = db.ask(&format!("explain (pg_amapi) {sql}"));
    let is_ours = |line: &&str| {
        ["Partitions Not", "Pruned by", "Not Pruned"].iter().any(|it| line.starts_with(it))
    };
    lines.lines().filter(is_ours).collect::<Vec<_>>().join("; ")
}

#[test]
fn it_says_how_many_partitions_each_means_has_pruned() {
    let (_server, mut db) = start_events(&[]);
    db.run(&format!(
        "{}; set app.day = 5; set plan_cache_mode = force_generic_plan;
         prepare q(int) as select from e where day >= $1 and id = 9001; execute q(0)",
        super::TABLE
    ));
    for (sql, lines) in [
        (
            &*format!("select k from t where {TODAY}"),
            "Partitions Not Planned: 59; Pruned by Time: 59",
        ),
        (
            "select from e where day < current_setting('app.day')::int and id = 3001",
            "Partitions Not Planned: 19; Pruned by Session: 15; Pruned by Key Ranges: 4",
        ),
        ("execute q(2)", "Partitions Not Started: 17; Pruned by Key Ranges: 17"),
        ("select from e where day = 1", ""),
        ("select from e where v = 1", ""),
    ] {
        assert_eq!(told(&mut db, sql), lines, "{sql}");
        assert!(!db.ask(&format!("explain {sql}")).contains("Pruned"));
    }
    let json = db.ask("explain (analyze, pg_amapi, format json) execute q(2)");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&json).unwrap()[0]["Pruned by Key Ranges"],
        17
    );
}

#[test]
fn it_names_the_expression_that_it_could_not_prune_by() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "create function mine(int) returns int stable language plpgsql as 'begin return $1; end';
         create domain small as int check (value < 99); set enable_seqscan = off; set app.day = 5; set plan_cache_mode = force_generic_plan",
    );
    for (condition, reason, culprit) in [
        ("day = 1 + mine(3)", "a function is not built in", "mine(3)"),
        ("id = mine(3)", "a function is not built in", "mine(3)"),
        (
            "day = pg_backend_pid()",
            "a function reads more than the time and the session",
            "pg_backend_pid()",
        ),
        (
            "day = current_setting('app.day')::small",
            "a domain has a constraint",
            "(current_setting('app.day'::text))::small",
        ),
        (
            "day = lower(int4range(length(user), 99))",
            "a type is not a simple one",
            "int4range(length((USER)::text), 99)",
        ),
        (
            "day = (array[length(user)])[1]",
            "an expression is of another kind",
            "(ARRAY[length((USER)::text)])[1]",
        ),
    ] {
        let sql = format!("select from e where {condition}");
        let expected = format!("Not Pruned Early: {reason}; Not Pruned By: {culprit}");
        assert_eq!(told(&mut db, &sql), expected);
    }
    db.run("prepare q(int) as select from e where id = mine($1)");
    let expected = "Not Pruned Early: a function is not built in; Not Pruned By: mine($1)";
    assert_eq!(told(&mut db, "execute q(1)"), expected);
    for condition in ["day = (select 1)", "id = (select 1)"] {
        let expected = "Not Pruned Early: a value comes from a subquery or an outer query";
        assert_eq!(told(&mut db, &format!("select from e where {condition}")), expected);
    }
    assert_eq!(told(&mut db, "select from e where v = mine(3)"), "");
    let reused = "Not Pruned Early: the plan may be used again";
    assert_eq!(
        told(&mut db, "declare c cursor for select from e where day = length(user)"),
        reused
    );
    let started = "Partitions Not Started: 19; Pruned by Key Ranges: 19";
    assert_eq!(told(&mut db, "declare c cursor for select from e where id = 9001"), started);
}

#[test]
fn with_the_setting_off_it_mentions_that_only_if_it_would_help() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "create function mine() returns int stable language plpgsql as 'begin return 1; end';
         set pg_amapi.prune_early = off; set app.day = 5; set plan_cache_mode = force_generic_plan;
         prepare q(int) as select from e where day >= $1",
    );
    for (sql, would_help) in [
        ("select from e where id = 9001", true),
        ("select from e where day = current_setting('app.day')::int", true),
        ("execute q(5)", false),
        ("select from e where id > 0", false),
        ("select from e where day = 5", false),
        ("select from e where day = mine()", false),
        ("select from e where day = (select 5)", false),
        ("select from e where day < current_setting('app.day')::int + 99", false),
    ] {
        let expected = if would_help { "Not Pruned Early: its setting is off" } else { "" };
        assert_eq!(told(&mut db, sql), expected, "{sql}");
        let scans = |db: &mut Session, options| {
            db.ask(&format!("explain {options} {sql}")).matches(" on e").count()
        };
        assert_eq!(scans(&mut db, "(pg_amapi)"), scans(&mut db, ""), "{sql}");
    }
}

#[test]
fn it_lists_the_setting_among_those_that_change_plans() {
    let (_server, mut db) = start(Build::Patched);
    let sql = "set pg_amapi.lazy_scans = off; explain (settings) select";
    assert!(db.ask(sql).ends_with("Settings: pg_amapi.prune_early = 'on'"), "{}", db.ask(sql));
    db.run("set pg_amapi.prune_early = off");
    assert!(!db.ask(sql).contains("pg_amapi"));
}
