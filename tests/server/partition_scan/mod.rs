//! `pg_amapi.partition_scan` gives stock's rows, errors and table locks.
//!
//! With `TEST_PACKAGED`, the tests of the module use the PostgreSQL 15 to 18 at that prefix, which has the module installed.

mod advice;
mod concurrent;
mod differential;
mod estimates;
mod generate;
mod loading;
mod patched;
mod plans;
mod session;
mod soak;

use testbed::cluster::Cluster;

use crate::harness::{Build, Server, Session, packaged, preload, stock_with_module};

/// `p0` to `p11` have 500 rows each. `id` is scattered over them, and `p3` has its columns elsewhere.
const TABLE: &str = "
    create table p (k int, id int, v int, note text) partition by range (k);
    create table p3 (note text, gone int, v int, id int, k int); alter table p3 drop gone;
    alter table p attach partition p3 for values from (1500) to (2000);
    do $$ begin for n in 0..11 loop continue when n = 3;
        execute format('create table p%s partition of p for values from (%s) to (%s)', n, n * 500, n * 500 + 500);
    end loop; end $$;
    insert into p select g, g * 7 % 6000, g % 100, 'n' || g from generate_series(0, 5999) g;
    create index p_k on p (k); create index p_id on p (id)";

const NEWEST: &str = "select k from p order by k desc limit 2";

/// An unpatched server that can load the module.
fn unpatched(configure: impl FnOnce(&mut Cluster)) -> Server {
    match std::env::var_os("TEST_PACKAGED") {
        Some(prefix) => packaged(prefix.as_ref(), configure),
        None => stock_with_module(configure),
    }
}

/// A server with the feature on. Unless it is patched, it preloads the module.
fn start_empty_on(build: Build, settings: &[&str]) -> Server {
    let configure = |it: &mut Cluster| {
        if build == Build::Stock {
            preload(it);
        }
        let ours = ["pg_amapi.partition_scan=on", "autovacuum=off"];
        it.settings.extend(ours.iter().chain(settings).map(|&setting| setting.into()));
    };
    let server =
        if build == Build::Stock { unpatched(configure) } else { build.start_with(configure) };
    server.session().run("create extension pg_amapi");
    server
}

fn start_empty(settings: &[&str]) -> Server {
    start_empty_on(Build::Stock, settings)
}

/// The same with [`TABLE`], of which only the leaves are analyzed.
fn start_on(build: Build, settings: &[&str]) -> (Server, Session) {
    let server = start_empty_on(build, settings);
    let mut db = server.session();
    db.run(TABLE);
    (0..12).for_each(|n| db.run(&format!("vacuum analyze p{n}")));
    (server, db)
}

fn start(settings: &[&str]) -> (Server, Session) {
    start_on(Build::Stock, settings)
}

fn major(db: &mut Session) -> u64 {
    db.number("show server_version_num") / 10000
}

/// The setting that has a worker run every query that it can.
fn in_worker(db: &mut Session) -> &'static str {
    if major(db) == 15 { "force_parallel_mode" } else { "debug_parallel_query" }
}

/// What a query's plan says of our node, or of why there is none. Before 18, the latter is a notice.
fn node(db: &mut Session, sql: &str) -> String {
    let option = if major(db) == 18 { ", pg_amapi" } else { "" };
    db.notices.try_iter().for_each(drop);
    let plan = db.ask(&format!("explain (analyze, costs off{option}) {sql}"));
    let notices: Vec<_> = db.notices.try_iter().collect();
    let labels = ["Scan Method: ", "Indexes: ", "Partitions ", "No Partition Scan: "];
    let lines = plan.lines().chain(notices.iter().map(String::as_str));
    let lines = lines.filter_map(|line| labels.iter().find_map(|it| line.trim().strip_prefix(it)));
    lines.collect::<Vec<_>>().join(", ")
}

/// What `test` gives, which must be the same with the feature off and on.
#[track_caller]
fn as_on_stock<T: PartialEq + std::fmt::Debug>(
    db: &mut Session,
    mut test: impl FnMut(&mut Session) -> T,
) -> T {
    db.run("set pg_amapi.partition_scan = off; discard plans");
    let stock = test(db);
    db.run("set pg_amapi.partition_scan = on; discard plans");
    let before = db.counter("partition_scan.planned");
    assert_eq!(test(db), stock);
    assert!(db.counter("partition_scan.planned") > before, "the node was not used");
    stock
}

/// For any server that has preloaded the module.
pub fn assert_it_works(db: &mut Session) {
    db.run(&format!("begin; {TABLE}; analyze p; set local pg_amapi.partition_scan = on"));
    assert_eq!(node(db, NEWEST), "Index Only Scan Backward, p_k, Pruned: 0, Left: 12, Read: 1");
    db.expect(&format!("{NEWEST}; rollback"), "5999\n5998");
}
