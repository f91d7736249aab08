//! `pg_amapi.keep_memory_total` limits all backends together.

use std::process::Command;

use testbed::process::Run;

use super::clock::Clock;
use super::{KEEP, LARGE, at_once, heat, servers};
use crate::harness::{CRASH, Server, Session, within};

const TOTAL: &str = "select value from pg_amapi_totals where name = 'keep_memory.kept_bytes'";

fn set_total(admin: &mut Session, amount: &str) {
    admin.run(&format!("alter system set pg_amapi.keep_memory_total = '{amount}'"));
    admin.run("select pg_reload_conf()");
    within(30, || admin.ask("show pg_amapi.keep_memory_total") == amount);
}

fn limited(server: &Server, amount: &str) -> Session {
    let mut admin = server.session();
    admin.run("create extension pg_amapi");
    set_total(&mut admin, amount);
    admin
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn backends_share_the_total_and_follow_it_down() {
    let clock = Clock::new();
    for server in &servers(|it| clock.give_to(it))[1..] {
        let admin = &mut limited(server, "100MB");
        let mut pool = [(); 4].map(|()| server.session());
        // Returns the megabytes that are kept and that are resident after 8 s of work.
        let mut work = |admin: &mut Session| {
            for _ in 0..16 {
                clock.advance(500);
                std::thread::scope(|scope| {
                    pool.iter_mut().for_each(|db| drop(scope.spawn(|| db.run(LARGE))));
                });
                assert!(admin.number(TOTAL) <= 100 << 20);
            }
            // What lies above a pin goes just after the answer is sent.
            pool.iter_mut().for_each(|db| db.run(";"));
            (admin.number(TOTAL) >> 20, pool.iter().map(Session::private_kb).sum::<u64>() >> 10)
        };
        let megabytes = work(admin);
        assert!(matches!(megabytes, (90..=100, ..=116)), "{megabytes:?}");
        let counts = "select value > 0 from pg_amapi_totals where name ~ 'too_small|total_reached'";
        admin.expect(counts, "f\nt");

        set_total(admin, "30MB");
        let megabytes = [work(admin), work(admin)];
        assert!(matches!(megabytes, [(..=30, _), (20..=30, ..=46)]), "{megabytes:?}");
        set_total(admin, "0");
        let megabytes = work(admin);
        assert!(matches!(megabytes, (0, ..=16)), "{megabytes:?}");
        admin.expect(KEEP, "f|pg_amapi.keep_memory_total is 0");
    }
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_backend_that_dies_takes_its_share_with_it() {
    at_once(&servers(|it| it.expected_faults = CRASH.into())[1..], |server| {
        drop(limited(server, "50MB"));
        for signal in ["-TERM", "-KILL", "-TERM"] {
            // There is room for this one only if nothing is left of the last.
            let db = &mut server.session();
            heat(server, db, LARGE);
            let others = server.session().pid;
            Command::new("sh").args(["-c", &format!("kill {signal} {}", db.pid)]).read().unwrap();
            within(60, || [db.pid, others].iter().all(|&it| testbed::kernel::process(it).is_err()));
            within(60, || signal == "-TERM" || server.log().unwrap().contains("reinitializing"));
            within(60, || server.connect().is_ok());
        }
    });
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_first_transaction_counts_against_it_too() {
    let [_, server, _] = servers(|_| {});
    let admin = &mut limited(&server, "10MB");
    let work = format!("do $$ begin loop perform ({LARGE}); end loop; end $$");
    let worker = admin.number(&format!("select start_worker('{work}')"));
    let kept = format!("select kept_bytes between 9e6 and 10.5e6 from pg_amapi_backend({worker})");
    within(60, || admin.ask(&kept) == "t");
}
