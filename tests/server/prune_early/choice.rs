//! A prepared statement settles on its generic plan where it does on stock, and nowhere else.

use super::{EVENTS, LEARN, locked, start_events};
use crate::harness::{Build, Session};

/// How many of so many runs of `q` with these arguments are of a generic plan.
fn generic_runs(db: &mut Session, arguments: &str, runs: usize) -> u64 {
    let count = "select generic_plans from pg_prepared_statements where name = 'q'";
    let before = db.number(count);
    db.run(&format!("execute q({arguments});").repeat(runs));
    db.number(count) - before
}

/// Runs `test` on stock and with the setting on, which must give the same result.
fn alike<T: PartialEq + std::fmt::Debug>(test: impl Fn(&mut Session) -> T) -> T {
    let stock = Build::Stock.start_with(|it| it.set("autovacuum", "off"));
    stock.session().run(EVENTS);
    let (_server, mut db) = start_events(&[]);
    let expected = test(&mut stock.session());
    assert_eq!(test(&mut db), expected);
    expected
}

#[test]
fn it_settles_as_on_stock() {
    let joins: String = (1..=6).map(|n| format!(" join d d{n} on d{n}.v = e.v + {n}")).collect();
    let statements = [
        ("select from e where id = $1".to_owned(), 10),
        (format!("select from e {joins} where id = $1"), 10),
        ("update e set v = 0 where id = $1".into(), 10),
        ("select from e where day = length(current_user) and id = $1".into(), 10),
        ("select from e where day = $1 / 1000 and id = $1".into(), 0),
        (
            "select from e where day < length(current_user) order by id desc limit $1 / 9001"
                .into(),
            0,
        ),
        ("select from inlined($1)".into(), 0),
    ];
    let generic = alike(|db| {
        db.run(
            "insert into e select g % 20, g % 20 * 1000 + 500, 1 from generate_series(1, 60000) g; analyze e;
             create table d as select generate_series(0, 999) v; create unique index on d (v); analyze d;
             create table flat as table e; create index on flat (id); analyze flat;
             create function inlined(int) returns setof flat stable language sql
                 as 'select * from flat order by id limit $1 / 9001'",
        );
        statements.each_ref().map(|(sql, _)| {
            db.run(&format!("deallocate all; prepare q(int) as {sql}"));
            generic_runs(db, "9001", 6);
            generic_runs(db, "9001", 10)
        })
    });
    assert_eq!(generic, statements.map(|it| it.1));
}

#[test]
fn it_goes_back_to_its_generic_plan_after_the_table_has_grown() {
    let generic = alike(|db| {
        db.run("prepare q(int) as select from e where id = $1");
        generic_runs(db, "9001", 9);
        db.run(
            "do $$ begin for n in 20..39 loop
                 execute format('create table e%s partition of e for values in (%1$s); create index on e%1$s (id)', n);
                 call fill(n);
             end loop; end $$",
        );
        db.run(LEARN);
        [generic_runs(db, "9001", 2), generic_runs(db, "9001", 40).min(1)]
    });
    assert_eq!(generic, [0, 1]);
}

#[test]
fn the_first_run_is_pruned_and_so_are_custom_plans_once_the_generic_one_has_lost() {
    let (_server, mut db) = start_events(&[]);
    db.run("prepare q(int) as select from e where day < $1 and id = 3001");
    assert_eq!(locked(&mut db, "execute q(5)"), ["e3"]);
    (0..5).for_each(|_| assert_eq!(locked(&mut db, "execute q(5)").len(), 5));
    // This run makes the generic plan, to compare with.
    assert_eq!(locked(&mut db, "execute q(5)").len(), 20);
    db.run("deallocate all; prepare q(int[]) as select from e where day = any ($1) and id = 3001");
    assert_eq!(generic_runs(&mut db, "'{2, 3}'", 7), 0);
    assert_eq!(locked(&mut db, "execute q('{2, 3}')"), ["e3"]);
    db.expect("select custom_plans from pg_prepared_statements", "8");

    db.run("deallocate all; set plan_cache_mode = force_custom_plan; prepare q(int) as select from e where id = $1");
    (0..9).for_each(|_| assert_eq!(locked(&mut db, "execute q(3001)"), ["e3"]));
}

#[test]
fn an_invalidation_makes_no_generic_plan_that_stock_would_not() {
    let (server, mut db) = start_events(&[]);
    db.run(
        "alter table e add unique (day, id);
         create table child (day int, id int8, foreign key (day, id) references e (day, id) initially deferred)",
    );
    let insert = "insert into child select 3, 3000 + n from generate_series(1, 60) n";
    db.run(insert);
    db.run("alter table e7 set (fillfactor = 90)");
    let other = &mut server.session();
    other.run("begin; lock e7");
    db.run(&format!("set exit_on_error = on; set lock_timeout = '20s'; begin; {insert}; commit"));
    assert_eq!(locked(&mut db, &format!("{insert}; set constraints all immediate")), ["e3"]);
}
