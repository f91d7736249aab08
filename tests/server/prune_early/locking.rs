//! Pruning a generic plan before it is locked.

use super::{TODAY, counted, locked, start};
use crate::harness::{Build, Session};

/// Prepares `sql`, whose parameter is a number of days, and has its generic plan made.
fn generic(db: &mut Session, sql: &str) {
    let sql = sql.replace("$day", "at = current_date + $1 + time '12:00'");
    db.run("deallocate all; set plan_cache_mode = force_generic_plan");
    db.run(&format!("prepare q(int) as {sql}"));
    db.run("begin; execute q(0); rollback");
}

#[test]
fn only_survivors_are_locked() {
    let (_server, mut db) = start(Build::Patched);
    db.run("create view seen as table t; create table one as select 3 n");
    for (sql, partitions) in [
        ("select k from t where $day", "t33"),
        ("select k from seen where $day", "t33"),
        ("select k from t where $day for update", "t33"),
        ("select k from t, one where $day order by k for share of one", "t33"),
        (
            "select (select k from t where $day), (select k from t where at > now() + interval '999 days')",
            "t33",
        ),
        ("update t set v = 1 where $day returning k", "t33"),
        ("update t set at = at + interval '2 days' where $day returning k", "t33 t35"),
        ("delete from t where $day returning k", "t33"),
        ("with gone as (delete from t where $day returning k) table gone", "t33"),
        ("merge into t using one on $day when matched then delete returning k", "t33"),
    ] {
        generic(&mut db, sql);
        assert_eq!(locked(&mut db, "execute q(3)").join(" "), partitions, "{sql}");
        assert!(db.ask("begin; execute q(3); rollback").starts_with('3'), "{sql}");
        assert!(!db.ask("execute q(99); execute q(null)").contains(": "), "{sql}");
    }
    // A statement that writes opens its first table even if that is pruned, unless it has another.
    assert_eq!(locked(&mut db, "execute q(99)"), ["t0"]);
}

#[test]
fn functions_lock_only_survivors_too() {
    let (_server, mut db) = start(Build::Patched);
    let query = "select k from t where at = current_date + n + time '12:00'";
    db.run(&format!(
        "set plan_cache_mode = force_generic_plan;
         create function by_sql(n int) returns int language sql as $${query}$$;
         create function by_plpgsql(n int) returns int language plpgsql as $$ begin return ({query}); end $$;
         create function by_cursor(n int) returns int language plpgsql
             as $$ declare r record; begin for r in {query} loop return r.k; end loop; end $$"
    ));
    for function in ["by_sql", "by_plpgsql", "by_cursor"] {
        db.run(&format!("select {function}(0)"));
        assert_eq!(
            locked(&mut db, &format!("select {function}(1), {function}(2)")),
            ["t31", "t32"]
        );
        assert_eq!(counted(&mut db, &format!("select {function}(-4)")), ["-4", "not_locked=59"]);
    }
}

#[test]
fn keys_of_every_simple_type_are_pruned() {
    let (_server, mut db) = start(Build::Patched);
    db.run(
        "create type mood as enum ('calm'); create domain id as int8; create extension citext;
         set plan_cache_mode = force_generic_plan",
    );
    for (type_, value, counts) in [
        ("int8", "7", "not_locked=39"),
        ("id", "7", "not_locked=39"),
        ("varchar(9)", "seven", "not_locked=39"),
        ("uuid", "00000000-0000-0000-0000-000000000007", "not_locked=39"),
        ("mood", "calm", "not_locked=39"),
        ("citext", "seven", "stock_expression=1"),
        ("id[]", "{7}", "stock_expression=1"),
        ("int4range", "[7,8)", "stock_expression=1"),
    ] {
        db.run(&format!(
            "drop table if exists h; create table h (key {type_}) partition by hash (key);
             do $$ begin for n in 0..39 loop
                 execute format('create table h%s partition of h for values with (modulus 40, remainder %1$s)', n);
             end loop; end $$;
             insert into h values ('{value}'); deallocate all; prepare q({type_}) as select * from h where key = $1"
        ));
        db.run("execute q(null)");
        assert_eq!(counted(&mut db, &format!("execute q('{value}')")), [value, counts], "{type_}");
    }
}

