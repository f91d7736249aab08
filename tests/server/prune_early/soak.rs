//! Readers check their rows beside writers, and beside partition maintenance that never stops.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::scope;
use std::time::{Duration, Instant};

use postgres::error::SqlState;
use testbed::cluster::Cluster;
use testbed::process::Run;

use super::start_events;
use crate::harness::{Build, Session, scale, seed, standby_of, within};

/// Partitions 0 to 39 always have five rows. 40 to 43 come and go, with five rows too.
const SETUP: &str = "
    create table s (k int, v int) partition by list (k); create index on s (k);
    do $$ begin for n in 0..39 loop
        execute format('create table s%s partition of s for values in (%1$s)', n);
    end loop; end $$;
    insert into s select k, 0 from generate_series(0, 39) k, generate_series(1, 5);
    create extension pg_amapi;
    alter database postgres set enable_seqscan = off; alter database postgres set plan_cache_mode = force_generic_plan";

/// A wrong count is a division by zero.
const READS: &str = "\\set k random(0, 43)
    select 1 / (count(*) = 5 or (:k::int >= 40 and count(*) = 0))::int from s where k = :k;
    select 1 / (count(*) = 5)::int from s where k = extract(microseconds from now())::int % 40;";
const WRITES: &str = "\\set k :client_id * 10 + random(0, 9)
    with done as (update s set v = v + 1 where k = :k returning k) select 1 / (count(*) = 5)::int from done;";

/// For each pgbench. That is far fewer than a slow machine runs, so it shows only that nothing is stuck.
const LEAST_TRANSACTIONS: usize = 40;

/// `#` is a lasting partition, and `@` a passing one.
const MAINTENANCE: [&[&str]; 6] = [
    &["create index own on s# (k, v)", "drop index own"],
    // A standby does not replay the waits of a concurrent drop, so even stock's queries there can fail to open the
    // index. `races` has that command.
    &["create index concurrently own on s# (k, v)", "drop index own"],
    &["vacuum full s#", "analyze s#"],
    &["reindex table s#", "alter table s# set (fillfactor = 90)"],
    &[
        "create table s@ as select @ k, 0 v from generate_series(1, 5)",
        "alter table s attach partition s@ for values in (@)",
        "alter table s detach partition s@ concurrently",
        "drop table s@",
    ],
    &[
        "create table s@ partition of s for values in (@)",
        "insert into s select @, 0 from generate_series(1, 5)",
        "truncate s@",
        "drop table s@",
    ],
];

/// pgbench succeeds however many transactions fail for good by a deadlock, and however few it runs.
fn pgbench(cluster: &Cluster, protocol: &str, script: &str) {
    let script = cluster.write(&format!("{protocol}.sql"), script).unwrap();
    let mut pgbench = cluster.client("pgbench");
    pgbench.args(["--no-vacuum", "--client=2", "--max-tries=9", "--protocol", protocol, "--file"]);
    let report = pgbench.arg(script).arg(format!("--time={}", scale(8))).read().unwrap();
    let [done, retried, failed] =
        ["transactions actually processed", "transactions retried", "failed transactions"].map(
            |name| {
                let (_, rest) = report.split_once(&format!("number of {name}: ")).expect(&report);
                rest.split_whitespace().next().unwrap().parse::<usize>().unwrap()
            },
        );
    assert!(failed == 0 && retried * 100 <= done && done >= scale(LEAST_TRANSACTIONS), "{report}");
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "runs for a fixed time")]
fn rows_are_right_beside_continuous_maintenance() {
    let primary = Build::Patched.start_with(|it| it.set("pg_amapi.prune_early", "on"));
    let db = &mut primary.session();
    db.run(SETUP);
    // Without feedback, replay can wait for good on a query that waits for one of replay's own locks.
    let standby =
        standby_of(&primary, &["max_standby_streaming_delay=-1", "hot_standby_feedback=on"]);
    within(60, || db.ask("select backend_xmin is not null from pg_stat_replication") == "t");
    let (random, mut rounds) = (&mut fastrand::Rng::with_seed(seed()), 0);
    let writes = format!("{READS}\n{WRITES}");
    scope(|scope| {
        let clients = [
            scope.spawn(|| pgbench(&primary, "prepared", &writes)),
            scope.spawn(|| pgbench(&primary, "simple", READS)),
            scope.spawn(|| pgbench(&standby, "prepared", READS)),
            scope.spawn(|| pgbench(&standby, "simple", READS)),
        ];
        while !clients.iter().all(|it| it.is_finished()) {
            let [lasting, passing] = [random.u8(..40), random.u8(40..44)].map(|it| it.to_string());
            for sql in MAINTENANCE[rounds % MAINTENANCE.len()] {
                db.run(&sql.replace('#', &lasting).replace('@', &passing));
                // Plans must live long enough to be used again.
                db.run("select pg_sleep(random() / 20)");
            }
            rounds += 1;
        }
    });
    assert!(rounds >= MAINTENANCE.len(), "{rounds}");
    for cluster in [&*primary, &standby] {
        let totals = "select value > 0 from pg_amapi_totals where name ~ 'not_planned'";
        Session::new(cluster).expect(totals, "t");
    }
}

/// Each keeps the rows of the partition `e#`, and takes its strongest lock first.
const REBUILDS: [&str; 5] = [
    "lock e#; create temp table kept on commit drop as table e#; truncate e#; insert into e# table kept",
    "reindex table e#",
    "vacuum (index_cleanup on, truncate off) e#",
    "lock e#; drop index e#_id; create index e#_id on e# (id)",
    "reindex index concurrently e#_id",
];

