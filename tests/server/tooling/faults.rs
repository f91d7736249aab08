//! A test fails if its server has logged a fault, whatever the test itself has seen.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::harness::{Build, Session, standby_of, within};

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
