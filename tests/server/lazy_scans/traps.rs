//! What stock does as a query starts, and what a lazy scan could get wrong by doing it later.

use super::{alike, answers};

const USER: &str = "create role plain; grant all on all tables in schema public to plain";

#[test]
fn a_refused_function_is_refused_though_no_row_is_found() {
    let results = alike(&[], |_, db| {
        db.run(USER);
        db.run(
            "create function mine() returns int stable language plpgsql as 'begin return -1; end'",
        );
        db.run("create index on t ((a + b))");
        db.run(
            "revoke execute on function int4mul, int4pl, int4ge, mine from public; set role plain",
        );
        // Only the last sibling has the function, and the LIMIT reaches none.
        let last = [
            "a from t2 where a = -1 and b * 2 = 0",
            "a * 2 from t2 where a = -1",
            "a from t2 where a >= 9999",
            "a from t2 where a + b = -1",
            "a from t2 where a = mine()",
            "a from t2 where a = -1",
        ];
        let first = "select a from t0 where a = -1 union all select a from t1 where a = -1 union all select";
        last.map(|last| db.ask(&format!("{first} {last} limit 0"))).into()
    });
    assert!(
        results[..5].iter().all(|it| it.starts_with("42501: permission denied for function")),
        "{results:?}"
    );
    assert_eq!(results[5], "");
}

#[test]
fn a_cursor_outlives_the_privileges_and_functions_that_it_began_with() {
    let results = alike(&[], |_, db| {
        db.run(USER);
        db.run(
            "create function mine(int, int) returns int language internal immutable as 'int4pl'",
        );
        answers(
            db,
            &[
                "begin; set role plain; declare c no scroll cursor for select a * 2 from t where a = 1500",
                "reset role; revoke execute on function int4mul from public; set role plain",
                "fetch c; select current_user; reset role; close c",
                "declare c no scroll cursor for select a * 2 from t where a = 1500; set role plain",
                "fetch c; reset role; close c",
                "declare c no scroll cursor for select mine(a, 1) from t where a = 1500; drop function mine",
                "fetch c",
            ],
        )
    });
    assert_eq!([&results[2], &results[4], &results[6]], ["3000\nplain", "3000", "1501"]);
}

#[test]
fn a_cursor_outlives_a_function_of_its_recheck() {
    let results = alike(&[], |_, db| {
        db.run(
            "create function mine(int) returns int language internal stable as 'int4abs';
             drop index t_a_idx; create index on t using hash (a)",
        );
        answers(
            db,
            &[
                "begin; declare c no scroll cursor for select a from t where a = mine(1500)",
                "drop function mine; fetch c",
            ],
        )
    });
    assert_eq!(results[1], "1500");
}

#[test]
fn an_open_cursor_holds_every_relation_even_once_it_is_exhausted() {
    let results = alike(&[], |_, db| {
        let mut results = Vec::new();
        for fetch in ["select", "fetch c", "fetch all c"] {
            for ddl in [
                "truncate t5",
                "reindex index t5_a_idx",
                "drop table t5",
                "alter table t add x int",
                "cluster t5 using t5_a_idx",
            ] {
                db.run(&format!(
                    "begin; declare c no scroll cursor for select * from t where a = 1500; {fetch}"
                ));
                results.push(db.ask(ddl));
                db.run("rollback");
            }
        }
        results
    });
    assert!(results.iter().all(|it| it.starts_with("55006")), "{results:?}");
}

#[test]
fn an_index_that_is_being_rebuilt_is_refused() {
    let results = alike(&[], |_, db| {
        // The planner would refuse the index too, so the function's plan is made beforehand.
        db.run(
            "create function peek(int) returns int immutable language plpgsql set search_path = public as $$ begin
                 if current_setting('test.peek', true) = 'on' then perform from t where peek(a) = -1; end if;
                 return $1;
             end $$;
             create index on t (peek(a))",
        );
        db.run("set test.peek = on; select peek(0)");
        answers(db, &["reindex index t5_peek_idx"])
    });
    assert_eq!(results, ["0A000: cannot access index \"t5_peek_idx\" while it is being reindexed"]);
}

#[test]
fn where_current_of_finds_the_row() {
    let results = alike(&[], |_, db| {
        answers(
            db,
            &[
                "begin; declare c no scroll cursor for select * from t where a in (250, 1500)",
                "savepoint s; update t set b = -1 where current of c",
                "rollback to s; fetch c; update t set b = -1 where current of c returning a",
                "fetch c; delete from t where current of c returning a",
                "fetch c; delete from t where current of c",
            ],
        )
    });
    assert_eq!(results[3], "1500|1500|2|row 1500\n1500");
}

#[test]
fn siblings_may_have_other_kinds_of_index() {
    let results = alike(&[], |_, db| {
        db.run(
            "drop index t_a_idx; create index on t using gist (circle(point(a, 0), 1));
             do $$ begin for n in 0..19 loop
                 execute format('create index on t%s using %s (b)', n, case n % 3 when 2 then 'hash' else 'btree' end);
             end loop; end $$",
        );
        // The circles' boxes overlap, but only a recheck shows that the circles do not.
        let lossy =
            "select a from t where circle(point(a, 0), 1) && circle(point(1500.5, 2.3), 1.4)";
        answers(db, &["select count(s) from t where b = 3", lossy])
    });
    assert_eq!(results, ["286", "1500\n1501"]);
}
