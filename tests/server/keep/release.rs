//! Kept memory goes back once it is not reused, and the timer for that disturbs nothing.

use std::thread::sleep;
use std::time::{Duration, Instant};

use bench::workload::{REFERENCE_QUERY, Workload};
use postgres::NoTls;
use testbed::kernel;
use testbed::process::Run;

use crate::harness::{Build, Server, Session, preload, stock_with_module, within};

/// Takes about 50 MB, in small pieces.
const BIG: &str = "set work_mem = '200MB'; select * from (select repeat('x', 1000) || i from \
    (select generate_series(1, 50000)) s(i) order by hashint4(i) offset 1e9) sorted";

/// Leaves the backend keeping what `BIG` took. The first run is still under glibc's own rules.
pub fn grow(db: &mut Session) {
    (0..2).for_each(|_| db.run(BIG));
    assert!(db.private_kb() > 40_000);
}

fn wakeups(db: &Session) -> u64 {
    kernel::process(db.pid).unwrap().status().unwrap().voluntary_ctxt_switches.unwrap()
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn an_idle_backend_shrinks_to_stocks_size_and_then_sleeps() {
    let servers = Build::BOTH.map(Build::start);
    servers.iter().for_each(|server| Workload::Reference { partitions: 100 }.load(server).unwrap());
    let cursor = "begin; declare c cursor for select generate_series(1, 3); fetch c";
    let [stock, mut patched] = servers.each_ref().map(|server| {
        [(BIG, "select"), (REFERENCE_QUERY, "select"), (BIG, cursor), (BIG, "begin; select 1 / 0")]
            .map(|(work, last)| {
                let mut db = server.session();
                (0..3).for_each(|_| db.run(work));
                assert!(server.build == Build::Stock || work != BIG || db.private_kb() > 40_000);
                db.ask(last);
                db
            })
    });

    sleep(Duration::from_secs(15));
    for (stock, patched) in stock.iter().zip(&patched) {
        assert!(
            patched.private_kb() <= stock.private_kb() + 1024,
            "{} and {} kB",
            patched.private_kb(),
            stock.private_kb()
        );
    }
    let before = patched.each_ref().map(wakeups);
    sleep(Duration::from_secs(11));
    assert_eq!(patched.each_ref().map(wakeups), before);

    // It starts keeping again, with its transaction intact.
    patched[2].expect("fetch c", "2");
    assert!(patched[2].steady_faults(BIG, 3) < 100.0);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_busy_backend_keeps_only_what_it_reuses() {
    let server = Build::Patched.start();
    server.session().run("create extension pg_amapi");
    let [mut small, mut failing, mut steady, mut fleeting] = [(); 4].map(|()| server.session());
    // This one's memory is gone before the query ends, so only a probe can find it in use.
    let unseen = "select sum(length(repeat('x', i))) from (values (40000000), (1)) v(i)";
    (0..8).for_each(|_| fleeting.run(unseen));
    let faults_before = kernel::faults(fleeting.pid).unwrap();
    [&mut small, &mut failing, &mut steady].into_iter().for_each(grow);
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(15) {
        small.run("select 1");
        failing.expect("select 1 / 0", "22012: division by zero");
        steady.run(BIG);
        fleeting.run(unseen);
        sleep(Duration::from_millis(200));
    }
    assert!(kernel::faults(fleeting.pid).unwrap() - faults_before < 1_000);
    assert!(small.private_kb() < 8_000 && failing.private_kb() < 8_000);
    small.expect("select kept_bytes < 2e6, released_bytes > 40e6 from pg_amapi_memory", "t|t");
    steady.expect("select kept_bytes > 40e6, releases from pg_amapi_memory", "t|0");
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn the_setting_is_a_superusers_and_takes_effect_at_once() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    grow(db);
    db.run("set pg_amapi.keep_memory = 0");
    db.run(BIG);
    assert!(db.private_kb() < 8_000);
    db.run("create role plain; set role plain");
    db.expect(
        "set pg_amapi.keep_memory = '1GB'",
        "42501: permission denied to set parameter \"pg_amapi.keep_memory\"",
    );
}

#[test]
fn only_client_backends_keep_memory() {
    const ACTIVE: &str = "select active from pg_amapi_memory";
    for server in [Build::Patched.start(), stock_with_module(preload)] {
        let db = &mut server.session();
        db.run("create extension pg_amapi; alter function pg_amapi_memory parallel safe");
        db.expect(ACTIVE, "t");
        // A worker has only what it inherits from the postmaster.
        db.expect(&format!("set debug_parallel_query = on; {ACTIVE}"), "f");
        // A WAL sender reads commands and runs queries just as a client backend does.
        let mut sender = server.client("psql");
        sender.args(["-XAt", "-c", ACTIVE, "-c", ACTIVE, "replication=database"]);
        assert_eq!(sender.read().unwrap(), "f\nf");
    }
}

/// Each of these timeouts spans a review, which comes four seconds after connecting.
pub fn assert_timeouts_and_cancels_work(server: &Server) {
    let idle = [
        ("set idle_session_timeout = '7s'", "idle-session timeout"),
        ("set idle_in_transaction_session_timeout = '7s'; begin", "idle-in-transaction timeout"),
        ("set transaction_timeout = '7s'; begin", "transaction timeout"),
    ];
    let _idlers = idle.map(|(sql, _)| {
        let mut db = server.session();
        db.run(sql);
        db
    });
    let (mut timed, mut cancelled) = (server.session(), server.session());
    let token = cancelled.client.cancel_token();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            cancelled
                .expect("select pg_sleep(60)", "57014: canceling statement due to user request")
        });
        timed.run("set statement_timeout = '7s'");
        let start = Instant::now();
        timed.expect("select pg_sleep(60)", "57014: canceling statement due to statement timeout");
        token.cancel_query(NoTls).unwrap();
        assert!(start.elapsed() >= Duration::from_secs(7));
    });
    within(30, || {
        idle.iter().all(|(_, reason)| server.log().unwrap().contains(&format!("due to {reason}")))
    });
}

#[test]
fn timeouts_and_cancels_work() {
    assert_timeouts_and_cancels_work(&Build::Patched.start());
}
