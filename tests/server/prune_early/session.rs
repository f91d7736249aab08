//! Pruning by settings and roles.

use super::ways::{Way, statements};
use super::{counted, locked, locked_by, start_events};

const TENANT: &str = "set app.day = 9";

#[test]
fn a_setting_prunes_in_every_form() {
    let (_server, mut db) = start_events(&[]);
    db.run(&format!(
        r#"{TENANT}; set app.empty = ''; set app.claims = '{{"day": 9}}'; create domain day as int;
         create function inlined() returns int stable language sql as $$
             select coalesce(nullif(current_setting('app.empty', true), ''), current_setting('app.claims')::jsonb ->> 'day')::int $$;
         create function outer_one() returns int8 stable return inlined()"#
    ));
    for value in [
        "current_setting('app.day')::int",
        "current_setting('app.day', true)::int8",
        "current_setting('app.day')::numeric::int2",
        "current_setting('app.day')::day",
        "nullif(current_setting('app.day', true), '')::int",
        "coalesce(current_setting('app.missing', true), '9')::int",
        "case when current_setting('app.empty') = '' then 9 end",
        "length(current_user) + length(session_user) - 7",
        "length(current_role || user || current_catalog) - 15",
        "inlined()",
        "outer_one()",
    ] {
        let sql = format!("select id from e where day = {value} and id % 1000 = 1");
        assert_eq!(counted(&mut db, &sql), ["9001", "not_planned=19"], "{value}");
    }
    let nobody = "select from e where day = current_setting('app.missing', true)::int";
    assert_eq!(counted(&mut db, nobody), ["", "not_planned=20"]);
    for (value, error) in [("app.missing", "42704"), ("app.empty", "22P02")] {
        let [answer, counts] =
            counted(&mut db, &format!("select from e where day = current_setting('{value}')::int"));
        assert!(answer.starts_with(error) && counts == "stock_error=1", "{answer}, {counts}");
    }
}

#[test]
fn a_policy_prunes_in_every_way_and_follows_the_session() {
    let (server, mut db) = start_events(&[]);
    db.run(
        "create role clerk; grant all on e to clerk; alter table e enable row level security;
         create policy own on e using (day = nullif(current_setting('app.day', true), '')::int)",
    );
    for way in Way::all() {
        for sql in statements("id % 1000 = 1") {
            let (mut db, run) = way.prepare(&server, &format!("set role clerk; {TENANT}"), &sql);
            let locks = locked_by(&mut db, |db| assert_eq!(run(db), "9001"));
            assert_eq!(locks.len(), if way.is_generic { 20 } else { 1 }, "{way:?}: {sql}");
            for (day, ids) in [("3", "3001"), ("''", ""), ("4", "4001")] {
                db.run(&format!("set app.day = {day}"));
                assert_eq!(run(&mut db), ids, "{way:?}: {sql}");
            }
        }
    }
}

#[test]
fn the_role_picks_a_partition() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        r#"create table owned (who text) partition by list (who);
         do $$ begin for n in 0..3 loop
             execute format('create role firm%s; create table t%1$s partition of owned for values in (''firm%1$s'')', n);
         end loop; end $$;
         insert into owned select 'firm' || generate_series(0, 3); grant select on owned to public;
         create function theirs() returns setof text security definer language sql
             as $$ select who from owned where who = current_user::text collate "default" $$;
         alter function theirs owner to firm3;
         prepare mine as select who from owned where who in (current_user::text collate "default", session_user::text collate "default");
         set session authorization firm1"#,
    );
    assert_eq!(locked(&mut db, "execute mine; select theirs()"), ["t1", "t3"]);
    (0..3).for_each(|_| db.expect("execute mine; select theirs()", "firm1\nfirm3"));
    db.expect("reset session authorization; set role firm2; execute mine", "firm2");
}
