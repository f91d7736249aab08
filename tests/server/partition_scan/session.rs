//! Privileges, policies, errors, and what the same session does while a scan is open.

use super::{NEWEST, as_on_stock, node, start};
use crate::harness::Session;

#[test]
fn privileges_are_those_of_the_table_that_the_query_names() {
    let (_server, mut db) = start(&[]);
    db.run(
        "create role clerk; grant select (k) on p to clerk; grant select on p0 to clerk;
         create function secret(int) returns int stable language plpgsql as 'begin return $1; end';
         revoke execute on function secret from public; set role clerk",
    );
    let queries =
        [NEWEST, "select id from p where k = secret(1)", "select k from p where k = secret(-1)"];
    assert_eq!(
        as_on_stock(&mut db, |db| queries.map(|sql| db.ask(sql))),
        [
            "5999\n5998",
            "42501: permission denied for function secret",
            "42501: permission denied for function secret"
        ]
    );
    db.expect("select id from p order by k limit 1", "42501: permission denied for table p");
}

#[test]
fn a_policy_is_applied_before_a_function_that_leaks() {
    let (_server, mut db) = start(&[]);
    db.run(
        "create role clerk; grant select on p to clerk; alter table p enable row level security;
         create policy own on p using (v = current_setting('app.v')::int);
         create policy open on p as restrictive using (current_setting('app.open')::bool);
         alter table p0 enable row level security;
         create function leak(v int) returns bool cost 0.001 language plpgsql as 'begin assert v = 7; return true; end';
         set role clerk; set app.v = 7; prepare q as select k from p where leak(v) order by k limit 2",
    );
    let answers = as_on_stock(&mut db, |db| {
        ["on", "off", "on"].map(|it| db.ask(&format!("set app.open = {it}; execute q")))
    });
    assert_eq!(answers, ["7\n107", "", "7\n107"]);
}

#[test]
fn statistics_that_a_policy_hides_reach_no_function_that_leaks() {
    let (_server, mut db) = start(&[]);
    db.run(
        "create role clerk; grant select on p to clerk; alter table p enable row level security; create policy own on p using (v = 7);
         create function leak(int, int) returns bool immutable strict language plpgsql as 'begin raise $$saw %$$, $1; end';
         create operator <<< (function = leak, leftarg = int, rightarg = int, restrict = scalarltsel)",
    );
    let sql = "explain select from p where k <<< 5 and id = 7";
    assert!(db.ask(sql).starts_with("P0001: saw"));
    assert!(db.ask(&format!("set role clerk; {sql}")).contains("PartitionScan"));
}

#[test]
fn ddl_on_a_partition_that_an_open_scan_has_not_reached_fails_as_on_stock() {
    let (_server, mut db) = start(&[]);
    let run = |db: &mut Session, ddl: &str| {
        db.run("begin; declare c no scroll cursor for select note from p order by k limit 2; fetch c; savepoint s");
        let answer = db.ask(ddl);
        format!("{answer}; {}", db.ask("rollback to s; fetch c; rollback"))
    };
    let ddl = [
        "truncate p9",
        "drop table p9",
        "alter table p9 set (fillfactor = 50), alter v set not null",
        "reindex index p9_k_idx",
        "create table p12 partition of p for values from (6000) to (7000)",
    ];
    let answers = as_on_stock(&mut db, |db| ddl.map(|it| run(db, it)));
    assert!(
        answers[..4].iter().all(|it| it.starts_with("55006") && it.ends_with("; n1")),
        "{answers:?}"
    );
    assert_eq!(answers[4], "; n1");
}

#[test]
fn so_does_ddl_in_a_function_that_the_scan_calls() {
    let (_server, mut db) = start(&[]);
    db.run("create function wreck() returns int language plpgsql as 'begin drop table p9; return 1; end'");
    let answer = as_on_stock(&mut db, |db| db.ask("select wreck() from p where id = 7"));
    assert!(answer.starts_with("55006"), "{answer}");
}

#[test]
fn a_scan_that_has_failed_holds_up_nothing() {
    let (_server, mut db) = start(&[]);
    let answer = as_on_stock(&mut db, |db| {
        db.run("begin; declare c no scroll cursor for select 1 / (k - 1) from p order by k limit 5; savepoint s");
        let error = db.ask("fetch 3 from c");
        [error, db.ask("rollback to s; truncate p9; select count(*) from p9; rollback")]
    });
    assert_eq!(answer, ["22012: division by zero", "0"]);
}

#[test]
fn where_current_of_finds_a_portals_row() {
    let (_server, mut db) = start(&[]);
    let changed = as_on_stock(&mut db, |db| {
        let mut transaction = db.client.transaction().unwrap();
        let portal = transaction.bind("select note from p where id in (7, 4500)", &[]).unwrap();
        let name: String = transaction
            .query_one(
                "select name from pg_cursors where statement like '%4500%' and name <> ''",
                &[],
            )
            .unwrap()
            .get(0);
        let mut step = || {
            let fetched: String = transaction.query_portal(&portal, 1).unwrap()[0].get(0);
            let changed = transaction
                .query(&format!("update p set v = -1 where current of {name} returning note"), &[])
                .unwrap();
            assert_eq!(changed.iter().map(|row| row.get(0)).collect::<Vec<String>>(), [&*fetched]);
            fetched
        };
        [step(), step()]
    });
    assert_eq!(changed, ["n1", "n1500"]);
}

#[test]
fn functions_and_held_cursors_get_it() {
    let (_server, mut db) = start(&[]);
    db.run(
        "create function by_sql(n int) returns setof text language sql as 'select note from p where id = n';
         create function by_loop(n int) returns text language plpgsql as $$ declare r record; all_ text = ''; begin
             for r in select note from p order by k desc limit 2 loop all_ = all_ || r.note; end loop; return all_;
         end $$",
    );
    for (sql, rows) in [
        ("select by_sql(7)", "n1"),
        ("select by_loop(2)", "n5999n5998"),
        (
            "begin; declare c no scroll cursor with hold for select k from p order by k limit 3; fetch c; commit; fetch 5 from c; close c",
            "0\n1\n2",
        ),
    ] {
        assert_eq!(as_on_stock(&mut db, |db| db.ask(sql)), rows);
    }
}

#[test]
fn a_long_scan_can_be_cancelled() {
    let (_server, mut db) = start(&[]);
    let sql = "select count(*) from generate_series(1, 1000) a, generate_series(1, 100000) b,
               lateral (select from p where id = a + b and note = 'none' limit 1) s";
    assert!(db.ask(&format!("explain {sql}")).contains("PartitionScan"));
    db.expect(
        &format!("set statement_timeout = '300ms'; {sql}"),
        "57014: canceling statement due to statement timeout",
    );
    assert!(node(&mut db, NEWEST).ends_with("Read: 1"));
}

#[test]
fn a_statement_that_is_planned_while_ours_is_folded_is_left_to_itself() {
    let (_server, mut db) = start(&[]);
    db.run(
        "create function change() returns int language plpgsql as $$ declare n int; begin
             update p set v = -1 where id in (7, 4500); get diagnostics n = row_count; return n;
         end $$;
         create function folded() returns int immutable language plpgsql as 'begin return change(); end'",
    );
    let rows = as_on_stock(&mut db, |db| db.ask("select folded(), note from p where id = 14"));
    assert_eq!(rows, "2|n2");
}
