//! No reader ever runs while another session has a partition or an index to itself.
//!
//! That session sets a sequence while it has its lock. A reader sees the sequence at once, whatever its snapshot,
//! and a standby replays it between the lock and the commit.

use std::thread::scope;
use std::time::{Duration, Instant};

use postgres::error::SqlState;
use testbed::cluster::Cluster;

use super::start;
use crate::harness::{Build, Session, scale, seed, standby_of, within};

const SETUP: &str = "
    create extension pg_amapi; create sequence table_taken minvalue 0; create sequence index_taken minvalue 0;
    create function is_taken(flag regclass) returns bool language plpgsql as $$ begin
        if pg_sequence_last_value(flag) = 1 then return true; end if;
        perform pg_sleep(random() / 1000);
        return coalesce(pg_sequence_last_value(flag) = 1, false);
    end $$;
    create procedure show(flag regclass) language plpgsql as $$ begin
        perform setval(flag, 1), pg_logical_emit_message(false, '', '', flush => true), pg_sleep(0.003), setval(flag, 0);
    end $$";

const READS: [&str; 2] = [
    "select is_taken('table_taken') from p where k = $1",
    "select is_taken('table_taken') or is_taken('index_taken') from p where id = $1",
];

const STRONG: [&str; 3] = [
    "lock p#; call show('table_taken')",
    "alter table p# set (fillfactor = 90), alter v drop default; call show('table_taken')",
    "reindex index p#_id; call show('index_taken')",
];

/// How a reader may be interrupted: by the test, or by replay.
const INTERRUPTIONS: [SqlState; 4] = [
    SqlState::QUERY_CANCELED,
    SqlState::ADMIN_SHUTDOWN,
    SqlState::T_R_SERIALIZATION_FAILURE,
    SqlState::T_R_DEADLOCK_DETECTED,
];

/// Reads in one session until that is interrupted, and counts the reads.
fn read(cluster: &Cluster, end: Instant, reads: &mut usize) -> Result<(), postgres::Error> {
    let mut db = Session::new(cluster).client;
    db.batch_execute("set application_name = 'reader'")?;
    let statements = [db.prepare(READS[0])?, db.prepare(READS[1])?];
    while Instant::now() < end {
        let in_savepoint = *reads % 7 == 0;
        if in_savepoint {
            db.batch_execute("begin; savepoint s")?;
        }
        for statement in &statements {
            let is_taken: bool = db.query_one(statement, &[&(*reads as i32 % 12)])?.get(0);
            assert!(!is_taken, "a reader ran beside a strong lock");
        }
        if in_savepoint {
            db.batch_execute("rollback to s; commit")?;
        }
        *reads += 1;
    }
    Ok(())
}

fn keep_reading(cluster: &Cluster, end: Instant) -> usize {
    let mut reads = 0;
    while let Err(error) = read(cluster, end, &mut reads) {
        assert!(error.code().is_none_or(|code| INTERRUPTIONS.contains(code)), "{error:?}");
    }
    reads
}

fn keep_interrupting(cluster: &Cluster, end: Instant) {
    let db = &mut Session::new(cluster);
    for how in ["cancel", "terminate"].iter().cycle().take_while(|_| Instant::now() < end) {
        db.run(&format!(
            "select pg_{how}_backend(pid)
             from (select pid from pg_stat_activity where application_name = 'reader' order by random() limit 1)"
        ));
        std::thread::sleep(Duration::from_millis(150));
    }
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "runs for a fixed time")]
fn no_reader_runs_beside_a_strong_lock() {
    let primary = start(Build::Patched, &[]);
    let db = &mut primary.session();
    db.run(SETUP);
    let standby =
        standby_of(&primary, &["max_standby_streaming_delay=-1", "hot_standby_feedback=on"]);
    within(60, || db.ask("select backend_xmin is not null from pg_stat_replication") == "t");
    let (random, mut strong_locks) = (&mut fastrand::Rng::with_seed(seed()), 0);
    let end = Instant::now() + Duration::from_secs(scale(8) as u64);
    let reads = scope(|scope| {
        let clusters = [&*primary, &standby];
        let readers = [0, 0, 1, 1].map(|it| scope.spawn(move || keep_reading(clusters[it], end)));
        for cluster in clusters {
            scope.spawn(move || keep_interrupting(cluster, end));
        }
        while Instant::now() < end {
            let partition = random.u8(..12).to_string();
            db.run(&random.choice(STRONG).unwrap().replace('#', &partition));
            // This one mostly gives up, and leaves the locks that it has transferred.
            db.ask(&format!("do $$ begin lock p{partition} nowait; end $$"));
            std::thread::sleep(Duration::from_millis(random.u64(..20)));
            strong_locks += 1;
        }
        readers.map(|reader| reader.join().unwrap())
    });

    println!("{strong_locks} strong locks, {reads:?} reads");
    assert!(strong_locks >= scale(10) && reads.iter().all(|&reads| reads >= scale(10)));
    for cluster in [&*primary, &standby] {
        let db = &mut Session::new(cluster);
        db.expect(
            "select bool_and(value > 0) from pg_amapi_totals where name ~ 'in_bulk|one_by_one'",
            "t",
        );
        within(60, || {
            db.number("select count(*) from pg_locks where relation::regclass::text ~ '^p\\d'") == 0
        });
    }
}
