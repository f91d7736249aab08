//! What a client does between Parse, Bind and Execute.

use super::wire::Wire;
use super::{TODAY, ZONES, raised, start};
use crate::harness::{Build, Session, within};

/// Runs `test` on both servers, which must give the same answers, and returns those.
#[track_caller]
fn alike(test: impl Fn(&mut Wire, &mut Session) -> Vec<String>) -> Vec<String> {
    let [stock, patched] = Build::BOTH.map(|build| {
        let (server, mut db) = start(build);
        test(&mut Wire::new(&server), &mut db)
    });
    assert_eq!(stock, patched);
    stock
}

fn update() -> String {
    format!("update t set v = v + 1 where {TODAY} returning k")
}

#[test]
fn a_time_zone_counts_from_where_it_does_on_stock() {
    let answers = alike(|wire, _| {
        let mut answers = Vec::new();
        for sql in [format!("select k from t where {TODAY}"), update()] {
            wire.close(b'S', "s").parse("s", &sql, &[]).sync();
            // The first run is pruned while it is planned, and the others have the generic plan.
            for _ in 0..3 {
                wire.ask(&format!("begin; set local timezone = '{}'", ZONES[0]));
                wire.bind("p", "s", &[]).sync();
                wire.ask(&format!("set local timezone = '{}'", ZONES[1]));
                answers.push(wire.execute("p").sync());
                answers.push(wire.bind("", "s", &[]).execute("").sync());
                wire.ask("rollback");
            }
            answers
                .push(wire.ask("select custom_plans, generic_plans from pg_prepared_statements"));
        }
        answers
    });
    // A SELECT is pruned at Bind, also on stock.
    assert!(
        answers[0].is_empty() && !answers[1].is_empty() && answers[7] == answers[1],
        "{answers:?}"
    );
}

#[test]
fn an_unnamed_statement_may_be_bound_again() {
    let answers = alike(|wire, _| {
        wire.parse("", &format!("select k from t where {TODAY}"), &[]);
        wire.parse("zone", "select from set_config('timezone', $1, false)", &[]).sync();
        let each = |zone| {
            wire.bind("", "zone", &[Some(zone)]).execute("").bind("", "", &[]).execute("").sync()
        };
        [ZONES, ZONES].concat().into_iter().map(each).collect()
    });
    assert!(answers[0] != answers[1] && answers[..2] == answers[2..], "{answers:?}");
}

#[test]
fn another_portal_may_run_first_and_the_statement_may_be_gone() {
    let answers = alike(|wire, _| {
        wire.ask(&format!("begin; set local timezone = '{}'", ZONES[0]));
        wire.parse("zone", &format!("set local timezone = '{}'", ZONES[1]), &[]).bind(
            "zone",
            "zone",
            &[],
        );
        let other =
            wire.parse("", &update(), &[]).bind("p", "", &[]).execute("zone").execute("p").sync();
        wire.parse("s", &update(), &[]).bind("q", "s", &[]).close(b'S', "s");
        wire.sync();
        wire.ask(&format!("set local timezone = '{}'", ZONES[0]));
        let gone = wire.execute("q").sync();
        wire.parse("", &update(), &[]).bind("r", "", &[]).execute("missing").sync();
        let failed = wire.ask("select");
        wire.ask("rollback");
        wire.parse("", &update(), &[]).bind("", "", &[]).sync();
        vec![other, gone, failed, wire.ask("select sum(v) from t")]
    });
    assert!(
        answers[0] != answers[1]
            && !answers[1].contains(':')
            && answers[2].starts_with("25P02")
            && answers[3] == "0",
        "{answers:?}"
    );
}

#[test]
fn the_same_with_a_generic_plan() {
    let answers = alike(|wire, _| {
        wire.ask(&format!("begin; set local timezone = '{}'", ZONES[0]));
        wire.parse("s", &update(), &[]);
        let before = (0..3).map(|_| wire.bind("", "s", &[]).execute("").sync()).last().unwrap();
        wire.bind("p", "s", &[]).close(b'S', "s").sync();
        wire.ask(&format!("set local timezone = '{}'", ZONES[1]));
        vec![before, wire.execute("p").sync()]
    });
    assert!(answers[0] != answers[1] && !answers[1].contains(':'), "{answers:?}");
}

#[test]
fn a_reload_between_bind_and_execute_counts() {
    let answers = alike(|wire, db| {
        let mut reload = |zone| {
            db.run(&format!("alter system set timezone = '{zone}'"));
            db.run("select pg_reload_conf()");
            within(60, || db.ask("show timezone") == zone);
        };
        reload(ZONES[0]);
        within(60, || wire.ask("show timezone") == ZONES[0]);
        let before = wire.parse("", &update(), &[]).bind("", "", &[]).execute("").sync();
        wire.ask("begin");
        wire.parse("", &update(), &[]).bind("p", "", &[]).sync();
        reload(ZONES[1]);
        // The server reports the new TimeZone when this backend has read it.
        within(60, || wire.sync().is_empty() && wire.zone == ZONES[1]);
        vec![before, wire.execute("p").sync()]
    });
    assert!(answers[0] != answers[1] && !answers[1].is_empty(), "{answers:?}");
}

#[test]
fn a_write_is_not_pruned_by_the_time_of_its_bind_message() {
    let (server, mut db) = start(Build::Patched);
    let wire = &mut Wire::new(&server);
    // Which partition this is, changes with each microsecond.
    let day = "(extract(microseconds from statement_timestamp())::int % 29)";
    let sql = format!(
        "update t set v = 1 where at = current_date + {day} + time '12:00' returning k - {day}"
    );
    let mut run = |name| {
        raised(&mut db, |_| {
            assert_eq!(wire.parse("", &sql, &[]).bind("", name, &[]).execute("").sync(), "0")
        })
    };
    (0..5).for_each(|_| assert_eq!(run(""), "stock_later=1"));
    wire.parse("s", &sql, &[]).sync();
    for _ in 0..20 {
        assert_eq!(wire.bind("", "s", &[]).execute("").sync(), "0");
    }
    assert_eq!(wire.ask("select custom_plans, generic_plans from pg_prepared_statements"), "0|20");
    db.expect("select value from pg_amapi_totals where name = 'prune_early.planned_again'", "0");
}
