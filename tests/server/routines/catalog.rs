//! A changed catalog is never answered from the table.

use crate::harness::{Build, Session, on_both, within};

const BTREE: &str = "5/6";
const HASH: &str = "1/3";

fn describe(db: &mut Session, amoid: &str) -> String {
    db.ask(&format!("select describe({amoid}, true)"))
}

fn set_handler(am: &str, handler: &str) -> String {
    format!("update pg_am set amhandler = '{handler}'::regproc where amname = '{am}'")
}

#[test]
fn changes_are_seen_in_this_backend_and_in_another() {
    on_both(|server, db| {
        let other = &mut server.session();
        let mut step = |sql: &str, am: &str, expected: &str| {
            let before = db.ask(&format!("select am('{am}')"));
            db.run(sql);
            let amoid = db.ask(&format!("select coalesce(am('{am}'), {before})"));
            for _cold_and_warm in 0..2 {
                assert_eq!(
                    [describe(db, &amoid), describe(other, &amoid)],
                    [expected; 2],
                    "after {sql}"
                );
            }
        };
        step("create access method a type index handler bthandler", "a", BTREE);
        step(&set_handler("a", "hashhandler"), "a", HASH);
        step("update pg_am set amtype = 't' where amname = 'a'", "a", "NULL");
        step("update pg_am set amtype = 'i' where amname = 'a'; ", "a", HASH);
        step("drop access method a", "a", "NULL");
        step("create access method a type index handler moody_handler", "a", "50/6");
        let replace = "create or replace function moody_handler(internal) returns index_am_handler as 'hashhandler' language internal";
        step(replace, "a", HASH);
        step("vacuum full pg_am", "bloom", "1/2");
        step("drop extension bloom", "bloom", "NULL");
        step("create extension bloom", "bloom", "1/2");
        step("select", "brin", "0/15");
        step(&set_handler("brin", "hashhandler"), "brin", HASH);
        step(&set_handler("brin", "blhandler"), "brin", "1/2");
        step("delete from pg_am where amname = 'brin'", "brin", "NULL");
    });
}

#[test]
fn rollbacks_are_seen() {
    on_both(|server, db| {
        let other = &mut server.session();
        db.run("begin; create access method a type index handler bthandler");
        let amoid = db.ask("select am('a')");
        assert_eq!([describe(db, &amoid), describe(other, &amoid)], [BTREE, "NULL"]);
        for (sql, expected) in [
            ("savepoint s; drop access method a", "NULL"),
            ("rollback to s", BTREE),
            (&set_handler("a", "hashhandler"), HASH),
            ("rollback to s", BTREE),
            ("rollback", "NULL"),
        ] {
            db.run(sql);
            assert_eq!(describe(db, &amoid), expected, "after {sql}");
        }
    });
}

#[test]
fn an_open_index_outlives_a_change_to_its_access_method() {
    on_both(|server, db| {
        db.run("create table t as select i, i % 2 odd from generate_series(1, 1000) i");
        db.run("create index on t using bloom (odd); set enable_seqscan = off");
        // The index is opened here, and first read after the change.
        db.run("begin; declare c cursor for select i from t where odd = 1");
        server.session().run(&set_handler("bloom", "hashhandler"));
        db.expect("lock pg_seclabel; select describe(am('bloom'))", HASH);
        db.expect("fetch 2 c; commit", "1\n3");
        server.session().run("drop extension bloom cascade");
        db.expect("select count(*) from t where odd = 1", "500");
    });
}

#[test]
fn a_change_during_a_fill_is_seen() {
    on_both(|server, db| {
        let (writer, watcher) = (&mut server.session(), &mut server.session());
        let waiting = "select count(*) from pg_locks where not granted";
        watcher.expect(waiting, "0");
        watcher.run(server.pick("select", "create extension pg_amapi"));
        // All that the lookup needs is cached now, except brin's row.
        assert_eq!(describe(db, "403"), BTREE);
        writer.run(&format!("begin; lock pg_am; {}", set_handler("brin", "hashhandler")));
        std::thread::scope(|scope| {
            let lookup = scope.spawn(|| describe(db, "3580"));
            within(60, || watcher.ask(waiting) == "1");
            writer.run("commit");
            assert_eq!(lookup.join().unwrap(), HASH);
        });
        // The invalidation overtook that fill, so its answer must not have been stored.
        let cached = "select cached from pg_amapi_am(3580, 'hashhandler'::regproc)";
        db.expect(server.pick("select false", cached), "f");
        assert_eq!(describe(db, "3580"), HASH);
        db.expect(server.pick("select true", cached), "t");
    });
}