#[test]
fn what_cannot_be_pruned_locks_everything_and_says_why() {
    let (_server, mut db) = start(Build::Patched);
    db.run(
        "create function mine(int) returns date stable language plpgsql as 'begin return current_date; end';
         create table go (n int); create table log (k int);
         create rule a as on insert to go do instead insert into log values (1);
         create rule b as on insert to go do instead insert into log select k from t where at > now()",
    );
    for (sql, counts) in [
        ("select from t where at > mine($1)", "stock_expression=1"),
        ("insert into go values ($1)", "stock_later=1"),
        ("select from t where at > (select current_date + $1)", ""),
    ] {
        generic(&mut db, sql);
        assert_eq!(counted(&mut db, "execute q(3)")[1], counts, "{sql}");
        assert_eq!(locked(&mut db, "execute q(3)").len(), 60, "{sql}");
    }
}

#[test]
fn a_plan_whose_runs_prune_nothing_seldom_tries_until_one_does() {
    let (_server, mut db) = start(Build::Patched);
    generic(&mut db, "select k from t where at > current_date + $1");
    assert_eq!(counted(&mut db, &"execute q(-99);".repeat(31))[1], "stock_few=23");
    assert_eq!(counted(&mut db, "execute q(29)"), ["29", "stock_few=1"]);
    assert_eq!(counted(&mut db, "execute q(29); execute q(29)"), ["29\n29", "not_locked=118"]);
}

#[test]
fn a_partitioned_partition_is_locked_only_if_it_survives_or_is_pruned_again_later() {
    let (_server, mut db) = start(Build::Patched);
    db.run(
        "create table above (at timestamptz, k int, v int) partition by list (v);
         alter table above attach partition t for values in (0);
         create table t100 partition of above for values in (1) partition by list (k);
         create table t101 partition of t100 for values in (1); create table t102 partition of t100 for values in (2)",
    );
    for (more, partitions) in [("", "t33"), ("and k = (select 3)", "t100 t33")] {
        generic(&mut db, &format!("select k from above where v = $1 - 3 and $day {more}"));
        assert_eq!(locked(&mut db, "execute q(3)").join(" "), partitions);
        db.expect("execute q(3)", "3");
    }
}

#[test]
fn a_partition_that_is_being_detached_leaves_the_plan_to_stock() {
    let (server, mut db) = start(Build::Patched);
    let other = &mut server.session();
    other.run("begin; select from t");
    db.run("set statement_timeout = 300");
    assert!(db.ask("alter table t detach partition t5 concurrently").starts_with("57014"));
    db.run("reset statement_timeout");
    other.run("commit");
    generic(&mut db, "select k from t where $day");
    db.expect("execute q(3); execute q(29); execute q(-25)", "3\n29");
}

#[test]
fn errors_come_in_stocks_order() {
    let [stock, patched] = Build::BOTH.map(|build| {
        let (_server, mut db) = start(build);
        db.run("create role plain");
        generic(&mut db, "select k from t where at > current_date + 1 / ($1 - 1)");
        let answers = ["execute q(1)", "set local role plain; execute q(1)", "execute q(2)"]
            .map(|sql| db.ask(sql));
        assert!(build == Build::Stock || db.counter("prune_early.stock_error") == 2);
        answers
    });
    assert_eq!(stock, patched);
    assert!(stock[0].starts_with("22012") && stock[1].starts_with("42501"), "{stock:?}");
}

#[test]
fn a_plan_for_another_role_is_not_used() {
    let (_server, mut db) = start(Build::Patched);
    db.run(
        "create role plain; grant select on t to plain; alter table t enable row level security;
         create policy hidden on t using (k <> 3)",
    );
    generic(&mut db, "select k from t where $day");
    db.expect("execute q(3); set role plain; execute q(3); execute q(3); execute q(4)", "3\n4");
}

#[test]
fn ddl_on_a_pruned_partition_does_not_wait() {
    let (server, mut db) = start(Build::Patched);
    generic(&mut db, &format!("select k from t where {TODAY}"));
    db.run("begin; execute q(0)");
    let other = &mut server.session();
    other.run("set lock_timeout = 50; truncate t5");
    assert!(other.ask("truncate t30").starts_with("55P03"));
}

#[test]
fn a_toasted_parameter_works_after_a_commit() {
    let (_server, mut db) = start(Build::Patched);
    db.run("create table long (s text); alter table long alter s set storage external");
    db.run("insert into long values (repeat('x', 9000)); set plan_cache_mode = force_generic_plan");
    db.run(
        "do $$ declare s text = (table long); found int; begin for n in 1..3 loop
             commit;
             select k into strict found from t where at = current_date + (length(s) - 9000 + n) + time '12:00';
             assert found = n;
         end loop; end $$",
    );
}
