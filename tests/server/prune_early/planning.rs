//! Pruning while a plan is made.

use super::wire::Wire;
use super::{TODAY, counted, locked, raised, start};
use crate::harness::{Build, within};

#[test]
fn it_is_off_by_default_and_plans_and_locks_are_then_stocks() {
    let [stock, patched] = Build::BOTH.map(|build| {
        let server = build.start();
        let db = &mut server.session();
        db.run(&format!("{}; prepare q as select k from t where {TODAY}; execute q", super::TABLE));
        let plain = format!("select k from t where {TODAY}");
        assert_eq!([locked(db, "execute q").len(), locked(db, &plain).len()], [60; 2]);
        db.ask(&format!("explain {plain}"))
    });
    assert!(stock == patched && stock.contains("Subplans Removed: 59"), "{stock}\n{patched}");
}

#[test]
fn anyone_may_set_it_also_for_a_role_or_a_database() {
    let server = Build::Patched.start();
    server.session().run("create role plain; alter database postgres owner to plain");
    server.session().run(
        "set role plain; alter role plain set pg_amapi.prune_early = on;
         alter database postgres set pg_amapi.prune_early = on",
    );
    let db = &mut server.session();
    db.expect("set role plain; show pg_amapi.prune_early; set pg_amapi.prune_early = off", "on");
}

#[test]
fn the_time_prunes_in_every_form() {
    let (_server, mut db) = start(Build::Patched);
    for midnight in [
        "current_date",
        "current_date::timestamp",
        "current_date::text::timestamptz",
        "now()::date",
        "date_trunc('day', now())",
        "date_trunc('day', transaction_timestamp(), 'UTC')",
        "date_trunc('day', statement_timestamp())",
        "date_trunc('day', current_timestamp(3) - interval '2 days') + interval '48 hours'",
        "date_trunc('day', localtimestamp)",
        "date_trunc('day', now() at time zone 'UTC') at time zone 'UTC'",
        "date_bin('1 day', now(), '2000-01-01')",
        "to_timestamp(floor(extract(epoch from now()) / 86400) * 86400)",
        "to_date(to_char(now(), 'YYYYMMDD'), 'YYYYMMDD')",
        "localtimestamp - localtime::interval",
        "greatest(current_date, coalesce(null, now()::date - 1))",
    ] {
        let sql = format!(
            "select k from t where at >= {midnight} and at < {midnight} + interval '1 day'"
        );
        assert_eq!(counted(&mut db, &sql), ["0", "not_planned=59"], "{midnight}");
    }
    assert_eq!(
        counted(&mut db, "select k from t where at = date '2000-01-01'"),
        ["", "not_planned=60"]
    );
    let either = "select k from t where at in (current_date + time '12:00', current_date + 3 + time '12:00')";
    assert_eq!(counted(&mut db, either), ["0\n3", "not_planned=58"]);
}

#[test]
fn every_command_and_caller_that_runs_its_plan_once_is_pruned() {
    let (server, mut db) = start(Build::Patched);
    let select = format!("select k from t where {TODAY}");
    db.run("create table copied (k int)");
    for sql in [
        select.clone(),
        format!("update t set v = v + 1 where {TODAY}"),
        format!("delete from t where {TODAY} and v < 0"),
        format!("insert into copied {select}"),
        format!(
            "merge into t using copied c on t.k = c.k and {TODAY} when matched then update set v = 0"
        ),
        format!("with gone as (delete from t where {TODAY} and v < 0 returning k) table gone"),
        format!("select from copied left join t on {TODAY}"),
        format!("{select} for update"),
        format!("prepare once as {select}; execute once"),
        format!("do $$ begin perform from t where {TODAY}; end $$"),
        format!("do $$ begin execute $q${select}$q$; end $$"),
        format!("do $$ declare r record; begin for r in {select} loop end loop; end $$"),
        format!(
            "do $$ declare c cursor for delete from t where {TODAY} returning k; begin open c; move c; end $$"
        ),
        format!("select from (values (1)) v where exists ({select})"),
        format!(
            "create function g() returns setof int stable language sql as $q${select}$q$; select from g()"
        ),
        format!("create function f() returns int language sql as $${select}$$; select f()"),
    ] {
        assert_eq!(locked(&mut db, &sql), ["t30"], "{sql}");
    }
    let wire = &mut Wire::new(&server);
    for sql in [select, format!("update t set v = 1 where {TODAY} returning k")] {
        let counts = raised(&mut db, |_| {
            assert_eq!(wire.parse("", &sql, &[]).bind("", "", &[]).execute("").sync(), "0")
        });
        assert_eq!(counts, "not_planned=59", "{sql}");
    }
}

#[test]
fn sub_partitions_are_pruned_by_their_own_key() {
    let (_server, mut db) = start(Build::Patched);
    db.run(
        "create table above (at timestamptz, k int, v int) partition by list (v);
         alter table above attach partition t for values in (0);
         create table other partition of above default",
    );
    assert_eq!(
        counted(&mut db, &format!("select k from above where {TODAY}")),
        ["0", "not_planned=59"]
    );
}

