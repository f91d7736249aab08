//! Kept memory goes back once it is not reused, whatever the process does next.

use std::thread::sleep;
use std::time::Duration;

use bench::workload::{REFERENCE_QUERY, load_reference};
use testbed::cluster::Cluster;
use testbed::kernel;

use super::clock::Clock;
use super::{
    LARGE, PATIENCE, SMALL, assert_bound, at_once, heat, keeping, servers, shrinks_to, sort,
};
use crate::harness::{Server, Session, within};

/// Longer than a lease, for showing that something does not happen.
const LEASE: Duration = Duration::from_secs(8);

fn wakeups(db: &Session) -> u64 {
    kernel::process(db.pid).unwrap().status().unwrap().voluntary_ctxt_switches.unwrap()
}

/// For a server that has none of the tests' functions.
pub fn assert_keeps_and_releases(cluster: &Cluster) {
    load_reference(cluster, 100).unwrap();
    let db = &mut Session::new(cluster);
    db.run("create extension pg_amapi; set work_mem = '1GB'; drop index pgbench_accounts_bid_idx");
    db.run("create index on pgbench_accounts (bid, abalance)");
    assert!(db.steady_faults(REFERENCE_QUERY, 200) <= 2.0);
    within(60, || db.steady_faults(&sort(50), 2) < 20.0);
    db.run("begin");
    shrinks_to(db.pid, 12_000);
    db.expect("select active, released_bytes > 40e6 from pg_amapi_memory", "t|t");
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn between_commands_a_backend_shrinks_to_stocks_size_and_then_sleeps() {
    let lasts: [fn(&mut Session); 6] = [
        |_| {},
        |db| (0..10).for_each(|_| db.run(REFERENCE_QUERY)),
        |db| db.run("begin; declare c cursor for select generate_series(1, 3); fetch c"),
        |db| drop(db.ask("begin; select 1 / 0")),
        |db| drop(["begin", "select 1 / 0", "select 1 / 0", "rollback"].map(|sql| db.ask(sql))),
        |db| assert!(db.client.execute("create index on pgbench_accounts (filler)", &[]).is_ok()),
    ];
    let servers = servers(|_| {});
    let idle = |server: &Server| {
        load_reference(server, 100).unwrap();
        lasts.map(|last| {
            let mut db = keeping(server);
            last(&mut db);
            db
        })
    };
    let stocks = idle(&servers[0]).map(|mut db| {
        // The last command's memory goes just after its answer is sent.
        db.ask(";");
        db.private_kb()
    });
    at_once(&servers[1..], |server| {
        let mut sessions = idle(server);
        for (db, stock) in sessions.iter().zip(&stocks) {
            shrinks_to(db.pid, stock + 1024);
        }
        // Stock itself wakes up once more, to report its statistics.
        within(PATIENCE, || {
            let before = sessions.each_ref().map(wakeups);
            sleep(LEASE);
            sessions.each_ref().map(wakeups) == before
        });
        // It starts keeping again, with its transaction intact.
        sessions[2].expect("fetch c", "2");
        heat(server, &mut sessions[2], LARGE);
    });
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_busy_backend_keeps_only_what_it_reuses() {
    at_once(&servers(|_| {})[1..], |server| {
        server.session().run("create extension pg_amapi");
        let work = [
            ("select 1", 0..6),
            ("select 1 / 0", 0..6),
            (SMALL, 0..6),
            ("select scatter(10000)", 10..16),
        ];
        at_once(&work, |(sql, megabytes)| {
            let db = &mut keeping(server);
            within(PATIENCE, || {
                db.ask(sql);
                db.counter("keep_memory.releases") > 0
                    && megabytes.contains(&(db.private_kb() / 1024))
            });
        });
    });
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn memory_stays_while_it_is_reused_and_then_goes_back_in_steps_within_8_s() {
    let clock = Clock::new();
    for server in &servers(|it| clock.give_to(it))[1..] {
        let (db, sql) = (&mut server.session(), "select scatter(100000)");
        clock.repeat(db, sql, 10);
        // That is more than a lease, and one query without kept memory takes 25,000 faults.
        let faults = clock.repeat(db, sql, 80);
        assert!(faults < 2500, "{faults}");
        // An empty query uses no memory, but lets the backend see the time. It may still be giving memory
        // back when it has answered, hence the second.
        let sizes = (0..800).map(|_| {
            clock.advance(10);
            (0..2).for_each(|_| db.run(";"));
            db.private_kb() / 1024
        });
        let sizes: Vec<_> = sizes.collect();
        assert!(sizes[0] > 95 && sizes[799] < 6, "{sizes:?}");
        assert!(sizes.windows(2).all(|pair| pair[0] <= pair[1] + 17), "{sizes:?}");
    }
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn what_stock_would_keep_is_not_given_back() {
    let faults = at_once(&servers(|_| {}), |server| {
        let db = &mut server.session();
        heat(server, db, SMALL);
        // This raises glibc's thresholds, and so takes stock off the cliff.
        db.run("select length(repeat('x', i)) from (values (10000000), (1)) v(i)");
        (0..10).for_each(|_| db.run(SMALL));
        if server.has_our_code() {
            let watcher = &mut server.session();
            watcher.run("create extension pg_amapi");
            let kept = format!("select kept_bytes from pg_amapi_backend({})", db.pid);
            within(PATIENCE, || watcher.number(&kept) == 0);
        }
        let before = db.faults();
        db.run(SMALL);
        db.faults() - before
    });
    assert_bound("faults after a pause", &faults, |stock| stock + 20);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn memory_that_is_freed_under_the_pin_counts_against_the_setting() {
    let kb = at_once(&servers(|_| {}), |server| {
        let db = &mut server.session();
        // The first round fills the caches, which would otherwise hold the heap's top on stock too.
        for kb in [1, 100_000] {
            db.run("set pg_amapi.keep_memory = '16MB'; begin");
            db.run(&format!("declare c cursor for select scatter({kb}); fetch c"));
            heat(server, db, if kb == 1 { "select scatter(1)" } else { SMALL });
            db.run("commit");
        }
        db.run("select");
        db.private_kb()
    });
    assert_bound("private kB", &kb, |stock| stock + 16 * 1024);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn the_setting_is_a_superusers_and_0_is_stock_at_once() {
    let counts = at_once(&servers(|_| {}), |server| {
        let db = &mut keeping(server);
        db.run("set pg_amapi.keep_memory = 0");
        db.run("select");
        let kb = db.private_kb();
        let small = db.steady_faults(SMALL, 10);
        let value =
            db.steady_faults("select length(repeat('x', i)) from (values (1000000), (1)) v(i)", 10);
        if server.has_our_code() {
            db.run("create role plain; set role plain");
            db.expect(
                "set pg_amapi.keep_memory = '1GB'",
                "42501: permission denied to set parameter \"pg_amapi.keep_memory\"",
            );
        }
        (kb, small, value)
    });
    let stock = counts[0];
    for ours in &counts[1..] {
        let alike = ours.0 < stock.0 + 1024
            && (ours.1 / stock.1 - 1.0).abs() < 0.1
            && ours.2 < stock.2 + 1.0;
        assert!(alike, "{counts:?}");
    }
}
