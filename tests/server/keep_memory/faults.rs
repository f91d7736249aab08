//! `pg_amapi.keep_memory` keeps queries off the allocator's cliff. These count page faults.

use bench::workload::{REFERENCE_QUERY, load_reference};
use testbed::cluster::Cluster;
use testbed::kernel;

use super::clock::{Clock, PACE};
use super::{PATIENCE, SMALL, sort};
use crate::harness::{Build, Server, Session, within};

/// Stock, the patched server and the module, on one clock.
struct Servers([Server; 3], Clock);

impl Servers {
    fn start() -> Self {
        let clock = Clock::new();
        // Lazy scans need so little memory that most of these queries would have no cliff.
        let servers = super::servers(|it| {
            it.set("shared_buffers", "512MB");
            it.set("pg_amapi.lazy_scans", "off");
            clock.give_to(it);
        });
        Self(servers, clock)
    }

    /// Faults for each `run`, once they have settled. The layout within kept memory takes a while to.
    fn settled(&self, server: usize, setup: &str, runs: u32, run: impl Fn(&mut Session)) -> f64 {
        let db = &mut self.0[server].session();
        db.run(setup);
        let mut repeat = |times| {
            for _ in 0..times {
                self.1.advance(PACE);
                run(db);
            }
            db.faults()
        };
        let before = repeat(if runs > 3 { 50 } else { 8 });
        (repeat(runs) - before) as f64 / f64::from(runs)
    }

    /// Asserts the bound for what `run` does on `ours`, and returns stock's faults.
    fn assert_off_the_cliff(
        &self,
        ours: &[usize],
        setup: &str,
        runs: u32,
        run: impl Fn(&mut Session),
    ) -> f64 {
        let stock = self.settled(0, setup, 3, &run);
        for &server in ours {
            let faults = self.settled(server, setup, runs, &run);
            let bound = f64::max(2.0, stock / 100.0);
            assert!(faults <= bound, "{setup}: {faults} on server {server}, and {stock} on stock");
        }
        stock
    }
}

const PATCHED: usize = 1;
const MODULE: usize = 2;

fn assert_index_shapes(partitions: u32, shapes: &[(&str, &str)]) {
    let servers = Servers::start();
    for server in &servers.0 {
        load_reference(server, partitions).unwrap();
    }
    let mut worst_on_stock = 0f64;
    for (position, (index, condition)) in shapes.iter().enumerate() {
        let sql = REFERENCE_QUERY.replace("bid = 0", condition);
        for server in &servers.0 {
            server.session().run(&format!(
                "drop index if exists pgbench_accounts_bid_idx, shape; create index shape on pgbench_accounts {index};
                 create or replace procedure p() language plpgsql as $$ begin perform ({sql}); commit; end $$"
            ));
        }
        let setup = format!("set enable_seqscan = off; prepare q as {sql}");
        let runs = 20_000 / partitions.max(100);
        let mut check = |run: &dyn Fn(&mut Session)| {
            let stock = servers.assert_off_the_cliff(&[PATCHED, MODULE], &setup, runs, run);
            worst_on_stock = worst_on_stock.max(stock);
        };
        check(&|db| db.run(&sql));
        check(&|db| db.run("execute q"));
        if position == 0 {
            check(&|db| drop(db.client.query_typed(&sql, &[]).unwrap()));
            check(&|db| db.run("call p()"));
        }
    }
    assert!(worst_on_stock > f64::from(partitions), "stock has no cliff");
}