/// Asks for the id that is being written, which is in both its partitions or in neither, and for the one before.
fn read(db: &mut Session, protocol: &str, committed: &AtomicI64, end: Instant) -> usize {
    let sql = "select count(*) from e where id = $1";
    let (statement, mut steps) = (db.client.prepare(sql).unwrap(), 0);
    while Instant::now() < end {
        let before = committed.load(SeqCst);
        let id = before + i64::from(steps % 8 > 0);
        let count: i64 = match protocol {
            "prepared" => db.client.query_one(&statement, &[&id]).unwrap().get(0),
            "simple" => db.number(&sql.replace("$1", &id.to_string())) as i64,
            _ => db.number(&format!("select touch({id})")) as i64,
        };
        assert!(count == 2 || (count == 0 && id > before), "{protocol} saw {count} rows of {id}");
        steps += 1;
    }
    steps
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "runs for a fixed time")]
fn no_reader_sees_just_one_of_a_transactions_two_rows() {
    let (server, mut db) = start_events(&["deadlock_timeout=50"]);
    db.run(
        "insert into e values (0, 100000, 0), (10, 100000, 0);
         create function touch(wanted int8) returns int8 language plpgsql as $$ declare count int8; begin
             update e set v = 0 where id = wanted; get diagnostics count = row_count; return count;
         end $$",
    );
    let (server, committed) = (&server, &AtomicI64::new(100_000));
    let end = Instant::now() + Duration::from_secs(scale(8) as u64);
    let random = &mut fastrand::Rng::with_seed(seed());
    let mut days = random.fork();
    let steps = scope(|scope| {
        let readers = ["prepared", "simple", "function"].map(|protocol| {
            scope.spawn(move || read(&mut server.session(), protocol, committed, end))
        });
        scope.spawn(move || {
            let writer = &mut server.session();
            while Instant::now() < end {
                // The last partition is always open, and so survives while the other is pruned.
                let (id, day) = (committed.load(SeqCst) + 1, days.u8(..10));
                writer.run(&format!("insert into e values ({day}, {id}, 0), (19, {id}, 0)"));
                committed.store(id, SeqCst);
                writer.run("select pg_sleep(0.005)");
            }
        });
        for rebuild in REBUILDS.iter().cycle().take_while(|_| Instant::now() < end) {
            db.run(&rebuild.replace('#', &random.u8(..10).to_string()));
            db.run("select pg_sleep(0.02)");
        }
        readers.map(|reader| reader.join().unwrap())
    });
    println!("{steps:?}\n{}", db.ask("select * from pg_amapi_totals where name ~ '^prune_early'"));
    assert!(steps.iter().all(|&steps| steps >= scale(LEAST_TRANSACTIONS)), "{steps:?}");
    let totals = "select value > 0 from pg_amapi_totals where name ~ '^prune_early.*(not_planned|not_started|by_key_ranges|planned_again)'";
    db.expect(totals, "t\nt\nt\nt");
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "runs for a fixed time")]
fn nor_does_a_reader_on_a_standby() {
    let (server, mut db) = start_events(&[]);
    db.run("create table latest as select 100000::int8 id; insert into e values (0, 100000, 0), (19, 100000, 0)");
    let standby =
        standby_of(&server, &["max_standby_streaming_delay=-1", "hot_standby_feedback=on"]);
    within(60, || db.ask("select backend_xmin is not null from pg_stat_replication") == "t");
    let end = Instant::now() + Duration::from_secs(scale(8) as u64);
    let read = |mode: &str| {
        let (db, mut steps) = (&mut Session::new(&standby), 0);
        db.run(&format!("set plan_cache_mode = {mode}"));
        let statement = db.client.prepare("select count(*) from e where id = $1").unwrap();
        while Instant::now() < end {
            let replayed = db.number("table latest") as i64;
            for id in [replayed + 1, replayed + 1, replayed] {
                match db.client.query_one(&statement, &[&id]).map(|row| row.get::<_, i64>(0)) {
                    Ok(count) => {
                        assert!(count == 2 || (count == 0 && id > replayed), "{count} rows of {id}")
                    }
                    // Replay takes a table's locks and its index's in any order.
                    Err(error) => assert_eq!(error.code(), Some(&SqlState::T_R_DEADLOCK_DETECTED)),
                }
            }
            steps += 1;
        }
        steps
    };
    let random = &mut fastrand::Rng::with_seed(seed());
    let steps = scope(|scope| {
        let readers =
            ["force_generic_plan", "force_custom_plan"].map(|mode| scope.spawn(move || read(mode)));
        // A standby does not replay the waits of a concurrent rebuild.
        let rebuilds =
            REBUILDS.iter().filter(|it| !it.contains("concurrently") && !it.contains("vacuum"));
        for rebuild in rebuilds.cycle().take_while(|_| Instant::now() < end) {
            let day = random.u8(..10).to_string();
            let insert = format!(
                "update latest set id = id + 1; insert into e select unnest(array[{day}, 19]), id, 0 from latest"
            );
            db.run(&format!("{}; {insert}", rebuild.replace('#', &day)));
            db.run("select pg_sleep(0.02)");
            db.run(&insert);
            db.run("select pg_sleep(0.02)");
        }
        readers.map(|reader| reader.join().unwrap())
    });
    assert!(steps.iter().all(|&steps| steps >= scale(LEAST_TRANSACTIONS)), "{steps:?}");
    let totals = "select value > 0 from pg_amapi_totals where name ~ 'not_planned|not_started'";
    Session::new(&standby).expect(totals, "t\nt");
}
