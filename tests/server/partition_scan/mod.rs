//! `pg_amapi.partition_scan` gives stock's rows, errors and table locks.

mod concurrent;
mod differential;
mod estimates;
mod generate;
mod loading;
mod plans;
mod session;
mod soak;

use crate::harness::{Server, Session, preload, stock_with_module};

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

/// Stock with the module, and with the feature on.
fn start_empty(settings: &[&str]) -> Server {
    let server = stock_with_module(|it| {
        preload(it);
        let ours = ["pg_amapi.partition_scan=on", "autovacuum=off"];
        it.settings.extend(ours.iter().chain(settings).map(|&setting| setting.into()));
    });
    server.session().run("create extension pg_amapi");
    server
}

/// The same with [`TABLE`], of which only the leaves are analyzed.
fn start(settings: &[&str]) -> (Server, Session) {
    let server = start_empty(settings);
    let mut db = server.session();
    db.run(TABLE);
    (0..12).for_each(|n| db.run(&format!("vacuum analyze p{n}")));
    (server, db)
}

/// What a query's plan says of our node, or of why there is none.
fn node(db: &mut Session, sql: &str) -> String {
    let plan = db.ask(&format!("explain (analyze, pg_amapi, costs off) {sql}"));
    let labels = ["Scan Method: ", "Indexes: ", "Partitions ", "No Partition Scan: "];
    let lines =
        plan.lines().filter_map(|line| labels.iter().find_map(|it| line.trim().strip_prefix(it)));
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
