//! pgbench checks its rows on a primary and a standby, beside partition maintenance that never stops.

use std::thread::scope;

use testbed::cluster::Cluster;
use testbed::process::Run;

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
        let totals = "select value > 0 from pg_amapi_totals where name ~ 'not_planned|not_locked|late_locks'";
        Session::new(cluster).expect(totals, "t\nt\nf");
    }
}
