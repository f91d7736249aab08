//! `pg_amapi.key_ranges` skips searches, and never one that would have found a row.

mod arrivals;
mod damage;
mod differential;
mod healing;
mod height;
mod identity;
mod races;
mod refusals;
mod room;
mod scans;
mod soak;
mod view;

use testbed::cluster::Cluster;

use crate::harness::{Build, Server, Session, standby_of, within};

/// Four partitions by `k`. `t1` has the ids from 10,001 to 11,000, and the others likewise.
const TABLE: &str = "
    create table t (k int, id bigint, v int) partition by list (k);
    create table t0 partition of t for values in (0); create table t1 partition of t for values in (1);
    create table t2 partition of t for values in (2); create table t3 partition of t for values in (3);
    insert into t select k, k * 10000 + i, 0 from generate_series(0, 3) k, generate_series(1, 1000) i;
    create index on t (id); analyze t";

/// A running server with [`TABLE`], on which queries use indexes.
fn start() -> (Server, Session) {
    start_with(&[])
}

fn start_with(settings: &[&str]) -> (Server, Session) {
    let server = Build::Patched.start_with(|it| {
        let ours = ["enable_seqscan=off", "enable_bitmapscan=off", "allow_in_place_tablespaces=on"];
        it.settings.extend(ours.iter().chain(settings).map(|&setting| setting.into()));
    });
    let mut db = server.session();
    db.run(&format!("{TABLE}; create extension pg_amapi"));
    (server, db)
}

/// A standby that has replayed whatever the primary has committed, and cancels no query.
fn synchronous_standby(primary: &Server) -> Cluster {
    let settings = [
        "max_standby_streaming_delay=-1",
        "hot_standby_feedback=on",
        "wal_receiver_status_interval=1",
    ];
    let standby = standby_of(primary, &settings);
    let db = &mut primary.session();
    db.run("alter system set synchronous_standby_names = '*'");
    db.run("alter system set synchronous_commit = remote_apply");
    db.run("select pg_reload_conf()");
    let ready = "select sync_state = 'sync' and backend_xmin is not null from pg_stat_replication";
    within(120, || db.ask(ready) == "t");
    standby
}

/// Searches `t` often enough for every range with an open side to be measured again.
fn learn(db: &mut Session) {
    db.run(
        "select (select count(*) from t where id = -i) from generate_series(1000001, 1000102) i",
    );
}

/// What the view has for a partition.
fn range_of(db: &mut Session, partition: &str) -> String {
    db.ask(&format!(
        "select least_key, greatest_key from pg_amapi_key_ranges where partition = '{partition}'::regclass"
    ))
}

/// The answer to `sql`, and how many searches it has skipped.
fn skipping(db: &mut Session, sql: &str) -> (String, u64) {
    let before = db.counter("key_ranges.skipped");
    (db.ask(sql), db.counter("key_ranges.skipped") - before)
}

#[track_caller]
fn assert_finds(db: &mut Session, id: i64) {
    db.expect(&format!("select id from t where id = {id}"), &id.to_string());
}
