//! A test fails if its server has logged a fault, whatever the test itself has seen.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::harness::{Build, CRASH, Session, standby_of, within};

fn complaint<T>(server: T) -> String {
    *catch_unwind(AssertUnwindSafe(|| drop(server))).unwrap_err().downcast().unwrap()
}

#[test]
fn a_leak_fails_the_test() {
    let server = Build::Stock.start();
    server.session().run("select leak_relation('pg_am')");
    assert!(complaint(server).contains("resource was not closed: relation \"pg_am\""));
}

#[test]
fn a_crash_on_a_standby_fails_the_test() {
    let primary = Build::Stock.start();
    let standby = standby_of(&primary, &[]);
    let db = &mut Session::new(&standby);
    db.ask(&format!("copy (select) to program 'kill -KILL {}'", db.pid));
    within(60, || standby.log().unwrap().contains("reinitializing"));
    assert!(complaint(standby).contains("was terminated by signal 9"));
}

#[test]
fn a_hang_fails_the_test_with_the_servers_log() {
    let mut server = Build::Stock.start();
    server.stop();
    server.deadline = Some(Duration::from_secs(5));
    server.start().unwrap();
    assert_ne!(server.session().ask("select from pg_sleep(1000)"), "");
    let complaint = complaint(server);
    assert!(
        complaint.contains("at its deadline") && complaint.contains("immediate shutdown"),
        "{complaint}"
    );
}

#[test]
fn a_panic_ends_only_its_own_session_unless_shared_memory_is_locked() {
    let server = Build::Patched.start_with(|it| it.expected_faults = CRASH.into());
    let bystander = &mut server.session();
    for (holds_lwlock, level) in [(false, "FATAL"), (true, "PANIC")] {
        let db = &mut server.session();
        db.ask(&format!("select make_library_panic({holds_lwlock})"));
        db.expect("select 1", "connection lost");
        let line = format!("{level}:  pg_amapi panicked at src/bulk_locks/exports.rs");
        assert!(server.log().unwrap().contains(&line), "{level}");
        if holds_lwlock {
            within(60, || server.log().unwrap().contains("reinitializing"));
        }
        assert_eq!(bystander.ask("select 1") == "1", !holds_lwlock);
    }
}
