//! Initial pruning loses no update and mixes up no columns, with `prune_early` on or off. Stock 18.6 does both.

mod differential;

use crate::harness::{Build, Server, Session};

/// Twenty partitions by `k`, of which the first has a dropped column. `u` has a row for each of theirs.
const TABLES: &str = "
    create table t (id int, k int, junk text, owner text, x int, v int) partition by list (k);
    create table t0 partition of t for values in (0); alter table t drop junk;
    do $$ begin for n in 1..19 loop
        execute format('create table t%s partition of t for values in (%1$s)', n);
    end loop; end $$;
    insert into t select i, i / 100, 'ann', i, 0 from generate_series(0, 1999) i;
    create table u as select id, k, x from t;
    create index on t (id); create index on t (x, k); create index on u (id); analyze";

/// Runs `test` with generic plans, and with `prune_early` off and on.
fn both_ways(test: impl Fn(&Server, &mut Session)) {
    for setting in ["off", "on"] {
        let server = Build::Patched.start_with(|it| {
            it.set("pg_amapi.prune_early", setting);
            it.set("plan_cache_mode", "force_generic_plan");
        });
        let db = &mut server.session();
        db.run(TABLES);
        test(&server, db);
    }
}

#[test]
fn a_row_that_a_concurrent_writer_has_updated_is_not_passed_over() {
    let joined = "u.id = $1 and t.k = u.k and t.x = u.x and t.k >= $2";
    let nested = "id = $1 and k = (select k from u where id = $1) and k >= $2";
    both_ways(|server, db| {
        let writer = &mut server.session();
        db.run("set enable_hashjoin = off; set enable_mergejoin = off");
        for (sql, answer, after) in [
            (format!("update t set v = v + 1 from u where {joined} returning v"), "11", "11"),
            (format!("update t set v = v + 1 where {nested} returning v"), "11", "11"),
            (format!("delete from t using u where {joined} returning v"), "10", ""),
            (format!("select v from t, u where {joined} for update"), "10", "10"),
            (format!("select v from t where {nested} order by x for update"), "10", "10"),
            (
                format!(
                    "merge into t using (select * from u where id = $1) u on {joined} when matched then update set v = v + 1
                     when not matched then insert values (u.id, u.k, 'ann', u.x, -1) returning v"
                ),
                "11",
                "11",
            ),
        ] {
            db.run("delete from t where id = 905; insert into t values (905, 9, 'ann', 905, 0)");
            db.run(&format!("deallocate all; prepare q(int, int) as {sql}; execute q(-1, 2)"));
            writer.run("begin; update t set v = 10 where id = 905");
            let outcome = server.beside(db, "execute q(905, 2)", || writer.run("commit"));
            assert_eq!(outcome, (answer.into(), true), "{sql}");
            db.expect("select v from t where id = 905", after);
        }
    });
}

#[test]
fn the_query_prunes_as_before_once_it_has_rechecked_a_row() {
    both_ways(|server, db| {
        db.run(
            "set enable_hashjoin = off; set enable_mergejoin = off; prepare q(int) as with done as (
                 update t set v = v + 1 from u where u.id % 100 = 5 and t.k = u.k and t.x = u.x and t.k >= $1 returning v)
             select count(*), sum(v) from done; execute q(99)",
        );
        let writer = &mut server.session();
        writer.run("begin; update t set v = 10 where id in (305, 905)");
        assert_eq!(
            server.beside(db, "execute q(2)", || writer.run("commit")),
            ("18|38".into(), true)
        );
    });
}

#[test]
fn a_row_that_moves_is_returned_and_checked_by_its_own_columns() {
    both_ways(|_, db| {
        db.run(
            "create role ann; grant all on t to ann; alter table t enable row level security;
             create policy own on t using (owner = current_user); set role ann",
        );
        let mut id = 500;
        for sql in [
            "update t set k = 19, owner = $3 where k = $1 and id = $2",
            "merge into t using (select) s on k = $1 and id = $2 when matched then update set k = 19, owner = $3",
            "merge into t using (select) s on k = $1 and id = -1 when not matched then insert values (0, 19, $3, $2, 0)",
        ] {
            db.run(&format!(
                "deallocate all; prepare q(int, int, text) as {sql} returning t.owner, t.x"
            ));
            for _ in 0..3 {
                id += 1;
                let refused = db.ask(&format!("execute q(5, {id}, 'bob')"));
                assert!(refused.starts_with("42501"), "{sql}: {refused}");
                db.expect(&format!("execute q(5, {id}, 'ann')"), &format!("ann|{id}"));
            }
        }
        db.expect("reset role; select count(*) from t where owner <> 'ann'", "0");
    });
}

#[test]
fn a_plan_that_constants_have_pruned_finds_its_partitions_among_others() {
    both_ways(|server, db| {
        let query = "select count(*), min(id) from t where k in (1, 4, 5, 11, 19) and k >= $1";
        db.run(&format!("prepare q(int) as {query}"));
        let answers = |db: &mut Session| db.ask("execute q(0); execute q(5); execute q(12)");
        assert_eq!(answers(db), "500|100\n300|500\n100|1900");

        // The planner leaves out a partition that is being detached, and the executor does not.
        let other = &mut server.session();
        other.run("begin; select from t");
        db.run("set statement_timeout = 300");
        assert!(db.ask("alter table t detach partition t4 concurrently").starts_with("57014"));
        db.run("reset statement_timeout");
        other.run("commit");
        (0..2).for_each(|_| assert_eq!(answers(db), "400|100\n300|500\n100|1900"));
    });
}
