//! Kept memory goes back once it is not reused, whatever the process does next.

use std::io::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use bench::workload::{REFERENCE_QUERY, load_reference};
use testbed::cluster::Cluster;
use testbed::kernel;

use super::{SMALL, assert_bound, at_once, heat, servers, sort};
use crate::harness::{Server, Session, within};

const LEASE: Duration = Duration::from_secs(8);
/// Takes 40 MB, and is quick enough to be hot on a busy machine.
const LARGE: &str = "select scatter(40000)";

fn wakeups(db: &Session) -> u64 {
    kernel::process(db.pid).unwrap().status().unwrap().voluntary_ctxt_switches.unwrap()
}

fn keeping(server: &Server) -> Session {
    let mut db = server.session();
    heat(server, &mut db, LARGE);
    assert!(!server.has_our_code() || db.private_kb() > 40_000);
    db
}

/// `kb` has each server's figure for each case.
#[track_caller]
fn assert_within_a_megabyte(kb: &[Vec<u64>]) {
    for case in 0..kb[0].len() {
        let kb: Vec<_> = kb.iter().map(|kb| kb[case]).collect();
        assert_bound(&format!("case {case}"), &kb, |stock| stock + 1024);
    }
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
    sleep(LEASE);
    assert!(db.private_kb() < 12_000, "{} kB", db.private_kb());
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
    let kb = at_once(&servers(|_| {}), |server| {
        load_reference(server, 100).unwrap();
        let mut sessions = lasts.map(|last| {
            let mut db = keeping(server);
            last(&mut db);
            db
        });
        sleep(LEASE);
        let kb = sessions.each_ref().map(Session::private_kb);
        // Stock itself wakes up once more, to report its statistics.
        sleep(LEASE / 2);
        let before = sessions.each_ref().map(wakeups);
        sleep(LEASE);
        assert_eq!(sessions.each_ref().map(wakeups), before);
        // It starts keeping again, with its transaction intact.
        sessions[2].expect("fetch c", "2");
        heat(server, &mut sessions[2], LARGE);
        kb.into()
    });
    assert_within_a_megabyte(&kb);
}

/// Commands that last until they are ended from outside.
const LONG: [fn(&mut Session); 7] = [
    |db| drop(db.ask("select pg_sleep(100)")),
    |db| drop(db.ask("select pg_advisory_lock(1)")),
    |db| drop(db.ask("do $$ begin loop perform pg_sleep(0.05); end loop; end $$")),
    |db| drop(db.ask("select count(*) from (select generate_series(1, 1e12)) s")),
    |db| {
        db.run("set vacuum_cost_delay = 100; set vacuum_cost_limit = 1");
        db.ask("vacuum (disable_page_skipping) t");
    },
    |db| {
        let mut copy = db.client.copy_in("copy t from stdin").unwrap();
        copy.write_all(b"1\n").and_then(|()| copy.flush()).unwrap();
        sleep(LEASE * 3 / 2);
    },
    // A client that does not read.
    |db| {
        let _copy = db.client.copy_out("copy (select generate_series(1, 1e12)) to stdout").unwrap();
        sleep(LEASE * 3 / 2);
    },
];

/// The private kB of a backend that has been in each long command for a lease.
fn inside_long_commands(server: &Server, before: fn(&Server) -> Session) -> Vec<u64> {
    let admin = &mut server.session();
    admin.run("create table t as select generate_series(1, 500000) i; select pg_advisory_lock(1)");
    std::thread::scope(|scope| {
        let watch = |long: fn(&mut Session)| {
            let mut db = before(server);
            let pid = db.pid;
            scope.spawn(move || long(&mut db));
            scope.spawn(move || {
                sleep(LEASE);
                let kb = kernel::private_kb(pid).unwrap();
                let end = format!("select state, pg_terminate_backend(pid) from pg_stat_activity where pid = {pid}");
                server.session().expect(&end, "active|t");
                kb
            })
        };
        LONG.map(watch).map(|watcher| watcher.join().unwrap()).into()
    })
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn the_patched_server_gives_it_back_inside_any_long_command() {
    let kb = at_once(&servers(|_| {})[..2], |server| inside_long_commands(server, keeping));
    assert_within_a_megabyte(&kb);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn one_large_sort_leaves_nothing_to_give_back() {
    let kb = at_once(&servers(|_| {}), |server| {
        inside_long_commands(server, |server| {
            let mut db = server.session();
            db.run(&sort(50));
            db
        })
    });
    assert_within_a_megabyte(&kb);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_busy_backend_keeps_only_what_it_reuses() {
    at_once(&servers(|_| {})[1..], |server| {
        server.session().run("create extension pg_amapi");
        let work = ["select 1", "select 1 / 0", SMALL, "select scatter(10000)", LARGE];
        let kept = at_once(&work, |sql| {
            let mut db = keeping(server);
            let (start, faults) = (Instant::now(), db.faults());
            while start.elapsed() < LEASE * 3 / 2 {
                db.ask(sql);
                sleep(Duration::from_millis(100));
            }
            (db.private_kb() / 1024, db.faults() - faults, db.counter("keep_memory.releases"))
        });
        assert!(kept[..3].iter().all(|&(megabytes, ..)| megabytes < 6), "{kept:?}");
        assert!((10..16).contains(&kept[3].0), "{kept:?}");
        assert!(kept[4].0 > 38 && kept[4].1 < 100 && kept[4].2 == 0, "{kept:?}");
    });
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn much_memory_goes_back_in_small_steps() {
    at_once(&servers(|_| {})[1..], |server| {
        let db = &mut server.session();
        heat(server, db, "select scatter(100000)");
        sleep(Duration::from_millis(500));
        let before = wakeups(db);
        sleep(LEASE);
        assert!(db.private_kb() < 6_000);
        assert!((7..30).contains(&(wakeups(db) - before)), "{}", wakeups(db) - before);
    });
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
        sleep(LEASE);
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
        let alike =
            ours.0 < stock.0 + 1024 && (ours.1 / stock.1 - 1.0).abs() < 0.1 && ours.2 <= stock.2;
        assert!(alike, "{counts:?}");
    }
}
