//! `pg_amapi.remember_sizes`: after any change of size, the next plan is stock's.

use crate::harness::{Build, Session, interpose, standby_of, within};
use crate::lazy_scans::TABLE;

/// These show the size of the table, of its index, and of a partial index.
const PLANS: &str = "set enable_seqscan = on; explain select * from r; set enable_seqscan = off;
    set enable_bitmapscan = off; explain select a from r where a > 0; explain select b from r where b > 0";
const CREATE: &str =
    "table r (a int, b int, pad text); create index on r (a); create index on r (b) where b > 0";

fn fill(rows: u32) -> String {
    format!("insert into r select i, i, repeat('x', 200) from generate_series(1, {rows}) i")
}

/// Plans with remembered sizes, asserts that stock's way gives the same, and returns the plans.
#[track_caller]
fn exact_plans(db: &mut Session) -> String {
    let remembered = db.ask(PLANS);
    db.run("set pg_amapi.remember_sizes = off");
    assert_eq!(remembered, db.ask(PLANS));
    db.run("reset pg_amapi.remember_sizes");
    assert!(remembered.contains("Seq Scan on r"), "{remembered}");
    remembered
}

fn changes() -> Vec<String> {
    let copy = "copy r (a) from program 'seq 100000'";
    let rewrites = ["vacuum full r", "alter table r alter pad type varchar(300)", "truncate r"];
    let steps = [&fill(2000), copy, "delete from r where a > 500; select", "vacuum r", &fill(3000)];
    steps.into_iter().chain(rewrites).chain([&*fill(100)]).map(String::from).collect()
}

#[test]
fn another_backends_change_shows_in_the_next_plan() {
    let [stock, patched] = Build::BOTH.map(|build| {
        let server = build.start();
        let (db, other) = (&mut server.session(), &mut server.session());
        other.run(&format!("create {CREATE}"));
        let mut plans = vec![exact_plans(db)];
        for change in changes() {
            other.run(&change);
            plans.push(exact_plans(db));
        }
        // Nothing is committed, and so no invalidation is sent.
        other.run(&format!("begin; {}", fill(5000)));
        plans.push(exact_plans(db));
        plans
    });
    assert_eq!(stock, patched);
    assert!(stock.windows(2).filter(|pair| pair[0] != pair[1]).count() >= 8, "{stock:#?}");
}

#[test]
fn so_does_ones_own_also_of_a_temporary_or_new_table() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    for (kind, begin) in [("temporary", ""), ("unlogged", ""), ("", "begin")] {
        db.run(&format!("{begin}; create {kind} {CREATE}"));
        exact_plans(db);
        // A table that is new in its transaction is truncated in place.
        for change in changes().iter().filter(|it| begin.is_empty() || !it.starts_with("vacuum")) {
            db.run(change);
            exact_plans(db);
        }
        db.run("drop table r");
    }
}

#[test]
fn a_file_number_can_be_used_again() {
    let server = Build::Patched.start();
    let (db, other) = (&mut server.session(), &mut server.session());
    let plans = [3000, 10].map(|rows| {
        other.run("drop table if exists r");
        // The number stays taken for as long as the file or its catalog row is there.
        ["checkpoint", "vacuum pg_class"].into_iter().for_each(|sql| other.run(sql));
        other.run("select set_next_oid(50000)");
        other.run(&format!("create {CREATE}; {}", fill(rows)));
        other.expect("select pg_relation_filenode('r')", "50000");
        exact_plans(db)
    });
    assert_ne!(plans[0], plans[1]);
}

#[test]
fn an_extension_that_fails_half_way_counts() {
    let server = Build::Patched.start_with(|it| it.set("file_extend_method", "write_zeros"));
    let (db, other) = (&mut server.session(), &mut server.session());
    db.run("create unlogged table r (a int, b int)");
    let sizes = (2..6).map(|blocks| {
        db.run("truncate r; insert into r values (1); analyze r");
        // The one extension that this COPY attempts is of several blocks.
        db.run("insert into r select generate_series(1, 225)");
        exact_plans(db);
        other.run(&format!("select limit_file_size({blocks} * 8192)"));
        assert!(other.ask("copy r (a) from program 'seq 1000'").contains("could not extend file"));
        exact_plans(db);
        db.number("select pg_relation_size('r') / 8192")
    });
    assert!(sizes.max() > Some(1));
}

#[test]
fn a_standby_sees_what_it_has_replayed() {
    let primary = Build::Patched.start();
    let writer = &mut primary.session();
    writer.run(&format!("create {CREATE}"));
    let standby = standby_of(&primary, &[]);
    let db = &mut Session::new(&standby);
    let mut plans = vec![exact_plans(db)];
    for change in changes() {
        writer.run(&change);
        let position = writer.ask("select pg_logical_emit_message(false, '', '', true)");
        within(60, || db.ask(&format!("select pg_last_wal_replay_lsn() >= '{position}'")) == "t");
        plans.push(exact_plans(db));
    }
    assert!(plans.windows(2).filter(|pair| pair[0] != pair[1]).count() >= 7, "{plans:#?}");
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "replaces functions of the C library")]
fn a_warm_plan_makes_no_file_call() {
    let server = Build::Patched.start_with(|it| {
        interpose(it, "syscalls");
        it.set("max_files_per_process", "64");
    });
    let db = &mut server.session();
    db.run(&format!("{TABLE}; create index on t (b); create index on t (s) where b = 1; create extension pg_amapi"));
    db.run("create function file_calls() returns int8 as 'syscalls' language c");
    let mut calls = |setting: &str| {
        db.run(&format!("set pg_amapi.remember_sizes = {setting}"));
        [(); 3].map(|()| {
            let before = db.number("select file_calls()");
            db.run("explain select * from t where a = 5");
            db.number("select file_calls()") - before
        })[2]
    };
    assert_eq!(calls("on"), 0);
    // Each of 80 files is opened, measured and closed.
    assert!(calls("off") >= 240);
    assert!(db.counter("remember_sizes.hits") >= 160);
}
