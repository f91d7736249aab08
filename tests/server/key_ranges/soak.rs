//! Writers put keys outside old partitions' ranges, and readers on a primary and a standby must find
//! each as soon as it is committed, beside maintenance that never stops.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::scope;
use std::time::{Duration, Instant};

use testbed::cluster::Cluster;

use super::{start, synchronous_standby};
use crate::harness::{Session, scale, seed};

/// `#` is a partition. A standby does not replay the waits of a concurrent drop, so none is among these.
const MAINTENANCE: [&str; 9] = [
    "analyze t#",
    "vacuum (index_cleanup on) t#",
    "reindex table t#",
    "create index concurrently own on t# (id desc, v)",
    "analyze t",
    "drop index own",
    "vacuum full t#",
    "update t# set v = v + 1 where id % 7 = 0 and id between 0 and 40000",
    "cluster t# using t#_id_idx",
];
/// For each writer and reader. That is far fewer than a slow machine makes.
const LEAST_STEPS: usize = 20;

/// Each id is further out than any before it, so it is outside its partition's range if that side is closed.
fn write(cluster: &Cluster, latest: &AtomicI64, direction: i64, end: Instant) -> usize {
    let (db, mut steps) = (&mut Session::new(cluster), 0);
    while Instant::now() < end {
        let id = latest.load(SeqCst) + direction;
        db.run(&format!("insert into t values ({}, {id}, 0)", id.rem_euclid(4)));
        latest.store(id, SeqCst);
        steps += 1;
    }
    steps
}

/// A reader makes many searches, so that open sides are closed again all the time.
fn read(cluster: &Cluster, latest: &[AtomicI64; 2], kind: &str, end: Instant) -> usize {
    let (db, mut steps) = (&mut Session::new(cluster), 0);
    db.run(&crate::lazy_scans::only(kind));
    while Instant::now() < end {
        let [low, high] = latest.each_ref().map(|it| it.load(SeqCst));
        db.expect(
            &format!(
                "select sum((select count(*) from t where id = {low} + n) + (select count(*) from t where id = {high} - n))
                 from generate_series(0, 19) n"
            ),
            "40",
        );
        steps += 1;
    }
    steps
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "runs for a fixed time")]
fn every_committed_key_is_found_beside_continuous_maintenance() {
    let (primary, mut db) = start();
    db.run("insert into t select 0, s * (50000 - n), 0 from generate_series(0, 19) n, unnest('{1, -1}'::int[]) s");
    let standby = synchronous_standby(&primary);
    let latest = &[AtomicI64::new(-50_000), AtomicI64::new(50_000)];
    let end = Instant::now() + Duration::from_secs(scale(8) as u64);
    let (random, mut rounds) = (&mut fastrand::Rng::with_seed(seed()), 0);
    let steps = scope(|scope| {
        let clients = [
            scope.spawn(|| write(&primary, &latest[0], -1, end)),
            scope.spawn(|| write(&primary, &latest[1], 1, end)),
            scope.spawn(|| read(&primary, latest, "indexscan", end)),
            scope.spawn(|| read(&primary, latest, "bitmapscan", end)),
            scope.spawn(|| read(&standby, latest, "indexscan", end)),
        ];
        while Instant::now() < end {
            let partition = random.u8(..4).to_string();
            MAINTENANCE.iter().for_each(|sql| db.run(&sql.replace('#', &partition)));
            rounds += 1;
        }
        clients.map(|client| client.join().unwrap())
    });
    println!("{rounds} rounds, and {steps:?}");
    assert!(steps.iter().all(|&steps| steps >= scale(LEAST_STEPS)), "{steps:?}");
    for cluster in [&*primary, &standby] {
        let totals =
            "select value > 20 from pg_amapi_totals where name ~ 'key_ranges.(skipped|measured)'";
        Session::new(cluster).expect(totals, "t\nt");
    }
}