const SHAPES: [(&str, &str); 7] = [
    ("(bid)", "bid = 0"),
    ("(bid, abalance)", "bid = 0"),
    ("(abalance, bid)", "bid = any('{-1, 0}')"),
    ("(bid) include (filler) where bid < 1", "bid = 0"),
    ("using hash (bid)", "bid = 0"),
    ("using brin (bid)", "bid = 0"),
    ("using gin ((array[bid]))", "array[bid] @> '{0}'"),
];

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn index_shapes_on_10_partitions() {
    assert_index_shapes(10, &SHAPES);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn index_shapes_on_100_partitions() {
    assert_index_shapes(100, &SHAPES);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn index_shapes_on_1000_partitions() {
    assert_index_shapes(1000, &SHAPES[..2]);
}

const SORT: &str = "select from (select from t order by hashint4(i), s offset 1e9) sorted";

fn load_table(cluster: &Cluster) {
    let sql = "create table t as select i, repeat('x', 100) s from generate_series(1, 100000) i";
    cluster.connect().unwrap().batch_execute(sql).unwrap();
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn other_kinds_of_memory() {
    let servers = Servers::start();
    servers.0.iter().for_each(|server| load_table(server));
    let on_stock = [
        SORT,
        "select max(b.s) from t a join t b on a.i + 1 = b.i - 1",
        "select count(*) from (select from t group by i, s) groups",
        "with c as materialized (select * from t) select count(*) from c",
        // One block above 32 MB, which glibc never keeps by itself, and gone before the query ends.
        "select octet_length(repeat(s, 400000)) from t where i < 3",
    ]
    // The module sees nothing that is freed before the end of a query.
    .map(|sql| {
        servers.assert_off_the_cliff(&[PATCHED], &format!("-- {sql}"), 20, |db| db.run(sql))
    });
    assert!(on_stock[0] > 1000.0 && on_stock[4] > 1000.0, "stock has no cliff");

    // This frees its rows one by one, so its use of kept memory is not seen, and each lease ends.
    let windowed = "select max(n) from (select count(s) over () n from t) windowed";
    let [stock, ours] = [0, PATCHED].map(|it| servers.settled(it, "", 3, |db| db.run(windowed)));
    assert!(stock > 1000.0 && ours < 20.0, "{stock} and {ours}");

    let hoard = include_str!("../../../benches/workloads/big-array/setup.sql");
    let hoard = hoard.replace("vacuum analyze;", "");
    assert!(
        servers.assert_off_the_cliff(&[PATCHED], &hoard, 20, |db| db.run("select hoard()"))
            > 1000.0
    );
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn past_the_limit_faults_rise_gradually() {
    let servers = Servers::start();
    let faults = ["0", "4MB", "16MB", "32MB", "64MB"].map(|limit| {
        let setup = format!("set pg_amapi.keep_memory = '{limit}'");
        servers.settled(PATCHED, &setup, 10, |db| db.run("select scatter(40000)"))
    });
    // A megabyte is 256 pages.
    for (kept, faults_now) in [4.0, 16.0, 32.0].into_iter().zip(&faults[1..]) {
        let saved = (faults[0] - faults_now) / 256.0;
        assert!((0.85 * kept..=kept).contains(&saved), "{faults:?}");
    }
    assert!(faults[4] <= faults[0] / 100.0, "{faults:?}");
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn workers_keep_memory_and_give_it_back() {
    let clock = Clock::new();
    let [stock, patched] = Build::BOTH.map(|build| {
        let server = build.start_with(|it| {
            clock.give_to(it);
            it.settings.extend(["wal_level=logical", "work_mem=1GB"].map(String::from))
        });
        let db = &mut server.session();
        let repeat = |times: u32, sql: &str| format!("for n in 1..{times} loop perform ({sql}); end loop;");
        db.run(&format!(
            "create table t (i int); create table done ();
             create function work() returns void language plpgsql as $$ begin {} {} insert into done default values; end $$;
             create function apply() returns trigger language plpgsql as $$ begin perform public.work(); return new; end $$;
             alter function work set search_path = public;
             create trigger apply before insert on t for each row execute function apply();
             alter table t enable replica trigger apply",
            repeat(500, SMALL),
            repeat(40, &sort(30).replace('*', "1")),
        ));
        db.run("create database origin");
        let mut origin = server.connect_to("origin").unwrap();
        origin.batch_execute("create table t (i int); create publication p for table t").unwrap();
        origin.batch_execute("select pg_create_logical_replication_slot('s', 'pgoutput')").unwrap();
        db.run(&format!(
            "create subscription s connection 'host={} port=5432 user=postgres dbname=origin' publication p
             with (create_slot = false, copy_data = false)",
            server.dir().display()
        ));
        origin.batch_execute("insert into t values (1)").unwrap();
        let worker = db.number("select start_worker('select work()')");
        within(120, || db.number("select count(*) from done") == 2);
        let pids = [worker, db.number("select pid from pg_stat_subscription")].map(|pid| pid as u32);
        let faults = pids.map(|pid| kernel::faults(pid).unwrap());
        (server, pids, faults)
    });
    for worker in 0..2 {
        // These counts include the worker's start, and the first few queries of each kind.
        assert!(patched.2[worker] < stock.2[worker] / 8, "{:?} {:?}", stock.2, patched.2);
        let bound = kernel::private_kb(stock.1[worker]).unwrap() + 1024;
        within(PATIENCE, || {
            clock.advance(PACE);
            kernel::private_kb(patched.1[worker]).unwrap() <= bound
        });
    }
}
