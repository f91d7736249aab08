//! All that can falsify pruning happens between that and the plan's snapshot.

use super::ways::{Caller, Way, statements};
use super::{LEARN, counted, locked, start_events};
use crate::harness::{Server, Session, while_paused_in};

/// Each transaction adds the id 9001 to a partition that has been pruned. With it is what then mends that.
const CHANGES: [(&[&str], &str); 10] = [
    (&["$insert"], ""),
    (&["update e3 set id = 9001, v = -1 where id = 3001"], ""),
    (&["truncate e3; call fill(3); $insert"], ""),
    (&["reindex index e3_id; $insert"], ""),
    (&["cluster e3 using e3_id; $insert"], ""),
    (
        &["alter index e3_id set tablespace elsewhere; $insert"],
        "alter index e3_id set tablespace pg_default",
    ),
    (&["drop index e3_id; $insert"], "create index e3_id on e3 (id)"),
    (&["drop index concurrently e3_id", "$insert"], "create index e3_id on e3 (id)"),
    // That is how some loaders put an index aside. Its file stays, so only an invalidation tells.
    (
        &[
            "update pg_index set indisvalid = false, indisready = false where indexrelid = 'e3_id'::regclass",
            "$insert",
        ],
        "reindex index e3_id",
    ),
    (
        &[
            "create table late as select -1 as day, 9001::int8 id, -1 v; alter table e attach partition late for values in (-1)",
        ],
        "drop table late",
    ),
];

