//! Other extensions, allocators and tunings are not disturbed.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use postgres::NoTls;
use testbed::cache::Cache;
use testbed::packages;
use testbed::process::Run;

use super::{KEEP, LARGE, SMALL, assert_bound, at_once, heat, keeping, servers, shrinks_to};
use crate::harness::{KEEPING, Server, preload, stock_with_module, within};

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn threads_timeouts_and_sleeps_are_as_on_stock() {
    let kb = at_once(&servers(|_| {}), |server| {
        let db = &mut server.session();
        heat(server, db, SMALL);
        db.run("select take_every_timeout(); select run_threads()");
        heat(server, db, SMALL);
        db.expect("select plain_sleep(8)", "0");
        db.run("select");
        db.private_kb()
    });
    assert_bound("after the threads", &kb, |stock| stock + 1024);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn only_the_module_has_a_timer_and_only_once_it_keeps_memory() {
    let caught_and_timers = at_once(&servers(|_| {}), |server| {
        let db = &mut server.session();
        let look = |pid: u32| {
            let caught = testbed::kernel::process(pid).unwrap().status().unwrap().sigcgt;
            let timers = fs::read_to_string(format!("/proc/{pid}/timers")).unwrap();
            (caught.count_ones(), timers.matches("signal:").count())
        };
        (0..100).for_each(|_| db.run("select 1"));
        let before = look(db.pid);
        heat(server, db, SMALL);
        [before, look(db.pid)]
    });
    let stock = caught_and_timers[0][0];
    assert_eq!(caught_and_timers, [[stock; 2], [stock; 2], [stock, (stock.0 + 1, 1)]]);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn another_allocator_or_tuning_is_left_alone_and_named() {
    packages::require(&Cache::open().unwrap(), &["libjemalloc2"]).unwrap();
    let by_variable =
        "f|MALLOC_TRIM_THRESHOLD_ in the server's environment already sets how much malloc keeps";
    let by_tunable = "f|glibc.malloc.top_pad in GLIBC_TUNABLES already sets how much malloc keeps";
    let mapped = "f|malloc does not use the data segment, as with glibc.malloc.hugetlb=2";
    for (name, value, row) in [
        ("MALLOC_TRIM_THRESHOLD_", "131072", by_variable),
        ("GLIBC_TUNABLES", "glibc.malloc.arena_max=2:glibc.malloc.top_pad=131072", by_tunable),
        ("GLIBC_TUNABLES", "glibc.malloc.hugetlb=2", mapped),
        ("LD_PRELOAD", "libjemalloc.so.2", "f|malloc is not glibc's"),
        ("MALLOC_ARENA_MAX", "2", "t|NULL"),
    ] {
        let kb = at_once(&servers(|it| it.env.push((name.into(), value.into()))), |server| {
            let db = &mut server.session();
            (0..10).for_each(|_| db.run(SMALL));
            db.run("select octet_length(repeat(repeat('x', 100), i)) from (values (1000000), (1)) v(i)");
            let faults = db.steady_faults(SMALL, 5);
            if server.has_our_code() {
                db.run("create extension pg_amapi");
                let answer = db.ask(KEEP);
                assert_eq!(answer, row);
                assert_eq!(answer == "t|NULL", db.counter("keep_memory.pins") > 0, "{value}");
                assert!(answer != "t|NULL" || faults <= 2.0, "{value}");
                db.run("set pg_amapi.keep_memory = 0; drop extension pg_amapi");
                // The memory may go back just after that answer is sent.
                db.run("select");
            }
            db.private_kb()
        });
        // jemalloc gives memory back by a clock of its own.
        if name != "LD_PRELOAD" {
            assert_bound(value, &kb, |stock| stock + 2048);
        }
    }
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn the_module_avoids_a_signal_that_it_cannot_have_or_gives_up() {
    let server = stock_with_module(preload);
    server.session().run("create extension pg_amapi");
    let none = "f|every real-time signal is taken or blocked in this process";
    let lost = "f|another extension has taken or blocked the module's signal";
    let cases = [
        ("'block', 5", false, "t|NULL"),
        ("'take', 5", false, "t|NULL"),
        ("'block', 99", false, none),
        ("'take', 99", false, none),
        ("'block', 99", true, lost),
        ("'take', 99", true, lost),
        ("'reset', 99", true, lost),
    ];
    at_once(&cases, |&(misuse, has_timer, row)| {
        let db = &mut if has_timer { keeping(&server) } else { server.session() };
        db.run(&format!("select misuse_signals({misuse})"));
        within(60, || {
            db.run(LARGE);
            db.counter("keep_memory.pins") > 0 && db.ask(KEEP) == row
        });
        shrinks_to(db.pid, 6000);
        // A signal that came all the same would end the backend.
        std::thread::sleep(Duration::from_secs(7));
        db.expect(KEEP, row);
    });
}

#[test]
fn nothing_retunes_malloc_or_walks_its_heap() {
    let prefix = crate::harness::Build::Patched.prefix();
    for file in ["bin/postgres", "lib/pg_amapi.so"] {
        let imports = Command::new("nm").arg("-Du").arg(prefix.join(file)).read().unwrap();
        assert!(imports.contains(" sbrk"), "{file}");
        for name in ["mallopt", "mallinfo", "malloc_trim", "malloc_info", "RegisterTimeout"] {
            assert!(!imports.contains(name), "{file} calls {name}");
        }
    }
}

#[test]
fn the_module_serves_client_backends_only() {
    let [_, patched, module] = servers(|_| {});
    let refused = "f|without the patch, only client backends keep memory";
    for (server, elsewhere) in [(patched, KEEPING), (module, refused)] {
        let db = &mut server.session();
        db.run("create extension pg_amapi; alter function pg_amapi_features parallel safe");
        db.expect(KEEP, KEEPING);
        db.run("set max_parallel_workers_per_gather = 1; set debug_parallel_query = on");
        db.expect(KEEP, elsewhere);
        // A WAL sender reads commands and runs queries just as a client backend does.
        let mut sender = server.client("psql");
        sender.args(["-XAt", "-Pnull=NULL", "-c", KEEP, "replication=database"]);
        assert_eq!(sender.read().unwrap(), elsewhere);
    }
}

/// Each of these timeouts spans the end of a lease.
fn assert_timeouts_and_cancels_work(server: &Server) {
    let keeping = || {
        let mut db = server.session();
        (0..10).for_each(|_| db.run(SMALL));
        db
    };
    let idle = [
        ("set idle_session_timeout = '7s'", "idle-session timeout"),
        ("set idle_in_transaction_session_timeout = '7s'; begin", "idle-in-transaction timeout"),
        ("set transaction_timeout = '7s'; begin", "transaction timeout"),
    ];
    let _idlers = idle.map(|(sql, _)| {
        let mut db = keeping();
        db.run(sql);
        db
    });
    let (mut timed, mut cancelled) = (keeping(), keeping());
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
    at_once(&servers(|_| {})[1..], assert_timeouts_and_cancels_work);
}
