//! Readers get the right rows beside DDL that leaves those as they are, on a primary and a standby.

use std::thread::scope;
use std::time::{Duration, Instant};

use postgres::error::{DbError, SqlState};
use testbed::cluster::Cluster;

use super::start_on;
use crate::harness::{Build, Session, scale, seed, standby_of};

/// Each gives the same for every `$1` from 0 to 5999. The partition that comes and goes has only negative keys and ids.
const READS: [&str; 6] = [
    "select count(*) from p where serial = $1",
    "select count(*) from (select serial from p where serial <= $1 order by serial desc limit 1) s where serial = $1",
    "select count(*) from p where k = $1",
    "select count(v) from p where id = $1",
    "select count(*) from (select k from p where k >= $1 order by k limit 1) s where k = $1",
    "select count(*) from (select id from p where id <= $1 order by id desc limit 1) s where id = $1",
];

/// `#` is a partition's number. Each item is one message.
const CHANGES: [&[&str]; 6] = [
    &[
        "create temp table saved on commit drop as table p#; truncate p#; insert into p# (k, id, v, note) select k, id, v, note from saved; analyze p#",
    ],
    &["reindex index p#_k_idx", "reindex table p#"],
    &["reindex table concurrently p#"],
    &[
        "alter table p attach partition visitor for values from (-500) to (0)",
        "alter table p detach partition visitor concurrently",
    ],
    &["update p# set v = v + 1 where k % 3 = 0", "vacuum analyze p#"],
    &["create index concurrently extra on p# (id, v)", "drop index concurrently extra"],
];

/// Replay takes its locks in an order of its own, and then cancels a query. And a concurrent drop of an index does not wait for a
/// standby's planner, which may have listed that index. No table is ever dropped here.
fn is_stocks_on_a_standby(error: &DbError) -> bool {
    [SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE].contains(error.code())
        || error.message().starts_with("could not open relation with OID")
}

/// Reads until `end`, by named statements and unnamed ones, and returns how many partitions the node has read.
fn read(cluster: &Cluster, mode: &str, end: Instant) -> u64 {
    let db = &mut Session::new(cluster);
    db.run(&format!("set plan_cache_mode = {mode}"));
    let statements = READS.map(|sql| db.client.prepare(sql).unwrap());
    let mut random = fastrand::Rng::with_seed(seed());
    while Instant::now() < end {
        let (which, value) = (random.usize(..READS.len()), random.i32(0..6000));
        match db.client.query_one(&statements[which], &[&value]) {
            Ok(row) => assert_eq!(row.get::<_, i64>(0), 1, "{} for {value}", READS[which]),
            Err(error) if cluster.dir().join("data/standby.signal").exists() => {
                assert!(error.as_db_error().is_some_and(is_stocks_on_a_standby), "{error:?}");
            }
            Err(error) => panic!("{}: {error:?}", READS[which]),
        }
    }
    db.counter("partition_scan.partitions_read")
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "it needs many statements a second")]
fn readers_miss_no_row_beside_ddl() {
    soak(Build::Stock);
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "it needs many statements a second")]
fn nor_do_they_beside_the_other_features() {
    soak(Build::Patched);
}

fn soak(build: Build) {
    let (server, mut db) =
        start_on(build, &["hot_standby_feedback=on", "max_standby_streaming_delay=-1"]);
    // This column follows the key.
    db.run("alter table p add serial int generated always as (k) stored; create index on p (serial); analyze p");
    db.run("create table visitor (like p including indexes including generated); insert into visitor values (-1, -1)");
    let standby = standby_of(&server, &[]);
    let end = Instant::now() + Duration::from_secs(scale(8) as u64);
    scope(|scope| {
        let readers = [&*server, &standby].map(|cluster| {
            ["force_generic_plan", "force_custom_plan"]
                .map(|mode| scope.spawn(move || read(cluster, mode, end)))
        });
        let mut random = fastrand::Rng::with_seed(seed());
        for change in CHANGES.iter().cycle().take_while(|_| Instant::now() < end) {
            let number = random.u8(..12).to_string();
            change.iter().for_each(|sql| db.run(&sql.replace('#', &number)));
        }
        for reader in readers.into_iter().flatten() {
            assert!(reader.join().unwrap() > 0);
        }
    });
}