#[test]
fn what_cannot_be_pruned_says_why() {
    let (server, mut db) = start(Build::Patched);
    db.run(
        "create function mine() returns timestamptz stable language plpgsql as 'begin return now(); end';
         create domain moment as timestamptz check (mine() is not null);
         create table go (); create table log (k int);
         create rule a as on insert to go do instead insert into log values (1);
         create rule b as on insert to go do instead insert into log select k from t where at > now()",
    );
    for (sql, counts) in [
        ("select from t where at > mine()", "stock_expression=1"),
        ("select from t where at > now()::moment", "stock_expression=1"),
        ("select from t where at > pg_postmaster_start_time()", "stock_expression=1"),
        (
            "select from t where at > mine() and at < current_date + 1",
            "not_planned=29 stock_expression=1",
        ),
        ("select from t where at > clock_timestamp()", ""),
        ("select from t where at > (select now())", "stock_expression=1"),
        ("select from t where k = 1", ""),
        ("select from t where at > '2000-01-01'", ""),
        ("set local enable_partition_pruning = off; select from t where at > now()", ""),
        ("declare c cursor for select from t where at > now()", "stock_reused=1"),
        ("explain (generic_plan) select from t where at > now()", "stock_reused=1"),
        ("insert into go default values", "stock_later=1"),
    ] {
        assert_eq!(
            raised(&mut db, |db| db.run(&format!("begin; {sql}; rollback"))),
            counts,
            "{sql}"
        );
    }

    let sum = format!("select sum(k) from t where {TODAY}");
    let wire = &mut Wire::new(&server);
    wire.ask("set enable_partitionwise_aggregate = on");
    assert_eq!(raised(&mut db, |_| drop(wire.ask(&sum))), "stock_partitionwise=1");
    let fixed = "select sum(k) from t where at > now() + interval '2400 hours'";
    assert_eq!(raised(&mut db, |_| drop(wire.ask(fixed))), "not_planned=60");
    let bound =
        raised(&mut db, |_| drop(wire.parse("", &sum, &[]).bind("", "", &[]).execute("").sync()));
    assert_eq!(bound, "stock_partitionwise=1");
}

#[test]
fn an_error_in_a_value_is_stocks_or_none() {
    let [stock, patched] = Build::BOTH.map(|build| {
        let (_server, mut db) = start(build);
        db.run("create role plain; revoke execute on function statement_timestamp from public");
        let answers = [
            "select from t where at > now() + interval '300000 years'",
            "select from t where at > date_trunc('timezone', now())",
            "select from t where at > date_trunc('nonsense', now()) and k = 1 and k = 2",
            "select from t where at > (now()::text || 'x')::date and k > 1 and k < 0",
            "set local role plain; select from t where at > statement_timestamp()",
        ]
        .map(|sql| db.ask(sql));
        assert!(build == Build::Stock || db.counter("prune_early.stock_error") >= 3);
        answers
    });
    assert_eq!(stock, patched);
    assert!(stock[0].starts_with("22008") && stock[2].is_empty(), "{stock:?}");
}

#[test]
fn the_stable_functions_that_are_computed_read_only_settings() {
    let server = Build::Stock.start();
    // values.rs takes each of these on trust, so a new one must be looked at.
    server.session().expect(
        "select string_agg(distinct regexp_replace(proname, '_(eq|ne|lt|le|gt|ge|cmp)_.*', '_*'), ' ') from pg_proc
         where oid < 10000 and provolatile = 's' and prolang = 12 and not proretset
           and proargtypes::regtype[] && '{date, time, timetz, timestamp, timestamptz, interval}'",
        "date date_* date_add date_out date_part date_subtract date_trunc extract in_range interval_out time \
         timestamp timestamp_* timestamp_out timestamptz timestamptz_* timestamptz_mi_interval timestamptz_out \
         timestamptz_pl_interval timetz timezone to_char",
    );
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "its partitions last a minute")]
fn a_statement_follows_the_time_across_bounds() {
    let (server, mut db) = start(Build::Patched);
    db.run(
        "create table ticks (at timestamptz) partition by range (at);
         do $$ begin for n in 0..199 loop
             execute format('create table ticks%s partition of ticks for values from (%L) to (%L)',
                 n, now() + n * interval '0.3 s', now() + (n + 1) * interval '0.3 s');
         end loop; end $$;
         create function by_sql() returns text stable language sql
             as 'select tableoid::regclass::text from ticks where at = now() limit 1';
         create function by_plpgsql(n int) returns text language plpgsql
             as 'begin return (select tableoid::regclass from ticks where at = now() limit n); end'",
    );
    let wire = &mut Wire::new(&server);
    let query = "select tableoid::regclass from ticks where at = now()";
    wire.ask(&format!("prepare q as {query}"));
    wire.parse("named", query, &[]).sync();
    let mut seen = std::collections::BTreeSet::new();
    within(50, || {
        let partition =
            wire.ask("begin; insert into ticks values (now()) returning tableoid::regclass");
        let named = wire.bind("", "named", &[]).execute("").sync();
        let others = wire.ask("execute q; select by_sql(); select by_plpgsql(1); commit");
        assert_eq!(format!("{named}\n{others}"), [&*partition; 4].join("\n"));
        seen.insert(partition);
        seen.len() > 7
    });
}