/// Commits a change while `sql` is in its window. The last of its transactions also adds the id to the
/// partition that is left.
fn race(server: &Server, db: &mut Session, way: Way, sql: &str, (steps, mend): (&[&str], &str)) {
    println!("{way:?}: {sql}: {steps:?}");
    let (mut victim, run) = way.prepare(server, "", sql);
    let answer = while_paused_in(server, &mut victim, way.window(), run, || {
        for (at, step) in steps.iter().enumerate() {
            let other =
                if at + 1 == steps.len() { "; insert into e values (9, 9001, -1)" } else { "" };
            db.run(&(step.replace("$insert", "insert into e values (3, 9001, -1)") + other));
        }
    });
    // As on stock, EXECUTE of a SELECT has its snapshot before its plan.
    let is_earlier = way.caller == Caller::Execute && sql.starts_with("select");
    assert_eq!(answer, if is_earlier { "9001" } else { "9001\n9001\n9001" });
    assert_eq!(victim.counter("prune_early.planned_again"), u64::from(!way.is_generic));
    db.run(mend);
    db.run("truncate e3, e9; call fill(3); call fill(9)");
    db.run(LEARN);
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn every_caller_sees_all_of_a_transaction_that_commits_before_its_snapshot() {
    let (server, mut db) = start_events(&[]);
    for way in Way::all() {
        statements("id = 9001").iter().for_each(|sql| race(&server, &mut db, way, sql, CHANGES[0]));
    }
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn the_same_whatever_becomes_of_the_pruned_partition() {
    let (server, mut db) = start_events(&[]);
    db.run("create tablespace elsewhere location ''");
    for change in CHANGES {
        for sql in statements("id = 9001") {
            race(&server, &mut db, Way::SIMPLE, &sql, change);
        }
    }
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn the_same_for_a_partitioned_partition_that_was_not_planned() {
    let (server, mut db) = start_events(&[]);
    db.run(
        "alter table e detach partition e3; create table middle partition of e for values in (3, -1) partition by list (day);
         alter table middle attach partition e3 for values in (3)",
    );
    let attach = "create table late as select -1 as day, 9001::int8 id, -1 v; alter table middle attach partition late for values in (-1)";
    for change in [CHANGES[0], (&[attach], "drop table late")] {
        db.run(LEARN);
        race(&server, &mut db, Way::SIMPLE, "select id from e where id = 9001", change);
    }
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn the_new_snapshot_comes_after_the_new_locks() {
    let (server, mut db) = start_events(&[]);
    let reloader = &mut server.session();
    for way in Way::once() {
        for sql in statements("id = 9001") {
            if way.caller == Caller::Execute && sql.starts_with("select") {
                continue;
            }
            let (mut victim, run) = way.prepare(&server, "", &sql);
            let pid = victim.pid;
            let waiting = format!(
                "select from pg_locks where pid = {pid} and relation = 'e3'::regclass and not granted"
            );
            let answer = std::thread::scope(|scope| {
                while_paused_in(&server, &mut victim, way.window(), run, || {
                    db.run("insert into e values (3, 9001, 0)");
                    reloader.run("begin; truncate e3; insert into e values (3, 9001, 0)");
                    scope.spawn(|| {
                        let is_waiting = format!("select exists ({waiting})");
                        crate::harness::within(120, || db.ask(&is_waiting) == "t");
                        reloader.run("commit");
                    });
                })
            });
            assert_eq!(answer, "9001\n9001", "{way:?}: {sql}");
            db.run("truncate e3; call fill(3)");
            db.run(LEARN);
        }
    }
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn a_setting_or_a_role_that_changes_before_the_snapshot_counts() {
    let (server, mut db) = start_events(&[]);
    db.run("create role day9 superuser; create role day3 superuser");
    for (setting, values, condition) in [
        ("app.day", ["9", "3"], "day = current_setting('app.day')::int"),
        ("role", ["day9", "day3"], "day = right(current_user, 1)::int"),
        ("timezone", ["Etc/GMT-9", "Etc/GMT-3"], "day = extract(timezone_hour from now())::int"),
    ] {
        for way in Way::all() {
            for sql in statements(&format!("{condition} and id % 1000 = 1")) {
                let (mut victim, run) =
                    way.prepare(&server, &format!("set {setting} = '{}'", values[0]), &sql);
                victim
                    .run(&format!("set test.name = '{setting}'; set test.value = '{}'", values[1]));
                let answer = while_paused_in(&server, &mut victim, way.window(), run, || ());
                assert_eq!(answer, "3001", "{way:?}: {sql}");
            }
        }
    }
}

#[test]
fn a_value_that_keeps_failing_its_check_is_seldom_tried() {
    let (server, mut db) = start_events(&[]);
    // The planner calls this for an estimate, after it has pruned. So does the executor, but from 3 on it does nothing.
    db.run(
        "create function next_day() returns int stable language plpgsql as $$ begin
             return set_config('app.day', least(current_setting('app.day')::int + 1, 3)::text, false)::int;
         end $$",
    );
    let sql = "select id from e where day = current_setting('app.day')::int and id % 1000 = 1 and v < next_day()";
    let failing = format!("set app.day = 2; {sql};");
    assert_eq!(
        counted(&mut db, &failing),
        ["3001", "not_planned=19 planned_again=1 stock_expression=1"]
    );
    assert_eq!(
        counted(&mut db, &failing.repeat(64))[1],
        "not_planned=38 planned_again=2 stock_expression=64"
    );
    assert_eq!(locked(&mut db, "select from e where id = 9001"), ["e9"]);
    db.run(&format!("{sql};").repeat(32));
    assert_eq!(locked(&mut db, sql), ["e3"]);
    for way in Way::once() {
        let (mut db, run) = way.prepare(&server, "set app.day = 1", sql);
        assert_eq!(run(&mut db), "3001", "{way:?}");
    }
}

#[test]
fn a_cursor_that_could_scroll_still_can_with_its_second_plan() {
    let (_server, mut db) = start_events(&[]);
    db.run(
        "create function third() returns int stable language sql as $$ select set_config('app.day', '3', false)::int $$;
         set app.day = 0; set enable_sort = off",
    );
    // The scan of one partition can go backwards, and a MergeAppend cannot.
    db.run(
        "do $$ declare n int8; c cursor for
             select id from e where day <= current_setting('app.day')::int and v < third() order by id;
         begin open c; move forward all in c; fetch prior from c into n; assert n = 3300; end $$",
    );
    assert_eq!(db.counter("prune_early.planned_again"), 1);
}

#[test]
fn a_plan_is_not_checked_against_partitions_that_have_moved_up() {
    let (server, mut db) = start_events(&[]);
    let wire = &mut super::wire::Wire::new(&server);
    wire.ask("begin");
    wire.parse("", "delete from e where id = 19500 returning id", &[]).bind("p", "", &[]).sync();
    db.run(
        "create table first (like e); create index on first (id); alter table e attach partition first for values in (-1);
         insert into e values (19, 19500, 0)",
    );
    wire.ask("select from first; select from e where id = -1");
    assert_eq!(wire.execute("p").sync(), "19500");
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "only such a server reads plans back; the part `scans` runs it"
)]
fn the_assumptions_survive_being_copied_written_and_read() {
    let (server, mut db) =
        start_events(&["debug_copy_parse_plan_trees=on", "debug_write_read_parse_plan_trees=on"]);
    for way in [Way::SIMPLE, Way::PREPARED] {
        race(
            &server,
            &mut db,
            way,
            "select id from e where id = 9001 and day < extract(year from now())::int",
            CHANGES[0],
        );
    }
}
