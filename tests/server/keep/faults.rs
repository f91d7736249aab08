//! `pg_amapi.keep_memory` keeps queries off the allocator's cliff. These count page faults.

use bench::workload::{REFERENCE_QUERY, Workload};
use testbed::cluster::Cluster;

use crate::harness::{Build, Server};

/// Stock, the patched server, and the patched server with the setting at 0.
fn servers() -> [Server; 3] {
    let start = |build: Build, setting: &[&str]| {
        let common = [
            "work_mem=100MB",
            "max_parallel_workers_per_gather=0",
            "jit=off",
            "shared_buffers=512MB",
        ];
        build.start_with(|it| {
            it.settings.extend(common.iter().chain(setting).map(|&setting| setting.into()))
        })
    };
    [
        start(Build::Stock, &[]),
        start(Build::Patched, &[]),
        start(Build::Patched, &["pg_amapi.keep_memory=0"]),
    ]
}

/// Asserts the bound for `sql`, and returns the faults with the setting at 0.
fn assert_off_the_cliff(servers: &[Server; 3], setup: &str, sql: &str, runs: u32) -> f64 {
    let [stock, patched, off] = servers.each_ref().map(|server| {
        let db = &mut server.session();
        db.run(setup);
        db.steady_faults(sql, if std::ptr::eq(server, &servers[1]) { runs } else { 3 })
    });
    println!("{stock:8.1} {patched:6.1} {off:8.1}  {setup}; {sql}");
    assert!(
        patched <= f64::max(2.0, stock / 100.0),
        "{sql}: {patched} faults, and {stock} on stock"
    );
    off
}

fn assert_index_shapes(partitions: u32, shapes: &[(&str, &str)]) {
    let servers = servers();
    for server in &servers {
        Workload::Reference { partitions }.load(server).unwrap();
    }
    let mut worst_when_off = 0f64;
    for (index, condition) in shapes {
        for server in &servers {
            server.session().run(&format!(
                "drop index if exists pgbench_accounts_bid_idx, shape; create index shape on pgbench_accounts {index}"
            ));
        }
        let (setup, sql) =
            ("set enable_seqscan = off", REFERENCE_QUERY.replace("bid = 0", condition));
        let runs = 40_000 / partitions.max(200);
        worst_when_off = worst_when_off.max(assert_off_the_cliff(&servers, setup, &sql, runs)).max(
            assert_off_the_cliff(
                &servers,
                &format!("{setup}; prepare q as {sql}"),
                "execute q",
                runs,
            ),
        );
    }
    assert!(worst_when_off > f64::from(partitions), "no cliff with the setting at 0");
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
    let servers = servers();
    servers.iter().for_each(|server| load_table(server));
    let when_off = [
        SORT,
        "select max(b.s) from t a join t b on a.i + 1 = b.i - 1",
        "select count(*) from (select from t group by i, s) groups",
        "select max(n) from (select count(s) over () n from t) windowed",
        "with c as materialized (select * from t) select count(*) from c",
        // One block above 32 MB, which glibc never keeps by itself, and gone before the query ends.
        "select length(repeat(s, 400000)) from t where i < 3",
    ]
    .map(|sql| assert_off_the_cliff(&servers, "select", sql, 20));
    assert!(when_off[0] > 1000.0 && when_off[5] > 1000.0, "no cliff with the setting at 0");
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn past_the_limit_faults_rise_gradually() {
    let server = Build::Patched.start_with(|it| it.settings.push("work_mem=100MB".into()));
    load_table(&server);
    let faults = ["1MB", "8MB", "12MB", "64MB"].map(|limit| {
        let db = &mut server.session();
        db.run(&format!("set pg_amapi.keep_memory = '{limit}'"));
        db.steady_faults(SORT, 10)
    });
    assert!(faults.is_sorted_by(|more, fewer| *more > fewer + 300.0), "{faults:?}");
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn an_administrators_own_tuning_wins() {
    for (name, value, active) in [
        ("MALLOC_TRIM_THRESHOLD_", "131072", false),
        ("GLIBC_TUNABLES", "glibc.malloc.arena_max=2:glibc.malloc.top_pad=131072", false),
        ("MALLOC_ARENA_MAX", "2", true),
    ] {
        let server = Build::Patched.start_with(|it| it.env.push((name.into(), value.into())));
        load_table(&server);
        let db = &mut server.session();
        db.run("set work_mem = '100MB'; create extension pg_amapi");
        db.expect("select active from pg_amapi_memory", if active { "t" } else { "f" });
        assert_eq!(db.steady_faults(SORT, 5) < 100.0, active, "{name}");
    }
}