#[test]
fn a_backend_that_missed_invalidations_starts_over() {
    on_both(|server, db| {
        let writer = &mut server.session();
        assert_eq!(describe(db, "3580"), "0/15");
        // While this backend waits for the lock, the shared queue overflows.
        writer.run("select pg_advisory_lock(1)");
        std::thread::scope(|scope| {
            scope.spawn(|| db.run("select pg_advisory_lock(1)"));
            within(60, || writer.ask("select count(*) from pg_locks where not granted") == "1");
            writer.run(&set_handler("brin", "hashhandler"));
            writer
                .run("update pg_proc set procost = procost; update pg_proc set procost = procost");
            writer.run("select pg_advisory_unlock(1)");
        });
        assert_eq!(describe(db, "3580"), HASH);
    });
}

/// What two sessions answer to random steps. Only the first changes the catalog, so none blocks.
fn transcript(build: Build, seed: u64, steps: usize, prologue: &str) -> Vec<String> {
    let server = build.start();
    let mut sessions = [server.session(), server.session()];
    let first = sessions[0].number("select max(oid) from pg_opclass");
    sessions.iter_mut().for_each(|db| db.run(prologue));
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut lines = Vec::new();
    for step in 0..steps {
        let am = rng.choice(["a", "b", "c", "brin"]).unwrap();
        let handler = rng
            .choice(["bthandler", "hashhandler", "moody_handler", "moody_handler", "ginhandler"])
            .unwrap();
        let sql = match rng.u8(..16) {
            0..3 => format!("create access method {am} type index handler {handler}"),
            3 => format!("drop access method if exists {am}"),
            4..7 => set_handler(am, handler),
            7 => format!(
                "update pg_am set amtype = '{}' where amname = '{am}'",
                rng.choice(["t", "i", "i"]).unwrap()
            ),
            8 => format!("set test.mode = 'strategies'; set test.argument = {}", rng.u8(..40)),
            9 => format!("set test.mode = '{}'", rng.choice(["error", "fickle", "leak"]).unwrap()),
            10 => rng.choice(["drop extension bloom", "create extension bloom"]).unwrap().into(),
            11 => "select; begin; savepoint s".into(),
            12 => "rollback to s".into(),
            13 => "rollback".into(),
            _ => "commit".into(),
        };
        lines.push(format!("{sql} -> {}", sessions[0].ask(&sql)));
        // Every OID that an access method may ever have had, and brin's.
        let oids =
            format!("select 3580 union all select generate_series({first}, {first} + {step} * 3)");
        let probe =
            format!("select string_agg(o || '=' || describe(o, true), ' ') from ({oids}) s(o)");
        lines.extend(sessions.iter_mut().map(|db| db.ask(&probe)));
    }
    lines
}

fn assert_same_transcript(seed: u64, steps: usize, prologue: &str) {
    let [stock, patched] = Build::BOTH.map(|build| transcript(build, seed, steps, prologue));
    assert!(
        stock.iter().filter(|line| line.matches('=').count() > 2).count() > steps / 4,
        "{stock:#?}"
    );
    for (index, line) in stock.iter().enumerate() {
        assert_eq!(
            &patched[index],
            line,
            "seed {seed}, after {:#?}",
            &stock[index.saturating_sub(12)..index]
        );
    }
}

#[test]
fn random_steps_give_stocks_answers() {
    (1..=3).for_each(|seed| assert_same_transcript(seed, 400, "select"));
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs assertions; the part `checked` runs it"
)]
#[cfg_attr(feature = "test-valgrind", ignore = "takes hours under Valgrind")]
fn random_steps_give_stocks_answers_with_caches_discarded() {
    assert_same_transcript(4, 40, "set debug_discard_caches = 1");
}
