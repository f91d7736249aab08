//! The module's signal handler calls malloc while a backend's wait event is `ClientRead`. That is safe only
//! because the server itself never does.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use postgres::NoTls;
use testbed::cluster::Cluster;
use testbed::process::Run;

use crate::harness::{Build, Session, given, interpose, within};

/// Has a waiting backend of this install woken for every reason that there is.
pub fn assert_it_never_allocates_while_it_waits(prefix: &Path) {
    let mut cluster = Cluster::new(prefix).unwrap();
    interpose(&mut cluster, "waiting");
    cluster.start().unwrap();
    let [mut admin, mut idle, mut busy, mut copying] = [(); 4].map(|()| Session::new(&cluster));
    admin.run("create table t (i int)");
    idle.run("listen news; select from t; set client_connection_check_interval = 10");
    busy.run("set idle_in_transaction_session_timeout = '1h'; begin; table t");
    let (tokens, pids) = (idle.client.cancel_token(), [idle.pid, busy.pid, copying.pid]);
    let mut copy = copying.client.copy_in("copy t from stdin").unwrap();
    copy.write_all(b"1\n").and_then(|()| copy.flush()).unwrap();

    let mut waiters =
        "select pid from pg_stat_activity where wait_event = 'ClientRead' and pid in ".to_owned();
    waiters += &format!("{pids:?}").replace('[', "(").replace(']', ")");
    for cause in [
        "notify news",
        "alter system set work_mem = '5MB'",
        "select pg_reload_conf()",
        &format!("select pg_log_backend_memory_contexts(pid) from ({waiters}) w"),
        // So many invalidations make those who lag catch up.
        "do $$ begin for n in 1..300 loop create table gone (a text); drop table gone; commit; end loop; end $$",
    ] {
        within(60, || admin.ask(&waiters).lines().count() == pids.len());
        admin.run(cause);
    }
    assert_eq!(copy.finish().unwrap(), 1);
    // This has every process acknowledge a barrier, which one in the middle of a COPY does not.
    ["create database gone", "drop database gone"].into_iter().for_each(|sql| admin.run(sql));
    tokens.cancel_query(NoTls).unwrap();
    busy.run("commit; set idle_session_timeout = 50");
    admin.run(&format!("select pg_terminate_backend({})", copying.pid));
    within(60, || admin.ask(&waiters).lines().count() == 1);
    assert_eq!(testbed::faults::find(&cluster.log().unwrap()), None);

    // The watch can fail.
    let library = cluster.dir().join("waiting.so");
    admin.run(&format!(
        "create function allocate_while_waiting() returns void as '{}' language c",
        library.display()
    ));
    cluster.expected_faults = crate::harness::CRASH.into();
    admin.expect("select allocate_while_waiting()", "connection lost");
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "runs none of our code")]
fn a_backend_never_allocates_while_it_waits_for_its_client() {
    assert_it_never_allocates_while_it_waits(&Build::Stock.prefix());
}

/// A test on a server covers only the places that it knows of.
#[test]
fn only_the_read_of_the_socket_sets_that_wait_event() {
    let mut grep = Command::new("grep");
    grep.current_dir(given("TEST_SOURCE")).args(["-r", "--include=*.c", "--exclude=*wait_event*"]);
    let places = grep.args(["-o", "WAIT_EVENT_CLIENT_READ", "src", "contrib"]).read().unwrap();
    assert_eq!(places, "src/backend/libpq/be-secure.c:WAIT_EVENT_CLIENT_READ");
}
