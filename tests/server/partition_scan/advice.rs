//! `EXPLAIN (PG_AMAPI)` says why a scan has many partitions, and what would help.

use super::start_on;
use crate::harness::{Build, Server, Session};

const SCAN: &str = "set pg_amapi.partition_scan = on";
const ADD: &str = "add a condition on the partition key, or use fewer partitions";
const JOINED: &str = "a join or a subquery supplies the partition key";
const LATE: &str = "the partition key's value is known only as the query starts";
const NO_KEY: &str = "there is no condition on the partition key";

fn start(build: Build) -> (Server, Session) {
    let (server, mut db) = start_on(build, &["pg_amapi.partition_scan=off"]);
    db.run(
        "alter table p add serial int; update p set serial = k; create index on p (serial); create index on p (lower(note), k);
         create table o as select g n from generate_series(1, 2000) g; set app.k = 7",
    );
    db.run("vacuum analyze");
    (server, db)
}

/// The cause and the help.
fn advice(db: &mut Session, sql: &str) -> Vec<String> {
    let plan = db.ask(&format!("begin; explain (analyze, pg_amapi) {sql}; rollback"));
    assert!(plan.contains("Execution Time"), "{sql}: {plan}");
    let labels = ["Many Partitions: ", "Would Help: "];
    let lines =
        plan.lines().filter_map(|line| labels.iter().find_map(|it| line.trim().strip_prefix(it)));
    lines.map(String::from).collect()
}

#[test]
fn the_patched_server_names_the_cause_and_what_would_help() {
    let (_server, mut db) = start(Build::Patched);
    let (prune, hidden) =
        ("set pg_amapi.prune_early = on", "a cast or a function hides the partition key");
    let compare = "compare the key itself, with a value of its own type";
    for (sql, expected) in [
        ("select from p where v = 7", [NO_KEY, ADD]),
        ("select note from p order by k desc limit 1", [NO_KEY, SCAN]),
        (
            "select from p where k > 600 and v = 7",
            [
                "the condition on the partition key leaves many",
                "narrow that condition, or use fewer partitions",
            ],
        ),
        ("select from p where k = 7.0", [hidden, compare]),
        ("select k from p where lower(note) = 'n7' and k::text = '7'", [hidden, compare]),
        (
            "select from p where k = 7 or id = 7",
            [
                "a branch of an OR lacks the partition key",
                "give each branch a condition on the key, or write a UNION",
            ],
        ),
        ("select from p where current_setting('app.k')::int = k", [LATE, prune]),
        ("select from p where k = (select 7)", [JOINED, SCAN]),
        ("select from o join p on k = n", [JOINED, SCAN]),
        ("update p set v = 0 from o where k = n", [JOINED, "set pg_amapi.join_costs = on"]),
        ("select from o join p on v = n", [NO_KEY, ADD]),
        ("select note from p where serial = 7", ["only key ranges can rule partitions out", prune]),
        ("select note from p where id = 7", ["the partitions' key ranges overlap", SCAN]),
        ("delete from p where id = 7", ["the partitions' key ranges overlap", ADD]),
    ] {
        assert_eq!(advice(&mut db, sql), expected, "{sql}");
    }
    for sql in ["select from p where k < 2000", "select from o union all select from o"] {
        assert_eq!(advice(&mut db, sql), [""; 0], "{sql}");
    }

    db.run(&format!("{SCAN}; {prune}"));
    assert_eq!(
        advice(&mut db, "select note from p where id = 3000"),
        ["the partitions' key ranges overlap", ADD]
    );
    for sql in [
        "select note from p order by k desc limit 1",
        "select note from p where serial = 7",
        "select from p where k = current_setting('app.k')::int",
    ] {
        assert_eq!(advice(&mut db, sql), [""; 0], "{sql}");
    }
}

#[test]
fn the_patched_server_tells_a_policys_or_from_the_querys() {
    let (_server, mut db) = start(Build::Patched);
    db.run(
        "create role clerk; grant select on p to clerk; alter table p enable row level security",
    );
    let own = "k = current_setting('app.k')::int";
    for policies in [
        format!("create policy own on p using ({own} or current_user = 'admin')"),
        format!("alter policy own on p using ({own}); create policy shared on p using (v = 0)"),
    ] {
        db.run(&format!("reset role; {policies}; set role clerk"));
        let told = advice(&mut db, "select from p");
        assert_eq!(told[0], "a policy has an OR, of which a branch lacks the partition key");
    }
}

#[test]
fn the_module_names_no_setting_of_a_patched_server() {
    let (_server, mut db) = start(Build::Stock);
    db.run(
        "set plan_cache_mode = force_generic_plan; prepare q(int) as select from p where k = $1",
    );
    for (sql, expected) in [
        ("select from p where k = current_setting('app.k')::int", [LATE, SCAN]),
        (
            "delete from p where k = current_setting('app.k')::int",
            [LATE, "write the value as a constant, or prepare the statement"],
        ),
        ("select note from p where serial = 7", [NO_KEY, SCAN]),
        (
            "execute q(7)",
            ["a generic plan locks every partition", "set plan_cache_mode = force_custom_plan"],
        ),
    ] {
        assert_eq!(advice(&mut db, sql), expected, "{sql}");
    }
}
